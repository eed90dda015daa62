import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PySide6.QtCore import QProcess
from pytest import approx  # noqa: PT013
from slicer.util import arrayFromVolume, getNode

from host import cases, studies, user
from host.pythonqt import to_qt
from host.studies import CT_POINTS, KIDNEY_US, ijk_to_world, layers, motion
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume, bounding_box, transform_points
from sonosynth.pseudoct.pair_files import read_pair
from sonosynth.scene.volumes import add_volume_node
from sonosynth.synthesis.shipped import shipped_weights

pytestmark = pytest.mark.usefixtures("lists")


@pytest.fixture
def mask(ui):
    """As TRUSTED stores one: floats with round-off."""
    volume = studies.kidney_mask()
    node = cases.add_volume(volume.with_array(volume.array * np.float32(0.999) + np.float32(1e-5)), "Mask")
    user.choose(ui.us_mask, "Mask")
    return node


def hu_under(node):
    """The true CT at each voxel of a volume node, where that lies in the world."""
    ijk = np.moveaxis(np.indices(arrayFromVolume(node).shape)[::-1], 0, -1)
    return studies.hu_at(transform_points(ijk_to_world(node), ijk))


def assert_cropped_to(shape):
    us, ct = arrayFromVolume(getNode("Cropped ultrasound")), arrayFromVolume(getNode("Cropped CT"))
    assert us.shape == ct.shape == shape
    seen = ct > -1000
    assert seen.mean() > 0.8
    assert not us[~seen].any()
    assert np.abs(ct - hu_under(getNode("Cropped CT")))[seen].max() < 1.5


@pytest.mark.usefixtures("mask")
def test_the_crop_is_the_masks_box_and_margin_and_says_when_it_is_out_of_date(ui, lists, tmp_path):
    user.click(ui.crop)
    assert_cropped_to((13 + 10, 15 + 10, 21 + 10))
    assert (layers(), ui.message.text) == (("Cropped CT", "Cropped ultrasound"), "")
    assert arrayFromVolume(getNode("Cropped US mask")).sum() == 13 * 15 * 21
    user.pick_file(ui.save_pair, tmp_path)
    assert np.array_equal(read_pair(tmp_path).ct.array, arrayFromVolume(getNode("Cropped CT")))
    user.pick_file(ui.save_pair, tmp_path)
    assert "not empty" in ui.message.text

    lists[1].SetNthControlPointPosition(0, *(CT_POINTS[0] + 2))
    user.idle()
    assert "has changed" in ui.crop.text
    ui.margin_voxels.value = 0
    user.click(ui.crop)
    assert_cropped_to((13, 15, 21))
    assert (ui.crop.text, len(slicer.util.getNodes("Cropped CT*"))) == ("Crop", 1)


def test_one_segment_of_several_must_be_chosen_and_its_own_parent_counts(ui):
    kidney, shift = studies.kidney_mask(), motion((0, 0, 90), (30, 0, 0))
    kidney.array[:3] = 2
    layer = Volume(kidney.array, np.linalg.inv(shift) @ kidney.ijk_to_ras)
    node = cases.add_labels(Segmentation((layer,), (Segment("other", 2), Segment("kidney", 1))))
    node.SetAndObserveTransformNodeID(cases.add_transform(shift).GetID())
    user.choose(ui.us_mask, "Organs")
    user.click(ui.crop)
    assert "has 2 segments" in ui.message.text
    user.choose(ui.us_segment, "kidney")
    user.click(ui.crop)
    assert_cropped_to((23, 25, 31))


@pytest.mark.parametrize("kind", ["segmentation", "label map", "ROI"])
def test_a_region_drawn_on_the_moved_ultrasound_stays_where_it_was_drawn(ui, scene, kind):
    kidney, shift = studies.kidney_mask(), motion((0, 0, 90), (30, 0, 0))
    drawn = Volume(kidney.array, np.linalg.solve(shift, studies.US_TO_CT @ kidney.ijk_to_ras))
    if kind == "ROI":
        node = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "Drawn")
        node.SetSize(np.multiply((62, 50, 46), 1.05).tolist())
        box_to_node = np.linalg.solve(shift, motion((0, 0, 40), transform_points(studies.US_TO_CT, KIDNEY_US)))
        node.SetAndObserveObjectToNodeMatrix(slicer.util.vtkMatrixFromArray(box_to_node))
    elif kind == "label map":
        node = add_volume_node(drawn, "Drawn", "vtkMRMLLabelMapVolumeNode")
    else:
        node = cases.add_labels(Segmentation((drawn,), (Segment("kidney", 1),)), "Drawn")
    node.SetAndObserveTransformNodeID(cases.add_transform(shift).GetID())
    selector = ui.roi if kind == "ROI" else ui.us_mask
    user.choose(selector, "Drawn", then="Cancel")
    assert selector.currentNode() is None
    user.choose(selector, "Drawn", then="On it as it is now")
    user.click(ui.crop)
    assert_cropped_to((23, 25, 31))
    centre = transform_points(ijk_to_world(getNode("Cropped CT")), np.array([15.0, 12, 11]))
    assert centre == approx(transform_points(studies.US_TO_CT, KIDNEY_US))


