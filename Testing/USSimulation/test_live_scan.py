"""The probe, the picture and its place in the patient."""

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

from host import cases, user
from host.cases import GALLBLADDER_RAS, LIVER_RAS, SPLEEN_RAS, across_the_front
from host.scans import grey_at, picture, pixel_of, tissue_at, world_pose
from sonosynth import Simulator, Tissue
from sonosynth.images.volume import transform_points
from sonosynth.scanning.views import STANDARD_VIEWS


def rigid(degrees, shift_mm):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift_mm
    return matrix


def test_one_click_loads_the_sample_and_every_view_button_finds_its_organ(ui, scan):
    user.click(ui.load_sample)
    assert (ui.segmentation.currentNode().GetName(), ui.ct.currentNode().GetName()) == ("Sample labels", "Sample CT")
    for name in STANDARD_VIEWS:
        user.click(getattr(ui, "view_" + name.replace("-", "_")))
        organ = next(Tissue[word.upper()] for word in name.split("-") if word.upper() in Tissue.__members__)
        rows, columns = np.nonzero(scan.frame.fan_tissues == organ)
        assert len(rows) > 500, name
        if organ is Tissue.KIDNEY:
            r_mm = transform_points(scan.frame.image_to_ras, [columns.mean(), rows.mean(), 0])[0]
            assert (r_mm > 0) == name.startswith("right")
    assert not ui.message.visible


def test_the_patients_right_is_on_the_left_of_the_view_and_dark_where_the_bile_is(labels, scan, red_view):
    seen = red_view.picture()[::-1, :, 0]
    liver, spleen, bile = (red_view.pixel_of(point) for point in (LIVER_RAS, SPLEEN_RAS, GALLBLADDER_RAS))
    assert liver[0] < bile[0] < 320 < spleen[0]
    assert red_view.pixel_of([0, 60, 0])[1] > 400  # the probe is at the top
    assert np.abs(seen[::-1].astype(int) - picture(scan)).mean() < 6  # the scan itself, with no segment over it
    x, y = bile.astype(int)
    mirrored = seen[y - 8 : y + 8, 640 - x - 8 : 640 - x + 8].mean()
    assert seen[y - 8 : y + 8, x - 8 : x + 8].mean() < mirrored / 2
    assert (tissue_at(scan, (50, 5, 0)), tissue_at(scan, SPLEEN_RAS)) == (Tissue.LIVER, Tissue.SPLEEN)
    assert labels.GetDisplayNode().IsDisplayableInView("vtkMRMLSliceNodeGreen")


@pytest.mark.usefixtures("labels")
def test_dragging_the_probes_handle_in_the_3d_view_moves_the_picture(scan, three_d_view, red_view):
    camera = three_d_view.renderer.GetActiveCamera()
    camera.SetFocalPoint(0, cases.FRONT_MM - 3, 0)  # Slicer drags at the speed of the focal plane
    camera.SetPosition(0, 600, 0)
    camera.SetViewUp(0, 0, 1)
    three_d_view.renderer.ResetCameraClippingRange()
    before, start, seen_before = picture(scan), world_pose(scan.probe.node)[:3, 3], three_d_view.picture()
    assert tissue_at(scan, (25, 10, 0)) is Tissue.GALLBLADDER

    three_d_view.drag(start, start + np.array([30, 0, 25]))
    user.idle()

    pose = world_pose(scan.probe.node)
    assert pose[:3, 3] == pytest.approx(start + np.array([30, 0, 25]), abs=1.5)
    assert np.array_equal(picture(scan), Simulator(scan.case.anatomy).render(pose).image)
    assert not np.array_equal(picture(scan), before)
    assert Tissue.GALLBLADDER not in scan.frame.tissues
    column, row, off_plane = pixel_of(scan, pose[:3, 3])
    assert (column, off_plane) == pytest.approx((319.5, 0), abs=0.01)
    assert 0 < row < 40
    assert red_view.node.GetSliceToRAS().GetElement(2, 3) == pytest.approx(pose[2, 3], abs=0.01)
    assert (three_d_view.picture() != seen_before).any(axis=2).mean() > 0.01


@pytest.mark.usefixtures("labels")
def test_the_3d_view_shows_the_picture_on_the_fan(scan, three_d_view):
    scan.parameters.get("Skin").GetDisplayNode().VisibilityOff()
    three_d_view.node.SetAxisLabelsVisible(False)
    camera = three_d_view.renderer.GetActiveCamera()
    camera.SetFocalPoint(0, 0, 0)
    camera.SetPosition(0, 0, -500)
    camera.SetViewUp(0, 1, 0)
    three_d_view.renderer.ResetCameraClippingRange()
    for r_mm in (0, 10):  # the texture follows each new frame
        slicer.util.updateTransformMatrixFromArray(scan.probe.node, across_the_front(r_mm))
        user.idle()
        seen = three_d_view.picture()[::-1]
        for point in (GALLBLADDER_RAS, (-25, 10, 0), (50, -10, 0)):
            x, y = three_d_view.pixel_of(point).astype(int)
            assert seen[y - 6 : y + 6, x - 6 : x + 6].mean() == pytest.approx(grey_at(scan, point), abs=12)


