import numpy as np
import pytest
import slicer

from host import cases, user
from host.cases import voxels_by_name
from USLesionEditorLib import breathing_sequence


def centre_s_mm(voxels):
    return np.frombuffer(voxels).reshape(-1, 3)[:, 2].mean()


def test_breathing_becomes_a_sequence_that_moves_organs_and_lesions_but_no_bone(labels, ui, scene):
    cases.add_volume(cases.phantom().ct)
    user.choose(ui.ct, "CT")
    user.click(ui.add_automatically)
    at_rest = voxels_by_name(labels)
    ui.states.value = 4
    user.click(ui.make_sequence)
    assert "Breathing labels" in ui.message.text
    assert voxels_by_name(labels) == at_rest

    browser = scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    state, ct = (
        browser.GetProxyNode(scene.GetFirstNode(name, "vtkMRMLSequenceNode"))
        for name in ("Breathing labels", "Breathing CT")
    )
    assert browser.GetNumberOfItems() == 4
    assert np.array_equal(slicer.util.arrayFromVolume(ct), cases.phantom().ct.array)
    segment_ids = state.GetSegmentation().GetSegmentIDs()
    browser.SetSelectedItemNumber(2)
    breathed_in = voxels_by_name(state)
    assert state.GetSegmentation().GetSegmentIDs() == segment_ids
    assert breathed_in["rib_right_9"] == at_rest["rib_right_9"]
    for name in ("liver", "kidney_left", "Liver tumor 1"):
        assert 3 < centre_s_mm(at_rest[name]) - centre_s_mm(breathed_in[name]) < 16
    assert not np.array_equal(slicer.util.arrayFromVolume(ct), cases.phantom().ct.array)


@pytest.mark.usefixtures("block")
def test_states_too_large_for_memory_are_refused_and_add_nothing(ui, scene, monkeypatch):
    monkeypatch.setattr(breathing_sequence, "MAX_SEQUENCE_GB", 0.001)
    count = scene.GetNumberOfNodes()
    user.click(ui.make_sequence)
    assert "fewer" in ui.message.text
    assert scene.GetNumberOfNodes() == count


def test_the_states_follow_a_moved_patient_and_survive_saving(block, ui, scene, tmp_path):
    def liver_states():
        browser = scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
        state = browser.GetProxyNode(browser.GetMasterSequenceNode())
        assert state.GetParentTransformNode().GetName() == "Table"
        return [browser.SetSelectedItemNumber(number) or voxels_by_name(state)["liver"] for number in (1, 0)]

    block.SetAndObserveTransformNodeID(cases.add_transform(cases.across_the_front(), "Table").GetID())
    ui.states.value = 2
    user.choose(ui.breathing_model, "paper")
    user.click(ui.make_sequence)
    states = liver_states()
    assert states[0] != states[1] == voxels_by_name(block)["liver"]
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert liver_states() == states