def test_an_roi_takes_the_place_of_the_mask(ui, mask, scene):
    user.click(ui.new_roi)
    roi = ui.roi.currentNode()
    user.click(ui.crop)
    assert_cropped_to((23, 25, 31))
    roi.SetSize(30, 22, 18)
    user.click(ui.crop)
    assert_cropped_to((9, 11, 15))
    assert tuple(roi.GetCenterWorld()) == approx(transform_points(studies.US_TO_CT, KIDNEY_US))

    for node in (roi, mask):
        scene.RemoveNode(node)
    user.click(ui.crop)
    assert "nothing to crop to" in ui.message.text


@pytest.mark.usefixtures("mask")
def test_volumes_with_no_points_are_taken_as_they_lie_but_too_few_points_are_refused(ui, volumes, lists):
    for index in range(4):
        lists[0].RemoveNthControlPoint(5 - index)
    user.click(ui.crop)
    assert "place more" in ui.message.text
    for node in lists:
        node.RemoveAllControlPoints()
    user.idle()
    volumes[1].SetAndObserveTransformNodeID(cases.add_transform(np.linalg.inv(studies.US_TO_CT)).GetID())
    user.click(ui.crop)
    assert arrayFromVolume(getNode("Cropped CT"))[11, 12, 15] == approx(
        studies.hu_at(transform_points(studies.US_TO_CT, KIDNEY_US)), abs=1
    )


@pytest.mark.usefixtures("mask")
def test_the_pseudo_ct_is_made_in_a_child_compared_saved_and_comes_back(ui, module, volumes, tmp_path):
    pytest.importorskip("torch")
    assert "only simulated ultrasound" in ui.model_notice.text
    user.click(ui.new_roi)
    user.choose(ui.depth_axis, "-k")
    steps = []
    module.logic.listeners.append(lambda: steps.append((ui.progress.value, ui.progress.maximum)))
    user.click(ui.run)
    assert (ui.progress.visible, ui.run.enabled) == (True, False)
    user.wait_until(lambda: not ui.cancel.visible)
    assert ui.message.text == ""
    assert any(0 < done < total for done, total in steps)

    name = layers()[0]
    assert "simulated" in name
    hu = arrayFromVolume(getNode(name)).copy()
    made = hu > -1000
    assert ijk_to_world(getNode(name)) == approx(ijk_to_world(volumes[0]))
    assert np.ptp(np.argwhere(made), axis=0).tolist() == [22, 24, 30]
    errors = (hu.clip(-200, 300) - hu_under(getNode(name)).clip(-200, 300))[made]
    assert module.pseudo_ct.scores["psnr_db"] == approx(20 * np.log10(500 / np.sqrt(np.mean(errors**2))), abs=0.05)
    assert "depth along -k" in ui.status.text
    user.choose(ui.shown, "Pseudo-CT over CT")
    assert layers() == ("CT", name)
    user.choose(ui.shown, "Difference")
    difference = arrayFromVolume(getNode(layers()[0]))
    assert np.abs(difference[made[bounding_box(made)]] - errors).max() < 1.5

    user.pick_file(ui.save_pseudo_ct, tmp_path / "out")
    saved = sitk.ReadImage(tmp_path / "out.nrrd")
    assert "simulated ultrasound only" in saved.GetMetaData("SonoSynth_Note")
    assert np.multiply(saved.GetOrigin(), (-1, -1, 1)) == approx(volumes[0].GetOrigin())

    status = ui.status.text
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert "PSNR" in status
    assert (ui.status.text, ui.message.text, ui.shown.currentText) == (status, "", "Difference")
    assert getNode(layers()[0]).GetDisplayNode().GetColorNode().GetName() == "Difference"
    assert np.array_equal(arrayFromVolume(getNode(name)), hu)
    user.click(ui.rigid)
    assert "PSNR" not in ui.status.text
    assert ijk_to_world(getNode(name)) == approx(ijk_to_world(getNode("US")), abs=1e-3)
    user.click(ui.compare)
    assert "PSNR" in ui.status.text


@pytest.mark.parametrize("how", ["cancel", "no ultrasound", "close the scene"])
def test_a_run_can_be_stopped(ui, module, how):
    pytest.importorskip("torch")
    user.click(ui.run)
    process, folder = to_qt(module.pseudo_ct._child._process), module.pseudo_ct._child.folder
    {
        "cancel": lambda: user.click(ui.cancel),
        "no ultrasound": lambda: user.choose(ui.us, "None"),
        "close the scene": slicer.app.close_scene,
    }[how]()
    user.idle(20)
    assert (process.state(), folder.exists()) == (QProcess.ProcessState.NotRunning, False)
    assert (ui.message.text, ui.progress.visible, slicer.util.getNodes("*pseudo*")) == ("", False, {})


def test_a_model_of_another_kind_is_refused_and_one_that_is_gone_is_reported(ui, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    user.pick_file(ui.model_browse, shipped_weights("pix2pix"))
    assert ("is a pix2pix file" in ui.message.text, ui.model_file.text) == (True, "")
    path = tmp_path / "mine.safetensors"
    path.write_bytes(shipped_weights("pseudo-ct").read_bytes())
    user.pick_file(ui.model_browse, path)
    user.save_close_and_reopen(tmp_path / "scene.mrb", path.unlink)
    assert ui.model_file.text == str(path)
    user.click(ui.run)
    assert str(path) in ui.message.text

    user.click(ui.model_shipped)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    user.click(ui.run)
    assert ("could not be started" in ui.message.text, ui.cancel.visible) == (True, False)