def test_parent_transforms_on_the_probe_and_the_patient_count(labels, ui, scan):
    at_rest, anatomy = picture(scan), scan.case.anatomy
    table, base = rigid((20, -35, 90), (100, -40, 700)), rigid((5, 60, 0), (1, 2, 3))
    outer = cases.add_transform(table, "Table")
    labels.SetAndObserveTransformNodeID(outer.GetID())
    inner = cases.add_transform(base, "Base", parent=outer)
    tracker = cases.add_transform(np.linalg.solve(base, scan.frame.probe_to_ras), parent=inner)
    user.choose(ui.probe, "Tracker")

    assert scan.case.anatomy is anatomy
    assert np.abs(picture(scan).astype(int) - at_rest).mean() < 2
    assert tissue_at(scan, transform_points(table, GALLBLADDER_RAS)) is Tissue.GALLBLADDER

    user.click(ui.slide_x_mm_more)
    assert np.linalg.solve(table, world_pose(tracker))[0, 3] == pytest.approx(2, abs=0.1)

    slicer.util.updateTransformMatrixFromArray(outer, np.eye(4))
    user.idle()
    assert tissue_at(scan, GALLBLADDER_RAS) is Tissue.GALLBLADDER


def test_a_mirroring_parent_swaps_the_patients_sides(labels, scan):
    labels.SetAndObserveTransformNodeID(cases.add_transform(np.diag([-1.0, 1, 1, 1])).GetID())
    user.idle()
    assert tissue_at(scan, np.multiply(GALLBLADDER_RAS, [-1, 1, 1])) is Tissue.GALLBLADDER


def test_a_ct_under_its_own_transform_lines_up_with_the_labels(labels, ui, scan):
    ct = cases.add_block_ct()
    user.choose(ui.ct, "CT")
    aligned = picture(scan)
    ct.SetOrigin(np.add(ct.GetOrigin(), [0, 0, 900]).tolist())
    user.idle()
    assert "do not overlap" in ui.message.text
    ct.SetAndObserveTransformNodeID(cases.add_transform(rigid((0, 0, 0), (0, 0, -900))).GetID())
    user.idle()
    assert not ui.message.visible
    assert np.array_equal(picture(scan), aligned)
    assert ui.segmentation.currentNode() is labels


@pytest.mark.usefixtures("labels")
def test_keep_on_skin_never_writes_to_a_tracker_and_the_panel_says_when_the_fan_hits_nothing(ui, scan):
    tracker = cases.add_transform(across_the_front(a_mm=300))
    user.choose(ui.probe, "Tracker")
    assert scan.frame.probe_to_ras[1, 3] == pytest.approx(cases.FRONT_MM - 3, abs=2.5)
    assert world_pose(tracker)[1, 3] == 300
    assert not ui.message.visible

    user.click(ui.keep_on_skin)
    assert ui.message.visible
    assert "hits nothing" in ui.message.text
    slicer.util.updateTransformMatrixFromArray(tracker, across_the_front())
    user.idle()
    assert not ui.message.visible


@pytest.mark.usefixtures("labels")
@pytest.mark.parametrize(
    ("control", "shift_mm", "axis"),
    [
        ("slide_x_mm", (2, 0, 0), (0, 0, 0)),
        ("slide_z_mm", (0, 0, 2), (0, 0, 0)),
        ("rock_deg", (0, 0, 0), (0, 0, 2)),
        ("fan_deg", (0, 0, 0), (2, 0, 0)),
        ("rotate_deg", (0, 0, 0), (0, 3, 0)),
    ],
)
def test_each_step_button_moves_the_probe_one_way_and_its_pair_moves_it_back(ui, scan, control, shift_mm, axis):
    start = scan.frame.probe_to_ras
    user.click(getattr(ui, control + "_more"))
    assert np.linalg.solve(start, scan.frame.probe_to_ras) == pytest.approx(rigid(axis, shift_mm), abs=0.03)
    user.click(getattr(ui, control + "_less"))
    assert scan.frame.probe_to_ras == pytest.approx(start, abs=0.03)


@pytest.mark.usefixtures("labels")
def test_a_burst_of_moves_costs_one_frame_and_a_still_probe_none(scan):
    frames = []
    scan.picture_node.AddObserver(slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent, lambda *_: frames.append(1))
    user.idle()
    frames.clear()
    for r_mm in range(50):
        slicer.util.updateTransformMatrixFromArray(scan.probe.node, across_the_front(r_mm, a_mm=75))
    user.idle(40)
    assert len(frames) == 1
    assert scan.frame.probe_to_ras[0, 3] == pytest.approx(49, abs=0.1)


@pytest.mark.usefixtures("labels")
@pytest.mark.parametrize(("scale", "cause"), [((2, 2, 2), "scaled"), ((1, 1, -1), "mirrored"), ((1, 0, 1), "flattens")])
def test_a_probe_transform_that_is_not_rigid_is_refused_and_the_picture_stays(ui, scan, problems, scale, cause):
    before = picture(scan)
    cases.add_transform(across_the_front(10) @ np.diag([*scale, 1.0]))
    user.choose(ui.probe, "Tracker")
    assert cause in ui.message.text
    assert np.array_equal(picture(scan), before)
    user.choose(ui.probe, "Built-in probe")
    assert not ui.message.visible
    assert not problems.take()


def test_a_warped_patient_is_refused_with_the_remedy(labels, ui, scene):
    spline, corners = vtk.vtkThinPlateSplineTransform(), vtk.vtkPoints()
    for point in 200 * np.eye(4, 3):
        corners.InsertNextPoint(point)
    spline.SetSourceLandmarks(corners)
    spline.SetTargetLandmarks(corners)
    warp = scene.AddNewNodeByClass("vtkMRMLTransformNode", "Warp")
    warp.SetAndObserveTransformToParent(spline)
    labels.SetAndObserveTransformNodeID(warp.GetID())
    user.idle()
    assert "'Warp'" in ui.message.text
    assert "harden" in ui.message.text
    assert not ui.record.enabled
