import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from pytest import approx  # noqa: PT013
from skimage.transform import SimilarityTransform

from host import cases, studies, user
from host.studies import CT_POINTS, US_POINTS, US_TO_CT, layers, motion, node_to_world, world_points
from sonosynth.images.volume import transform_points

LPS = np.array([-1, -1, 1])


def reference_fit(us_points, ct_points):
    return SimilarityTransform.from_estimate(us_points, ct_points).params


def own_points(node):
    return slicer.util.arrayFromMarkupsControlPoints(node)


def put_under(transform, *nodes):
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform and transform.GetID())
    user.idle()


def test_the_ultrasound_goes_onto_the_ct_and_back(ui, volumes, lists):
    assert node_to_world(volumes[0]) == approx(US_TO_CT)
    assert volumes[0].GetParentTransformNode().GetName() == "Ultrasound to CT"
    assert world_points(lists[0]) == approx(CT_POINTS)
    assert ui.fit_summary.text == "RMS 0.00 mm, leave-one-out 0.00 mm, scale 1.050. 6 pairs, by name."
    assert (layers(), ui.message.text) == (("CT", "US"), "")

    transform = volumes[0].GetParentTransformNode()
    user.click(ui.rigid)
    assert np.linalg.det(node_to_world(volumes[0])) == approx(1)
    user.click(ui.rigid)
    user.click(ui.align)
    assert (volumes[0].GetParentTransformNode(), lists[0].GetParentTransformNode()) == (None, None)
    assert slicer.util.arrayFromTransformMatrix(transform) == approx(US_TO_CT)


@pytest.mark.usefixtures("lists")
def test_the_overlay_tints_the_fan_and_leaves_the_ct_clear_around_it(ui, red_view):
    def colours():
        picture, centre = red_view.picture()[::-1], transform_points(US_TO_CT, studies.KIDNEY_US)
        places = (red_view.pixel_of(centre + offset).astype(int) for offset in ([0, 0, 0], [52, 0, 0]))
        return [picture[y, x].astype(int) for x, y in places]

    in_fan, beside = colours()
    user.choose(ui.shown, "CT")
    assert in_fan[0] > in_fan[2] + 10
    assert beside.min() > 50
    assert np.array_equal(colours()[1], beside)
    user.choose(ui.shown, "Ultrasound")
    assert len(set(colours()[0])) == 1


def test_points_placed_with_the_mouse_register_from_the_third_pair_on(ui, study, volumes, red_view):
    def click_at(point):
        red_view.node.JumpSliceByCentering(*point)
        red_view.click(point)
        user.idle()

    user.click(ui.us_place)
    assert layers() == ("US", None)
    for point in US_POINTS[:4]:
        click_at(point)
    user.click(ui.ct_place)
    assert (layers(), ui.us_place.checked, ui.ct_place.checked) == (("CT", None), False, True)
    for count, point in enumerate(CT_POINTS[:4], 1):
        click_at(point)
        assert study.is_aligned == (count >= 3)
        assert ("No partner for US-4" in ui.message.text) == (count == 3)
    user.click(ui.ct_place)
    assert layers() == ("CT", "US")

    user.click(ui.us_place)  # the ultrasound now lies on the CT, so that is where its next point is clicked
    click_at(CT_POINTS[4])
    user.click(ui.ct_place)
    click_at(CT_POINTS[4])
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
    user.idle()
    assert (ui.ct_place.checked, len(user.rows_of(ui.pairs)), ui.message.text) == (False, 5, "")
    assert own_points(study.parameters.get("UltrasoundLandmarks")) == approx(US_POINTS[:5], abs=0.7)
    assert transform_points(node_to_world(volumes[0]), US_POINTS) == approx(CT_POINTS, abs=0.7)


