"""Pix2Pix and SDM in the panel. SDM runs in a real child process."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer
from PySide6.QtCore import QProcess

from host import cases, user
from host.pythonqt import to_qt
from host.scans import picture, pixel_of, tissue_at
from sonosynth import Simulator, Tissue
from sonosynth.editing.breathing import Breathing
from sonosynth.synthesis.shipped import shipped_weights

pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("labels")


@pytest.fixture(autouse=True)
def _open_the_weights(ui):
    user.click(ui.weights_section)


def library_frame(scan, engine, pose, weights=None, refiner_weights=None, **options):
    controls, files = scan.controls, {"weights": weights, "refiner_weights": refiner_weights}
    simulator = Simulator(
        scan.case.anatomy, engine, controls.refine, probe=controls.probe, settings=controls.settings, **files
    )
    return simulator.render(pose, **options)


def alike(one, other):
    """Another process may sum in another order."""
    return np.abs(one.astype(int) - other).max() <= 2


def state(scan):
    return scan.controls, scan.parameters.node.GetParameter("Settings"), picture(scan).tobytes()


def wait_for_sdm(ui):
    user.wait_until(lambda: not ui.cancel_still.visible)


def work_folders():
    return [path for path in Path(slicer.app.temporaryPath).iterdir() if path.name.startswith("tmp")]


def with_other_tensors(source, path, change):
    """A sound file, whose tensors have been changed."""
    import torch

    from sonosynth.synthesis.weights import read_weights, save_weights

    tensors, settings, provenance = read_weights(shipped_weights(source), source)
    network = torch.nn.Module()
    network.state_dict = lambda: change(tensors)
    save_weights(path, network, source, settings, provenance)
    return path


def dimmed(tensors):
    return {name: tensor * 0.9 if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}


@pytest.fixture
def own_weights(tmp_path):
    return with_other_tensors("pix2pix", tmp_path / "my <b>wéights.safetensors", dimmed)


def test_pix2pix_is_live_and_follows_the_knobs(ui, scan):
    ray_cast = picture(scan)
    user.choose(ui.engine_choice, "Pix2Pix")
    assert not np.array_equal(picture(scan), ray_cast)
    user.click(ui.slide_x_mm_more)
    user.enter(ui.depth_mm, 120)
    user.enter(ui.gain_db, 6)
    assert np.array_equal(picture(scan), library_frame(scan, "pix2pix", scan.frame.probe_to_ras).image)
    assert (ui.message.text, ui.install.visible, ui.draw_still.visible) == ("", False, False)


@pytest.mark.parametrize("engine", ["raycast", "pix2pix"])
def test_refine_follows_either_live_engine(ui, scan, engine):
    scan.set_controls(engine=engine, gain_db=5.0)
    user.idle()
    plain = picture(scan)
    user.click(ui.refine_choice)
    assert not np.array_equal(picture(scan), plain)
    assert np.array_equal(picture(scan), library_frame(scan, engine, scan.frame.probe_to_ras).image)
    user.click(ui.refine_choice)
    assert np.array_equal(picture(scan), plain)


def test_own_refiner_weights_come_back_with_the_scene_or_are_missed(ui, scan, tmp_path):
    path = with_other_tensors("refiner", tmp_path / "mine.safetensors", dimmed)
    user.click(ui.refine_choice)
    shipped = picture(scan)
    user.pick_file(ui.refiner_browse, shipped_weights("pix2pix"))
    assert ("is a pix2pix file" in ui.message.text, ui.refiner_file.text) == (True, "")
    user.pick_file(ui.refiner_browse, path)
    assert not np.array_equal(picture(scan), shipped)

    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert np.array_equal(picture(scan), library_frame(scan, "raycast", scan.frame.probe_to_ras, None, path).image)
    user.save_close_and_reopen(tmp_path / "scene.mrb", path.unlink)
    assert (ui.refine_choice.checked, path.name in ui.message.text) == (False, True)


def test_the_refiner_refuses_a_probe_that_it_was_not_trained_for(ui, scan):
    user.choose(ui.probe_kind, "linear")
    user.click(ui.refine_choice)
    assert ("linear" in ui.message.text, ui.refine_choice.checked, scan.controls.refine) == (True, False, False)


@pytest.mark.parametrize("title", ["Pix2Pix", "SDM"])
@pytest.mark.parametrize("probe_first", [True, False])
def test_a_probe_that_the_network_was_not_trained_for_is_refused(ui, scan, title, probe_first):
    choices = [(ui.probe_kind, "linear"), (ui.engine_choice, title)][:: 1 if probe_first else -1]
    user.choose(*choices[0])
    before = state(scan)
    user.choose(*choices[1])
    assert "linear" in ui.message.text
    assert state(scan) == before
    assert choices[1][0].currentText == ("Ray-caster" if probe_first else "convex")


def test_own_weights_are_used_and_come_back_with_the_scene(ui, scan, own_weights, tmp_path):
    user.choose(ui.engine_choice, "Pix2Pix")
    shipped = picture(scan)
    user.pick_file(ui.pix2pix_browse, own_weights)
    own = picture(scan)
    assert np.array_equal(own, library_frame(scan, "pix2pix", scan.frame.probe_to_ras, own_weights).image)
    assert np.abs(own.astype(int) - shipped).mean() > 1

    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert (ui.engine_choice.currentText, ui.pix2pix_file.text) == ("Pix2Pix", str(own_weights))
    assert np.abs(picture(scan).astype(int) - own).mean() < 1
    user.pick_file(ui.pix2pix_browse, None)
    assert ui.pix2pix_file.text == str(own_weights)
    user.click(ui.pix2pix_shipped)
    assert np.abs(picture(scan).astype(int) - shipped).mean() < 1


def test_choosing_a_file_again_reads_it_again(ui, scan, own_weights):
    user.choose(ui.engine_choice, "Pix2Pix")
    shipped = picture(scan)
    user.pick_file(ui.pix2pix_browse, own_weights)
    own_weights.write_bytes(shipped_weights("pix2pix").read_bytes())
    user.pick_file(ui.pix2pix_browse, own_weights)
    assert np.array_equal(picture(scan), shipped)


def test_a_scene_whose_weights_are_gone_opens_with_the_ray_caster(ui, scan, own_weights, tmp_path):
    scan.set_controls(engine="pix2pix", pix2pix_weights=own_weights, gain_db=5.0)
    user.idle()
    user.save_close_and_reopen(tmp_path / "scene.mrb", own_weights.unlink)
    assert (ui.engine_choice.currentText, ui.gain_db.value) == ("Ray-caster", 5)
    assert "ray-caster is used" in ui.message.text
    assert own_weights.name in ui.message.text
    assert tissue_at(scan, cases.GALLBLADDER_RAS) is Tissue.GALLBLADDER


def test_a_scene_from_before_there_were_engines_keeps_its_knobs(ui, scan, tmp_path):
    scan.parameters.node.SetParameter("Settings", json.dumps({"version": 1, "gain_db": 7.0, "detail": False}))
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert (ui.engine_choice.currentText, ui.gain_db.value, ui.message.text) == ("Ray-caster", 7, "")


@pytest.mark.parametrize(("engine", "other"), [("pix2pix", "sdm"), ("sdm", "pix2pix")])
def test_damaged_weights_are_refused(ui, scan, tmp_path, engine, other):
    whole, path = shipped_weights(engine).read_bytes(), tmp_path / "mine.safetensors"
    scan.set_controls(engine=engine)
    user.idle()
    before = state(scan)
    for content in (b"", whole[:-100], whole[:-100] + b"x" * 100, shipped_weights(other).read_bytes()):
        path.write_bytes(content)
        user.pick_file(getattr(ui, f"{engine}_browse"), path)
        assert "mine.safetensors" in ui.message.text
        assert state(scan) == before


def test_sdm_draws_the_frozen_pose_of_the_patient_as_it_is_now(labels, ui, scan, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    shift = np.eye(4)
    shift[:3, 3] = 100, -40, 30
    labels.SetAndObserveTransformNodeID(cases.add_transform(shift).GetID())
    scan.update()
    scan.probe.put(cases.across_the_front())
    user.paint(labels, "gallbladder", (-10, 30, 0), 24)
    scan.set_controls(breathing=True, breath_hold=True, breath_phase=0.4, pressure_mm=5.0, depth_mm=120.0, gain_db=3.0)
    user.choose(ui.engine_choice, "SDM")
    user.click(ui.refine_choice)
    assert "ray-cast" in ui.engine_status.text
    ray_cast, frame = picture(scan), scan.frame

    user.click(ui.frozen)
    assert (ui.engine_progress.visible, ui.draw_still.visible) == (True, False)
    scan.probe.put(cases.across_the_front(40))
    user.idle()
    assert np.array_equal(picture(scan), ray_cast)
    steps = []
    scan.listeners.append(lambda: steps.append((ui.engine_progress.value, ui.engine_progress.maximum)))
    wait_for_sdm(ui)

    motion = Breathing(scan.case.anatomy).motion(0.4)
    assert (ui.message.text, ui.engine_status.text[:8]) == ("", "SDM drew")
    assert alike(picture(scan), library_frame(scan, "sdm", frame.probe_to_ras, motion=motion).image)
    assert not alike(picture(scan), library_frame(scan, "sdm", frame.probe_to_ras).image)
    assert np.array_equal(scan.frame.tissues, frame.tissues)
    assert tissue_at(scan, (90, -10, 30)) is Tissue.GALLBLADDER
    assert any(0 < done <= total for done, total in steps)
    assert not work_folders()

    drawn, place = picture(scan), pixel_of(scan, (90, -10, 30))
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert np.array_equal(picture(scan), drawn)
    assert not ui.cancel_still.visible
    user.enter(ui.gain_db, 12)
    user.click(ui.draw_still)
    wait_for_sdm(ui)
    assert picture(scan).mean() > 1.2 * drawn.mean()
    assert pixel_of(scan, (90, -10, 30)) == pytest.approx(place, abs=0.1)


@pytest.mark.parametrize("how", ["cancel", "unfreeze", "another engine", "no patient", "close the scene"])
def test_sdm_can_be_stopped(ui, scan, how):
    user.choose(ui.engine_choice, "SDM")
    ray_cast = picture(scan)
    user.click(ui.draw_still)
    process = to_qt(scan.still._child._process)
    assert (ui.frozen.checked, process.state(), len(work_folders())) == (True, QProcess.ProcessState.Running, 1)
    {
        "cancel": lambda: user.click(ui.cancel_still),
        "unfreeze": lambda: user.click(ui.frozen),
        "another engine": lambda: user.choose(ui.engine_choice, "Ray-caster"),
        "no patient": lambda: slicer.mrmlScene.RemoveNode(scan.case.segmentation_node),
        "close the scene": slicer.app.close_scene,
    }[how]()
    user.idle(20)
    assert process.state() == QProcess.ProcessState.NotRunning
    assert (ui.message.text, ui.engine_progress.visible, work_folders()) == ("", False, [])
    assert how == "close the scene" or np.array_equal(picture(scan), ray_cast)


def test_what_the_child_refuses_is_shown_and_the_picture_stays(ui, scan, tmp_path):
    path = with_other_tensors("sdm", tmp_path / "wéights.safetensors", lambda tensors: dict(list(tensors.items())[1:]))
    user.pick_file(ui.sdm_browse, path)
    user.choose(ui.engine_choice, "SDM")
    ray_cast = picture(scan)
    user.click(ui.frozen)
    wait_for_sdm(ui)
    assert str(path) in ui.message.text
    assert np.array_equal(picture(scan), ray_cast)


def test_a_child_that_dies_or_cannot_start_is_reported(ui, scan, monkeypatch, tmp_path):
    user.choose(ui.engine_choice, "SDM")
    user.click(ui.frozen)
    to_qt(scan.still._child._process).kill()
    wait_for_sdm(ui)
    assert "ended before" in ui.message.text

    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    user.click(ui.draw_still)
    assert "could not be started" in ui.message.text
    assert (ui.cancel_still.visible, work_folders()) == (False, [])


def test_playing_a_recording_does_not_start_sdm(ui, scan):
    user.choose(ui.engine_choice, "SDM")
    user.click(ui.record)
    user.click(ui.slide_x_mm_more)
    user.click(ui.record)
    scan.parameters.get("Recording").SelectNextItem()
    user.idle()
    assert (ui.frozen.checked, ui.cancel_still.visible) == (True, False)
