"""Choosing and editing the patient."""

import numpy as np
import pytest
import slicer

from host import cases, user
from host.cases import GALLBLADDER_RAS, SPLEEN_RAS
from host.scans import grey_at, picture, tissue_at
from sonosynth import Tissue
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.writing import write_volume


def test_with_no_patient_nothing_can_be_scanned_and_nothing_is_added(ui, scene):
    assert not any(widget.enabled for widget in (ui.view_liver, ui.slide_x_mm_more, ui.record, ui.frozen))
    assert not any(scene.GetFirstNodeByClass(name) for name in ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode"))


@pytest.mark.usefixtures("labels")
def test_only_the_views_of_organs_in_the_case_are_offered(ui):
    assert [ui.view_liver.enabled, ui.view_spleen.enabled] == [True, True]
    assert [ui.view_pancreas.enabled, ui.view_left_kidney.enabled] == [False, False]


def test_a_ct_alone_is_scanned_and_the_scan_is_not_offered_as_a_ct(ui, scan):
    cases.add_block_ct()
    user.choose(ui.ct, "CT")
    assert scan.frame.hits_tissue
    assert picture(scan).mean() > 10
    with pytest.raises(AssertionError, match="does not offer"):
        user.choose(ui.ct, "Ultrasound")


def test_painting_renaming_and_deleting_a_segment_show_live(labels, ui, scan):
    spot, segmentation = (-5, -20, 0), labels.GetSegmentation()
    before = grey_at(scan, spot)
    segment_id = segmentation.AddEmptySegment("", "cyst")
    user.paint(labels, "cyst", spot, 20)
    user.idle()
    assert tissue_at(scan, spot) is Tissue.CYST
    assert grey_at(scan, spot) < before / 2

    user.paint(labels, "spleen", (-5, 25, 0), 15)
    user.idle()
    assert tissue_at(scan, (-5, 25, 0)) is Tissue.SPLEEN

    segmentation.GetSegment(segment_id).SetName("Hyperechoic tumour")
    user.idle()
    assert tissue_at(scan, spot) is Tissue.TUMOR_HYPERECHOIC
    assert ["Hyperechoic tumour", "tumor hyperechoic"] in user.rows_of(ui.tissue_table)

    segmentation.RemoveSegment(segment_id)
    user.idle()
    assert Tissue.TUMOR_HYPERECHOIC not in scan.frame.tissues


def test_an_unknown_segment_is_listed_first_and_can_be_given_a_tissue(ui, scan):
    cases.add_labels(cases.block_labels(["body", "liver", "<b>blob</b>", "gallbladder"]))
    user.choose(ui.segmentation, "Organs")
    scan.probe.put(cases.across_the_front())
    assert user.rows_of(ui.tissue_table)[0] == ["<b>blob</b>", "unknown: left out"]
    assert "<b>blob</b>" in ui.message.text

    user.select_rows(ui.tissue_table, "<b>blob</b>", "gallbladder")
    user.choose(ui.tissue_choice, "spleen")
    assert tissue_at(scan, SPLEEN_RAS) is tissue_at(scan, GALLBLADDER_RAS) is Tissue.SPLEEN
    assert user.rows_of(ui.tissue_table)[0] == ["<b>blob</b>", "spleen (chosen)"]
    assert not ui.message.visible

    user.select_rows(ui.tissue_table, "gallbladder")
    user.choose(ui.tissue_choice, "from the name")
    assert tissue_at(scan, GALLBLADDER_RAS) is Tissue.GALLBLADDER
    user.choose(ui.tissue_choice, "ignore")
    assert Tissue.GALLBLADDER not in scan.frame.tissues
    assert not ui.message.visible


def test_a_bare_label_map_is_refused_until_its_numbering_is_chosen(ui, scan, tmp_path, problems):
    (layer,) = cases.block_labels().layers
    write_volume(layer.with_array(np.array([0, 0, 5, 1, 20], np.uint8)[layer.array]), tmp_path / "total.nii.gz")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "total.nii.gz"))
    assert all("display properties" in message for message in problems.take())  # Slicer's own, on loading
    user.choose(ui.segmentation, node.GetName())
    assert "Segment_1" in ui.message.text
    assert (scan.picture_node, ui.tissues_section.collapsed) == (None, False)

    user.choose(ui.scheme, "paper")
    assert "no label 20" in ui.message.text
    assert user.rows_of(ui.tissue_table)[0][0] == "Segment_1"
    user.choose(ui.scheme, "totalsegmentator")
    assert user.rows_of(ui.tissue_table) == [["spleen"] * 2, ["liver"] * 2, ["colon"] * 2]
    assert Tissue.LIVER in scan.frame.tissues
    assert not ui.message.visible