@pytest.mark.parametrize("side", [0, 1], ids=["ultrasound", "CT"])
def test_dragging_a_point_after_alignment_never_feeds_on_the_fit(study, volumes, lists, red_view, side):
    lists[1 - side].GetDisplayNode().SetVisibility(False)
    red_view.node.JumpSliceByCentering(*CT_POINTS[0])
    target, seen = CT_POINTS[0] + (6, -4, 0), []

    def meanwhile():
        user.idle()
        seen.append((study.fit.rms_mm, not np.allclose(node_to_world(volumes[0]), US_TO_CT)))

    red_view.drag(CT_POINTS[0], target, meanwhile=meanwhile)
    user.idle()
    rms_mm, has_moved = zip(*seen, strict=True)
    assert (np.diff(rms_mm) > 0).all()
    assert has_moved[-1] == bool(side)
    expected = transform_points(np.linalg.inv(US_TO_CT), target) if side == 0 else target
    assert own_points(lists[side])[0] == approx(expected, abs=0.4)
    for _ in range(3):
        assert node_to_world(volumes[0]) == approx(reference_fit(*map(own_points, lists)))
        study.update()


@pytest.mark.usefixtures("lists")
@pytest.mark.parametrize(("points", "answer"), [(CT_POINTS, "On it as it is now"), (US_POINTS, "Where it was before")])
def test_a_list_chosen_after_alignment_is_not_moved_twice(ui, volumes, points, answer):
    node = studies.add_points(points, "Late")
    user.choose(ui.us_landmarks, "Late", then=answer)
    assert own_points(node) == approx(US_POINTS)
    assert node_to_world(volumes[0]) == approx(US_TO_CT)


@pytest.mark.parametrize("shared", [False, True], ids=["own parents", "one table"])
def test_the_users_transforms_count_and_stay_as_they_are(ui, volumes, lists, tmp_path, shared):
    (us, ct), (us_points, ct_points) = volumes, lists
    user.click(ui.align)
    table = cases.add_transform(motion((10, 0, 20), (5, 6, 7)), "Table")
    holder = cases.add_transform(motion((0, 70, 0), (-90, 0, 30), 1.02), "Holder", table if shared else None)
    put_under(table, ct, ct_points)
    put_under(holder, us)
    slicer.util.updateMarkupsControlPointsFromArray(us_points, transform_points(node_to_world(us), US_POINTS))
    before = slicer.util.arrayFromTransformMatrix(holder)
    user.click(ui.align)

    for _ in ("as they were", "the CT moved"):
        assert np.linalg.solve(node_to_world(ct), node_to_world(us)) == approx(US_TO_CT)
        assert world_points(us_points) == approx(world_points(ct_points))
        if not shared:
            slicer.util.updateTransformMatrixFromArray(table, motion((0, 30, 0), (0, 50, 0)))
            user.idle()
    assert slicer.util.arrayFromTransformMatrix(holder) == approx(before)

    user.pick_file(ui.save_transform, tmp_path / "fit")
    to_us = sitk.ReadTransform(str(tmp_path / "fit.tfm"))
    assert [to_us.TransformPoint(point) for point in CT_POINTS * LPS] == approx(US_POINTS * LPS)

    user.save_close_and_reopen(tmp_path / "scene.mrb")
    us, ct = map(slicer.util.getNode, ("US", "CT"))
    assert np.linalg.solve(node_to_world(ct), node_to_world(us)) == approx(US_TO_CT, abs=1e-3)
    user.click(ui.align)
    assert (us.GetParentTransformNode().GetName(), slicer.util.getNode("On US").GetParentTransformNode()) == (
        "Holder",
        None,
    )
    assert list(slicer.util.getNodes("Ultrasound to CT*")) == ["Ultrasound to CT"]


@pytest.mark.parametrize("hardened", [0, 1], ids=["the volume", "its points"])
def test_hardening_does_not_apply_the_fit_twice(study, volumes, lists, hardened):
    before = studies.ijk_to_world(volumes[0])
    (volumes[0], lists[0])[hardened].HardenTransform()
    user.idle()
    assert studies.ijk_to_world(volumes[0]) == approx(before)
    assert world_points(lists[0]) == approx(CT_POINTS)
    assert study.fit.us_to_ct == approx(np.eye(4), abs=1e-6)


