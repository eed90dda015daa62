"""The knobs, freezing, the overlay, pressure, breathing and recording."""

from dataclasses import fields, replace

import numpy as np
import pytest
import slicer

from host import cases, user
from host.scans import picture, world_pose
from sonosynth import InputError, ScanSettings, Simulator, Tissue
from sonosynth.probe.geometry import PROBES
from USSimulationLib import recording
from USSimulationLib.breath_clock import BreathClock
from USSimulationLib.controls import Controls


@pytest.mark.usefixtures("labels")
def test_every_knob_reaches_the_picture(ui, scan):
    user.choose(ui.probe_kind, "phased")
    assert ui.frequency_mhz.value == PROBES["phased"].frequency_mhz
    knobs = {"depth_mm": 120, "frequency_mhz": 4.5, "focus_mm": 50, "gain_db": 6, "dynamic_range_db": 45, "tgc_3": -9}
    for name, value in knobs.items():
        before = picture(scan)
        user.enter(getattr(ui, name), value)
        assert not np.array_equal(picture(scan), before), name
    probe = replace(PROBES["phased"], depth_mm=120, frequency_mhz=4.5, focus_mm=50)
    settings = ScanSettings(gain_db=6, dynamic_range_db=45, tgc_db=(0, 0, 0, -9, 0))
    expected = Simulator(scan.case.anatomy, probe=probe, settings=settings).render(world_pose(scan.probe.node))
    assert np.array_equal(picture(scan), expected.image)
    assert scan.picture_node.GetSpacing()[0] == pytest.approx(expected.pixel_mm)
    assert scan.parameters.get("Fan").GetPolyData().GetBounds()[3] == pytest.approx(120, abs=0.1)


def test_each_slider_stays_within_what_the_library_takes(ui, scan):
    sliders = [getattr(ui, field.name, None) for field in fields(Controls)] + [ui.tgc_0, ui.tgc_4]
    sliders = [slider for slider in sliders if slider is not None and slider.inherits("ctkSliderWidget")]
    assert len(sliders) == 12
    user.click(ui.breathing)
    for slider in sliders:
        for value in (slider.minimum, slider.maximum):
            user.enter(slider, value)
            assert (slider.value, ui.message.text) == (value, "")
    with pytest.raises(InputError, match="gain"):
        scan.set_controls(gain_db=99, depth_mm=100)
    assert scan.controls.depth_mm == ui.depth_mm.maximum


@pytest.mark.usefixtures("labels")
def test_a_frozen_picture_stays_put_and_can_still_be_named(ui, scan, red_view):
    plain, origin = picture(scan), scan.picture_node.GetOrigin()
    user.click(ui.frozen)
    slicer.util.updateTransformMatrixFromArray(scan.probe.node, cases.across_the_front(40, 20))
    user.click(ui.overlay)
    assert (np.array_equal(picture(scan), plain), scan.picture_node.GetOrigin()) == (True, origin)
    assert np.abs(red_view.picture().astype(int) - scan.frame.overlay()).mean() < 6
    assert np.ptp(red_view.picture(), axis=2).max() > 30

    user.click(ui.overlay)
    assert np.ptp(red_view.picture(), axis=2).max() == 0
    user.click(ui.frozen)
    assert scan.frame.probe_to_ras[0, 3] == pytest.approx(40, abs=0.1)


def test_another_slice_view_can_follow_and_the_first_is_given_back(labels, ui, scan):
    red, green = (slicer.app.applicationLogic().GetSliceLogicByLayoutName(name) for name in ("Red", "Green"))
    user.click(ui.fan_deg_more)
    user.choose(ui.slice_view, "Green")
    assert green.GetSliceCompositeNode().GetBackgroundVolumeID() == scan.picture_node.GetID()
    assert (red.GetSliceCompositeNode().GetBackgroundVolumeID(), red.GetSliceNode().GetOrientation()) == (None, "Axial")
    assert labels.GetDisplayNode().IsDisplayableInView(red.GetSliceNode().GetID())
    assert not labels.GetDisplayNode().IsDisplayableInView(green.GetSliceNode().GetID())
    user.choose(ui.slice_view, "None")
    assert labels.GetDisplayNode().GetNumberOfViewNodeIDs() == 0


