"""Saving, closing and reopening; loading and reloading the module."""

import json

import numpy as np
import pytest
import slicer

from host import cases, user
from host.scans import picture, tissue_at, world_pose
from sonosynth import Tissue
from USSimulationLib.controls import Controls


def test_everything_survives_saving_closing_and_reopening(labels, ui, scan, scene, tmp_path):
    cases.add_block_ct()
    user.choose(ui.ct, "CT")
    cases.add_transform(cases.across_the_front(-12, 1))
    user.choose(ui.probe, "Tracker")
    user.select_rows(ui.tissue_table, "spleen")
    user.choose(ui.tissue_choice, "fluid")
    scan.set_controls(probe_kind="phased", gain_db=4.0, tgc_db=(1.0, 2.0, 3.0, 4.0, 5.0), pressure_mm=5.0, overlay=True)
    user.idle()
    controls, before, count = scan.controls, picture(scan), scene.GetNumberOfNodesByClass("vtkMRMLDisplayableNode")

    def while_closed():
        assert (scan.controls, scan.case.anatomy, scan.picture_node) == (Controls(), None, None)
        assert (ui.gain_db.value, ui.tissue_table.rowCount, ui.message.text) == (0, 0, "")

    user.save_close_and_reopen(tmp_path / "scene.mrb", while_closed)

    assert ui.segmentation.currentNode() not in (labels, None)
    assert [selector.currentNode().GetName() for selector in (ui.ct, ui.probe)] == ["CT", "Tracker"]
    assert (scan.controls, ui.tgc_4.value, ui.probe_kind.currentText) == (controls, 5, "phased")
    assert np.abs(picture(scan).astype(int) - before).mean() < 2
    assert tissue_at(scan, cases.SPLEEN_RAS) is Tissue.FLUID
    assert scene.GetNumberOfNodesByClass("vtkMRMLDisplayableNode") == count
    slicer.util.updateTransformMatrixFromArray(ui.probe.currentNode(), cases.across_the_front(30))
    user.idle()
    assert scan.frame.probe_to_ras[0, 3] == pytest.approx(30, abs=0.5)


@pytest.mark.usefixtures("labels")
def test_a_scene_saved_frozen_reopens_with_that_picture(ui, scan, tmp_path):
    frozen = picture(scan)
    user.click(ui.frozen)
    slicer.util.updateTransformMatrixFromArray(scan.probe.node, cases.across_the_front(40, 20))
    user.enter(ui.gain_db, 20)
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert ui.frozen.checked
    assert np.array_equal(picture(scan), frozen)
    assert scan.parameters.get("Fan").GetDisplayNode().GetTextureImageDataConnection() is not None
    user.click(ui.frozen)
    assert scan.frame.probe_to_ras[0, 3] == pytest.approx(40, abs=0.1)


@pytest.mark.usefixtures("labels")
def test_a_saved_scan_is_live_in_a_new_slicer_before_the_module_is_opened(scan, scene, tmp_path):
    pose = world_pose(scan.probe.node)

    def restart():
        slicer.app.unload_modules()
        slicer.app.load_module("USSimulation")
        slicer.app.complete_startup()

    user.save_close_and_reopen(tmp_path / "scene.mrb", restart)
    before = slicer.util.arrayFromVolume(scene.GetFirstNodeByName("Ultrasound")).copy()
    probe = scene.GetFirstNodeByName("Ultrasound probe")
    assert world_pose(probe) == pytest.approx(pose, abs=1e-4)
    slicer.util.updateTransformMatrixFromArray(probe, cases.across_the_front(30))
    user.idle()
    assert not np.array_equal(slicer.util.arrayFromVolume(scene.GetFirstNodeByName("Ultrasound")), before)


@pytest.mark.usefixtures("labels")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"version": 2, "gain_db": 5}), "another version"),
        (json.dumps({"version": 1, "gain_db": 500}), "damaged"),
        (json.dumps({"version": 1, "gain_db": "high"}), "damaged"),
        ("[1", "damaged"),
    ],
)
def test_settings_that_cannot_be_read_give_way_to_the_defaults_with_a_message(ui, scan, tmp_path, text, cause):
    scan.parameters.node.SetParameter("Settings", text)
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert cause in ui.message.text
    assert (scan.controls, scan.parameters.node.GetParameter("Settings")) == (Controls(), text)
    assert scan.frame.hits_tissue


@pytest.mark.usefixtures("labels")
def test_after_cleanup_nothing_is_observed(module, scan):
    probe = scan.probe.node
    user.click(module.panel.ui.breathing)
    before = picture(scan)
    module.cleanup()
    slicer.util.updateTransformMatrixFromArray(probe, cases.across_the_front(30))
    user.idle(60)
    assert np.array_equal(picture(scan), before)