def test_taking_the_ultrasound_out_of_the_transform_ends_the_alignment(ui, volumes, lists):
    put_under(None, volumes[0])
    assert (ui.align.checked, lists[0].GetParentTransformNode()) == (False, None)
    assert "taken out" in ui.message.text


def test_a_ct_put_under_the_transform_is_reported_and_changes_no_fit(ui, volumes, lists):
    put_under(volumes[0].GetParentTransformNode(), volumes[1], lists[1])
    assert node_to_world(volumes[0]) == approx(US_TO_CT)
    assert "'CT' belongs to the CT" in ui.message.text


def test_an_outlier_is_flagged_excluded_taken_back_and_removed(ui, volumes, lists, tmp_path):
    lists[1].SetNthControlPointPosition(2, *(CT_POINTS[2] + (12, 0, 9)))
    user.idle()
    assert [row[3] for row in user.rows_of(ui.pairs)] == ["", "", "outlier", "", "", ""]
    assert user.rows_of(ui.pairs)[2][2] == "15.00 mm"

    user.click(ui.exclude_outliers)
    assert node_to_world(volumes[0]) == approx(US_TO_CT)
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert user.rows_of(ui.pairs)[2] == ["On US-3", "15.00 mm", "15.00 mm", "excluded"]
    assert (ui.message.text, ui.exclude_outliers.visible) == ("", False)

    user.tick(ui.pairs, 2)
    assert "outlier" in ui.message.text
    user.select_rows(ui.pairs, "On US-3")
    user.click(ui.remove_pair)
    assert ui.fit_summary.text == "RMS 0.00 mm, leave-one-out 0.00 mm, scale 1.050. 5 pairs, by name."


def test_a_point_unselected_on_the_ct_alone_is_left_out_and_three_pairs_must_stay(ui, lists):
    lists[1].SetNthControlPointSelected(5, False)
    user.idle()
    for row in (4, 3, 2):
        user.tick(ui.pairs, row)
    assert [row[3] for row in user.rows_of(ui.pairs)] == ["", "", "", *["excluded"] * 3]
    assert "needs 3 pairs" in ui.message.text


@pytest.mark.parametrize("named", [False, True])
def test_a_shuffled_list_is_paired_by_name_or_repaired(ui, volumes, named):
    order, names = [2, 0, 1, 3, 5, 4], "abcdef"
    studies.add_points(US_POINTS, "One", list(names) * named)
    studies.add_points(CT_POINTS[order], "Other", [names[index] for index in order] * named)
    user.choose(ui.us_landmarks, "One")
    user.choose(ui.ct_landmarks, "Other")
    assert ui.repair_order.visible == (not named) == ("shuffled" in ui.message.text)
    if not named:
        user.click(ui.repair_order)
    assert node_to_world(volumes[0]) == approx(US_TO_CT)
    assert (ui.message.text, ui.repair_order.visible) == ("", False)


def test_wrong_spacing_is_warned_of(ui, volumes, lists):
    volumes[0].SetSpacing(1, 1, 1)
    origin = np.array(volumes[0].GetOrigin())
    slicer.util.updateMarkupsControlPointsFromArray(lists[0], origin + (US_POINTS - origin) / 2)
    user.idle()
    assert "exactly 1 mm" in ui.message.text
    assert "2.1 times" in ui.message.text


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.linspace(US_POINTS[0], US_POINTS[1], 6), "on a line"),
        (US_POINTS[[0, 1, 2, 3, 4, 4]], "same place"),
        (US_POINTS * LPS, "RAS or LPS"),
    ],
)
def test_points_that_cannot_be_fitted_are_refused_and_the_ultrasound_goes_back(ui, volumes, lists, points, cause):
    slicer.util.updateMarkupsControlPointsFromArray(lists[0], points)
    user.idle()
    assert cause in ui.message.text
    assert (volumes[0].GetParentTransformNode(), ui.pairs.visible) == (None, False)