@pytest.mark.usefixtures("labels")
def test_pressure_brings_deep_tissue_nearer_without_moving_the_handle(ui, scan):
    def depth_of_bile_mm():
        return scan.frame.probe.depths_mm[np.nonzero(scan.frame.tissues == Tissue.GALLBLADDER)[0]].mean()

    at_rest_mm, handle = depth_of_bile_mm(), world_pose(scan.probe.node)
    user.enter(ui.pressure_mm, 12)
    assert 4 < at_rest_mm - depth_of_bile_mm() <= 12.5
    assert np.array_equal(world_pose(scan.probe.node), handle)


def test_the_breath_clock_follows_real_time_and_does_not_jump_with_the_rate():
    now_s = [100.0]
    clock = BreathClock(lambda: now_s[0])
    clock.set(0.0, 15)
    now_s[0] += 5
    assert clock.phase == pytest.approx(0.25)
    clock.set(clock.phase, 30)
    now_s[0] += 1
    assert clock.phase == pytest.approx(0.75)


def test_breathing_moves_the_organs_by_itself_until_the_breath_is_held(ui, scan):
    def kidney_s_mm():
        rows, columns = np.nonzero(scan.frame.fan_tissues == Tissue.KIDNEY)
        return (scan.frame.image_to_ras @ [columns.mean(), rows.mean(), 0, 1])[2]

    cases.add_labels(cases.phantom().labels)
    user.choose(ui.segmentation, "Organs")
    user.click(ui.view_right_kidney)
    at_rest, rest_s_mm = picture(scan), kidney_s_mm()
    user.click(ui.breathing)
    user.enter(ui.breaths_per_minute, 30)
    frame = scan.frame
    user.idle(150)
    assert scan.frame is not frame

    user.click(ui.breath_hold)
    frame = scan.frame
    user.idle(100)
    assert scan.frame is frame
    scan.set_controls(breath_phase=0.5)
    lowered_mm = []
    for depth_mm in (10, 25):
        user.enter(ui.breath_depth_mm, depth_mm)
        lowered_mm.append(rest_s_mm - kidney_s_mm())
    assert 2 < lowered_mm[0] < lowered_mm[1] < 26

    user.click(ui.breathing)
    assert np.array_equal(picture(scan), at_rest)


@pytest.mark.usefixtures("labels")
def test_a_recording_replays_each_frame_at_its_place_also_after_saving(ui, scan, tmp_path):
    def replayed(number):
        browser = scan.parameters.get("Recording")
        browser.SetSelectedItemNumber(number)
        user.idle()
        node = browser.GetProxyNode(browser.GetMasterSequenceNode())
        ijk_to_node = slicer.util.vtkMatrixFromArray(np.eye(4))
        node.GetIJKToRASMatrix(ijk_to_node)
        return node, world_pose(node.GetParentTransformNode()) @ slicer.util.arrayFromVTKMatrix(ijk_to_node)

    user.click(ui.record)
    frames = [scan.frame]
    for action in (lambda: user.click(ui.slide_x_mm_more), lambda: user.enter(ui.depth_mm, 100)):
        action()
        frames.append(scan.frame)
    user.click(ui.record)
    assert not ui.frozen.checked

    for _ in ("as recorded", "reopened"):
        assert scan.parameters.get("Recording").GetNumberOfItems() == 3
        for number in (2, 0, 1):
            node, ijk_to_world = replayed(number)
            assert np.array_equal(slicer.util.arrayFromVolume(node)[0], frames[number].image)
            assert ijk_to_world == pytest.approx(frames[number].image_to_ras, abs=1e-3)
        red = slicer.app.applicationLogic().GetSliceLogicByLayoutName("Red")
        assert ui.frozen.checked
        assert red.GetSliceCompositeNode().GetBackgroundVolumeID() == node.GetID()
        assert red.GetSliceNode().GetSliceToRAS().GetElement(0, 3) == pytest.approx(2, abs=0.1)
        user.click(ui.frozen)
        assert red.GetSliceCompositeNode().GetBackgroundVolumeID() == scan.picture_node.GetID()
        user.save_close_and_reopen(tmp_path / "scene.mrb")
        assert not ui.frozen.checked


@pytest.mark.usefixtures("labels")
def test_a_recording_stops_at_its_limit_and_says_so(ui, scan, monkeypatch):
    monkeypatch.setattr(recording, "MAX_FRAMES", 3)
    user.click(ui.record)
    for _ in range(4):
        user.click(ui.fan_deg_more)
    assert (ui.record.checked, scan.parameters.get("Recording").GetNumberOfItems()) == (False, 3)
    assert "limit" in ui.message.text
