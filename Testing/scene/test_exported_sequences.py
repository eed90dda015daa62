"""Slicer's own readers open the sequences that the library writes without it."""

import numpy as np
import pytest
import slicer
from blocks import Block, ball

from sonosynth import Tissue
from sonosynth.export.destination import export_frames
from sonosynth.scene.transforms import read_matrix, to_world


@pytest.fixture(scope="module")
def frames():
    block = Block((Tissue.CYST, ball(60, 40)), spacing_mm=4.0)
    return [block.frame(), block.frame(right_mm=15, up_mm=5), block.frame(up_mm=-9)]


def test_the_scene_plays_each_picture_at_its_place_in_the_patient(scene, frames, tmp_path):
    export_frames(frames, tmp_path / "scan é.mrb", frames_per_second=4)
    assert scene.ReadFromMRB(str(tmp_path / "scan é.mrb"))
    browser = scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    flat, placed, _, probe = (browser.GetNodeReference(f"dataNodeRef{number}") for number in range(4))
    assert scene.GetNodeByID("vtkMRMLSliceCompositeNodeRed").GetBackgroundVolumeID() == flat.GetID()
    assert (browser.GetPlaybackRateFps(), browser.GetMasterSequenceNode().GetNthIndexValue(2)) == (4, "0.500")
    for number, frame in enumerate(frames):
        if number:  # the first shows without a step
            browser.SetSelectedItemNumber(number)
        for node in (flat, placed):
            np.testing.assert_array_equal(slicer.util.arrayFromVolume(node)[0], frame.image)
        image_to_ras = to_world(placed.GetParentTransformNode()) @ read_matrix(placed.GetIJKToRASMatrix)
        np.testing.assert_allclose(image_to_ras, frame.image_to_ras, atol=1e-5)
        np.testing.assert_allclose(to_world(probe), frame.probe_to_ras, atol=1e-9)


def test_the_red_view_shows_the_picture_upright_and_the_scene_can_be_saved_again(scene, red_view, frames, tmp_path):
    export_frames(frames, tmp_path / "a.mrb")
    assert scene.ReadFromMRB(str(tmp_path / "a.mrb"))
    slicer.app.applicationLogic().FitSliceToAll()
    shown = red_view.picture()[..., 0]
    assert np.corrcoef(shown.ravel(), frames[0].image.ravel())[0, 1] > 0.98
    assert scene.WriteToMRB(str(tmp_path / "b.mrb"))
    assert scene.ReadFromMRB(str(tmp_path / "b.mrb"), True)


def test_the_volume_sequence_keeps_its_times(scene, frames, tmp_path):
    export_frames(frames[:2], tmp_path / "a.seq.nrrd", frames_per_second=120)
    sequence = slicer.modules.sequences.logic().AddSequence(str(tmp_path / "a.seq.nrrd"))
    assert scene.IsNodePresent(sequence)
    assert (sequence.GetIndexUnit(), sequence.GetNthIndexValue(1)) == ("s", "0.008")
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(sequence.GetNthDataNode(1))[0], frames[1].image)