def test_a_transform_that_is_not_linear_is_refused(ui, scene, volumes, lists):
    warp = scene.AddNewNodeByClass("vtkMRMLGridTransformNode", "Warp")
    grid = slicer.vtkOrientedGridTransform()
    grid.SetDisplacementGridData(vtk.vtkImageData())
    grid.GetDisplacementGrid().SetDimensions(2, 2, 2)
    grid.GetDisplacementGrid().AllocateScalars(vtk.VTK_DOUBLE, 3)
    grid.GetDisplacementGrid().GetPointData().GetScalars().Fill(0)
    warp.SetAndObserveTransformFromParent(grid)
    put_under(warp, volumes[0])
    assert "'Warp', or one above it, is not linear" in ui.message.text
    assert lists[0].GetParentTransformNode() is None


@pytest.mark.parametrize("name", ["US", "CT", "On US", "On CT", "Ultrasound to CT"])
def test_any_node_can_be_deleted(ui, scene, study, volumes, lists, name):
    scene.RemoveNode(slicer.util.getNode(name))
    user.idle()
    assert (study.fit is None) == name.startswith("On")
    if name == "Ultrasound to CT":
        assert not ui.align.checked
        user.click(ui.align)
    for node in filter(scene.IsNodePresent, (volumes[0], lists[0])):
        assert node_to_world(node) == approx(np.eye(4) if study.fit is None else US_TO_CT)


def test_one_node_cannot_be_on_both_sides(ui, volumes, lists):
    for selector, name in ((ui.ct, "US"), (ui.ct_landmarks, "On US")):
        user.choose(selector, name)
        assert "in use already" in ui.message.text
    assert (ui.ct.currentNode(), ui.ct_landmarks.currentNode()) == (volumes[1], lists[1])


def write_points(path, points):
    if path.suffix == ".csv":
        np.savetxt(path, points * LPS, delimiter=",", header="L,P,S", comments="")
    elif path.suffix == ".tag":
        rows = "\n".join(" ".join(map(str, row)) + ' ""' for row in np.hstack([CT_POINTS, US_POINTS]))
        path.write_text(f"MNI Tag Point File\nVolumes = 2;\n\nPoints =\n{rows};\n")
    else:
        node, storage = studies.add_points(points, path.name[:2]), slicer.vtkMRMLMarkupsJsonStorageNode()
        storage.SetFileName(str(path))
        assert storage.WriteData(node)
        slicer.mrmlScene.RemoveNode(node)
    return path


@pytest.mark.parametrize("ending", [".mrk.json", ".csv", ".tag"])
def test_files_give_the_known_transform_under_parents(ui, volumes, tmp_path, ending):
    for volume, turn in zip(volumes, ((80, 0, 0), (0, 25, 0)), strict=True):
        put_under(cases.add_transform(motion(turn, turn)), volume)
    user.pick_file(ui.us_load, write_points(tmp_path / f"ús{ending}", US_POINTS))
    user.pick_file(ui.ct_load, write_points(tmp_path / f"ct{ending}", CT_POINTS))
    assert ui.message.text == ""
    assert np.linalg.solve(*map(node_to_world, volumes[::-1])) == approx(US_TO_CT)


@pytest.mark.usefixtures("lists")
def test_a_file_with_no_frame_asks_for_it_and_the_wrong_answer_is_caught(ui, scene, volumes, tmp_path):
    path, count = tmp_path / "<b>plain.txt", scene.GetNumberOfNodes()
    np.savetxt(path, US_POINTS * LPS)
    (question,) = user.pick_file(ui.us_load, path, then="Cancel")
    assert "does not say whether" in question
    user.pick_file(ui.us_load, path, then="RAS")
    assert "RAS or LPS" in ui.message.text
    assert scene.GetNumberOfNodes() == count

    user.pick_file(ui.us_load, path, then="LPS")
    assert (ui.us_landmarks.currentNode().GetName(), ui.message.text) == ("<b>plain", "")
    assert node_to_world(volumes[0]) == approx(US_TO_CT)
    assert slicer.util.getNode("On US").GetParentTransformNode() is None
