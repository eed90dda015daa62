"""The lesion editor, through its buttons."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

from host import cases, user
from host.cases import voxels_by_name
from host.scans import grey_at, picture, tissue_at
from sonosynth import Tissue
from sonosynth.editing.lesion_settings import LESION_KINDS
from USLesionEditorLib.lesion_form import DIAMETERS_MM
from USLesionEditorLib.lesion_table import AIM_COLUMN

IN_LIVER_RAS = (56.0, -8.0, 0.0)


def add_points(*points_ras):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Spots")
    for point in points_ras:
        node.AddControlPoint(*point)
    return node


def add_at(ui, *points_ras):
    node = add_points(*points_ras)
    user.choose(ui.points, "Spots")
    user.click(ui.add_at_points)
    slicer.mrmlScene.RemoveNode(node)


def diameters_mm(ui):
    return [float(size.split()[0]) for _name, size, _volume in user.rows_of(ui.lesions)]


@pytest.mark.usefixtures("block")
def test_a_click_in_the_live_scan_puts_a_lesion_there_and_leaves_the_probe_alone(ui, editor, scan, scene, red_view):
    pose, before = scan.frame.probe_to_ras, grey_at(scan, IN_LIVER_RAS)
    user.choose(ui.kind, "Cyst")
    user.enter(ui.diameter_mm, 18)
    user.click(ui.add_by_click)
    assert ui.add_by_click.checked
    red_view.click(IN_LIVER_RAS)
    user.idle()

    ((name, size, volume),) = user.rows_of(ui.lesions)
    assert (name, size[-3:], volume[-3:]) == ("Liver cyst 1", " mm", " ml")
    assert (float(size[:-3]), float(volume[:-3])) == pytest.approx((18, np.pi / 6 * 1.8**3), rel=0.17)
    assert editor.rows()[0].size.centre_ras == pytest.approx(IN_LIVER_RAS, abs=3)
    assert tissue_at(scan, IN_LIVER_RAS) is Tissue.CYST
    assert grey_at(scan, IN_LIVER_RAS) < before / 2
    assert np.array_equal(scan.frame.probe_to_ras, pose)
    assert not ui.add_by_click.checked
    assert scene.GetFirstNodeByClass("vtkMRMLMarkupsNode") is None

    user.click(ui.move_by_click)
    red_view.click((40, -18, 0))
    user.idle()
    assert (tissue_at(scan, (40, -18, 0)), tissue_at(scan, IN_LIVER_RAS)) == (Tissue.CYST, Tissue.LIVER)


@pytest.mark.usefixtures("block")
@pytest.mark.parametrize("way_out", ["the button", "leaving place mode", "another module", "closing the scene"])
def test_giving_up_on_a_click_leaves_nothing_behind(module, ui, scene, way_out):
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    user.click(ui.add_by_click)
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    {
        "the button": lambda: user.click(ui.add_by_click),
        "leaving place mode": interaction.SwitchToViewTransformMode,
        "another module": lambda: (module.parent.exit(), module.parent.enter()),
        "closing the scene": slicer.app.close_scene,
    }[way_out]()
    user.idle()
    assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform
    assert (scene.GetFirstNodeByClass("vtkMRMLMarkupsNode"), ui.lesions.rowCount) == (None, 0)
    assert scene.GetFirstNodeByClass("vtkMRMLMarkupsDisplayNode") is None
    assert (ui.add_by_click.checked, ui.message.text) == (False, "")


def test_every_kind_is_placed_automatically_shown_aimed_at_and_undone_to_the_voxel(labels, ui, scan):
    healthy, states = voxels_by_name(labels), []
    kinds = [
        ("Liver tumor", 25, Tissue.TUMOR_HYPOECHOIC),
        ("Cyst", 15, Tissue.CYST),
        ("Stone", 6, Tissue.STONE),
        ("Gallbladder polyp", 8, Tissue.POLYP),
        ("Aortic aneurysm", 45, Tissue.ANEURYSM),
    ]
    for title, diameter_mm, tissue in kinds:
        states.append(voxels_by_name(labels))
        user.choose(ui.kind, title)
        user.enter(ui.diameter_mm, diameter_mm)
        user.click(ui.add_automatically)
        assert tissue in scan.frame.tissues, ui.message.text
    assert diameters_mm(ui) == pytest.approx([diameter_mm for _, diameter_mm, _ in kinds], abs=3)

    for row, (_, _, tissue) in enumerate(kinds):
        user.click(ui.lesions.cellWidget(row, AIM_COLUMN))
        assert tissue in scan.frame.tissues
    while states:
        user.click(ui.undo)
        assert voxels_by_name(labels) == states.pop()
    assert list(voxels_by_name(labels)) == list(healthy)
    assert (ui.undo.enabled, ui.lesions.rowCount) == (False, 0)


def test_a_lesion_is_changed_removed_and_brought_back(block, ui, scan):
    healthy, ids = voxels_by_name(block), block.GetSegmentation().GetSegmentIDs()
    user.enter(ui.diameter_mm, 14)
    add_at(ui, IN_LIVER_RAS)
    dark = grey_at(scan, IN_LIVER_RAS)
    user.choose(ui.kind, "Stone")
    ui.lesions.clearSelection()
    user.select_rows(ui.lesions, "Liver tumor 1")
    assert (ui.kind.currentText, ui.diameter_mm.value, ui.appearance.visible) == ("Liver tumor", 14, True)

    user.choose(ui.appearance, "hyperechoic")
    user.enter(ui.diameter_mm, 22)
    user.click(ui.change)
    assert diameters_mm(ui) == pytest.approx([22], abs=3)
    assert grey_at(scan, IN_LIVER_RAS) > dark + 20
    with_tumor = picture(scan)

    user.click(ui.remove)
    assert (voxels_by_name(block), block.GetSegmentation().GetSegmentIDs()) == (healthy, ids)
    assert tissue_at(scan, IN_LIVER_RAS) is Tissue.LIVER
    assert not ui.remove.enabled
    user.click(ui.undo)
    assert np.array_equal(picture(scan), with_tumor)


@pytest.mark.usefixtures("block")
def test_several_lesions_are_one_step_to_undo(ui):
    user.enter(ui.diameter_mm, 12)
    ui.how_many.value = 3
    user.click(ui.add_automatically)
    assert ui.lesions.rowCount == 3
    user.click(ui.undo)
    assert ui.lesions.rowCount == 0


@pytest.mark.parametrize(
    ("kind", "diameter_mm", "points", "cause"),
    [
        ("Liver tumor", 15, [IN_LIVER_RAS, cases.SPLEEN_RAS], "liver"),
        ("Liver tumor", 150, [IN_LIVER_RAS], "150"),
        ("Aortic aneurysm", 50, [IN_LIVER_RAS], "aorta"),
        ("Cyst", 15, [], "no point"),
    ],
)
def test_a_refusal_is_shown_and_changes_nothing(block, ui, scan, kind, diameter_mm, points, cause):
    healthy, before = voxels_by_name(block), picture(scan)
    user.choose(ui.kind, kind)
    user.enter(ui.diameter_mm, diameter_mm)
    add_at(ui, *points)
    user.idle()
    assert ui.message.visible
    assert cause in ui.message.text
    assert (voxels_by_name(block), ui.undo.enabled) == (healthy, False)
    assert np.array_equal(picture(scan), before)


def test_painting_on_a_lesion_is_measured_and_never_lost_to_undo_or_change(block, ui, editor):
    add_at(ui, IN_LIVER_RAS)
    volume_ml = editor.rows()[0].size.volume_ml
    user.paint(block, "Liver tumor 1", np.add(IN_LIVER_RAS, [0, 12, 0]), 15)
    user.idle()
    painted = voxels_by_name(block)
    assert float(user.rows_of(ui.lesions)[0][2][:-3]) > volume_ml + 1
    assert not ui.undo.enabled

    user.enter(ui.diameter_mm, 12)
    user.click(ui.change)
    assert "painted" in ui.message.text
    assert voxels_by_name(block) == painted


@pytest.mark.usefixtures("block")
def test_a_tumour_that_came_with_the_labels_can_take_another_appearance(ui, scan):
    node = cases.add_labels(cases.block_labels(["body", "liver", "tumor", "tumor"]), "With tumours")
    user.choose(ui.segmentation, "With tumours")
    scan.probe.put(cases.across_the_front())
    assert diameters_mm(ui) == pytest.approx([50, 24], abs=3)
    before = voxels_by_name(node)
    ui.lesions.selectRow(1)
    user.choose(ui.appearance, "halo")
    user.click(ui.change)
    assert tissue_at(scan, cases.GALLBLADDER_RAS) is Tissue.TUMOR_WITH_HALO
    assert tissue_at(scan, cases.SPLEEN_RAS) is Tissue.TUMOR_HYPOECHOIC
    assert voxels_by_name(node) == before


def test_a_point_counts_in_the_world_when_the_patient_has_been_moved(block, ui, scan):
    moved = np.array([[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 300], [0, 0, 0, 1.0]])
    block.SetAndObserveTransformNodeID(cases.add_transform(moved).GetID())
    point_world = (moved @ [*IN_LIVER_RAS, 1])[:3]
    add_at(ui, point_world)
    assert tissue_at(scan, point_world) is Tissue.TUMOR_HYPOECHOIC


def test_lesions_keep_their_size_and_appearance_after_saving_and_reopening(labels, ui, scan, tmp_path):
    user.choose(ui.appearance, "halo")
    user.click(ui.add_automatically)
    user.choose(ui.kind, "Aortic aneurysm")
    user.enter(ui.thrombus, 0.5)
    user.click(ui.add_automatically)
    user.choose(ui.kind, "Stone")
    user.enter(ui.diameter_mm, 6)
    user.click(ui.add_automatically)
    assert "too coarse" in ui.message.text
    rows, sizes_mm, views = user.rows_of(ui.lesions), diameters_mm(ui), []
    for row in range(3):
        user.click(ui.lesions.cellWidget(row, AIM_COLUMN))
        views.append(scan.frame)

    user.save_close_and_reopen(tmp_path / "scene.mrb")

    assert scan.case.segmentation_node is not labels
    assert [row[::2] for row in user.rows_of(ui.lesions)] == [row[::2] for row in rows]  # names and volumes
    assert diameters_mm(ui) == pytest.approx(sizes_mm, abs=3)
    for before, tissue in zip(views, (Tissue.TUMOR_WITH_HALO, Tissue.THROMBUS, Tissue.STONE), strict=True):
        scan.probe.put(before.probe_to_ras)
        scan.update()
        was, now = before.tissues == tissue, scan.frame.tissues == tissue
        assert 2 * (was & now).sum() / (was.sum() + now.sum()) > 0.85
    user.select_rows(ui.lesions, rows[1][0])
    assert ui.thrombus.value == 0.5
    user.click(ui.remove)
    assert not scan.case.anatomy.has(Tissue.THROMBUS)


def test_surfaces_in_the_3d_view_follow_the_edits(block, ui):
    block.CreateClosedSurfaceRepresentation()
    segmentation = block.GetSegmentation()
    for diameter_mm, button in ((20, ui.add_automatically), (5, ui.add_automatically), (5, ui.undo)):
        user.enter(ui.diameter_mm, diameter_mm)
        user.click(button)
        surfaces = [block.GetClosedSurfaceInternalRepresentation(name) for name in segmentation.GetSegmentIDs()]
        assert len(surfaces) == 4 + ui.lesions.rowCount > 4
        assert all(surface.GetNumberOfPoints() for surface in surfaces)


def test_the_form_offers_each_kinds_defaults_and_only_diameters_that_the_library_takes(module, ui):
    assert not ui.add_automatically.enabled
    for index, (kind, settings_class) in enumerate(LESION_KINDS.items()):
        user.choose(ui.kind, ui.kind.itemText(index))
        assert module.panel.form.settings() == settings_class()
        for diameter_mm in DIAMETERS_MM[kind]:
            user.enter(ui.diameter_mm, diameter_mm)
            assert module.panel.form.settings() == replace(settings_class(), diameter_mm=diameter_mm)


def test_the_editor_follows_the_simulation_module_when_that_is_reloaded(module, block):
    simulation = slicer.util.getModuleWidget("USSimulation")
    simulation.cleanup()
    simulation.setup()
    module.parent.enter()
    user.idle()
    user.click(module.panel.ui.add_automatically)
    assert Tissue.TUMOR_HYPOECHOIC in simulation.logic.frame.tissues
    assert block.GetSegmentation().GetNumberOfSegments() == 5