def test_inputs_that_cannot_be_scanned_get_one_line_and_add_nothing(ui, scan, scene):
    (layer,) = cases.block_labels().layers
    cases.add_volume(layer, "Label values")
    cases.add_volume(layer.with_array(layer.array[:1]), "Photo")
    scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Blank")
    scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Nothing yet")
    cases.add_labels(Segmentation((layer.with_array(0 * layer.array),), (Segment("liver", 1),)), "Erased")
    surfaces = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Surfaces")
    surfaces.SetSourceRepresentationToClosedSurface()
    surfaces.GetSegmentation().AddEmptySegment("", "liver")
    count = scene.GetNumberOfNodes()
    for selector, name, cause in [
        (ui.ct, "Label values", "Hounsfield"),
        (ui.ct, "Photo", "not a 3D volume"),
        (ui.ct, "Blank", "empty"),
        (ui.segmentation, "Nothing yet", "no organ"),
        (ui.segmentation, "Erased", "no organ"),
        (ui.segmentation, "Surfaces", "binary labelmap"),
    ]:
        user.choose(selector, name)
        assert name in ui.message.text
        assert cause in ui.message.text
        assert "\n" not in ui.message.text
        assert (scan.frame, scene.GetNumberOfNodes()) == (None, count)
        user.choose(selector, "None")
        assert not ui.message.visible


def test_deleting_the_patient_stops_the_scan_and_no_other_takes_its_place(labels, ui, scan, scene):
    cases.add_labels(cases.block_labels(), "Another patient")
    scene.RemoveNode(labels)
    user.idle()
    assert (ui.segmentation.currentNode(), scan.case.anatomy, scan.parameters.get("Fan")) == (None, None, None)


@pytest.mark.usefixtures("labels")
@pytest.mark.parametrize("role", ["Picture", "BuiltInProbe", "Fan", "ScanPose"])
def test_a_node_that_the_user_deletes_comes_back(scan, scene, role):
    before = picture(scan)
    scene.RemoveNode(scan.parameters.get(role))
    user.idle()
    assert scan.parameters.get(role) is not None
    assert np.array_equal(picture(scan), before)


@pytest.mark.parametrize("with_ct", [False, True])
def test_a_real_case_loaded_by_slicer_scans_as_the_library_scans_its_files(ui, scan, real_data, tmp_path, with_ct):
    from sonosynth import Anatomy, Simulator
    from sonosynth.images.writing import write_segmentation

    folder = real_data / "ct" / "totalseg_example"
    ct_path = folder / "ct.nii.gz" if with_ct else None
    anatomy = Anatomy.load(folder / "labels.nii.gz", ct_path, folder / "labels.json")
    write_segmentation(anatomy.segmentation, tmp_path / "case.seg.nrrd")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "case.seg.nrrd"))
    scan.choose_case(node, ct_path and slicer.modules.volumes.logic().AddArchetypeVolume(str(ct_path), "CT", 0))
    user.click(ui.view_right_kidney)
    expected = Simulator(anatomy).render(scan.frame.probe_to_ras)
    assert (scan.frame.tissues == Tissue.KIDNEY).mean() > 0.03
    assert (scan.frame.tissues == expected.tissues).mean() > 0.98
