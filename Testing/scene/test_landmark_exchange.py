"""Landmark, ROI and transform files against Slicer's own readers and writers."""

import pytest
import slicer
import vtk
from pseudoct.kidney_scans import OFFSETS_MM, similarity

from sonosynth.errors import InputError
from sonosynth.images.landmark_files import read_landmarks, write_landmarks
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.markups_files import read_roi
from sonosynth.images.transform_files import read_linear_transform, write_linear_transform

MATRIX = similarity([2.0, -0.7, 1.1], 1.07, (30, -80, 200))


def storage(scene, kind, path):
    node = scene.AddNewNodeByClass(f"vtkMRML{kind}StorageNode")
    node.SetFileName(str(path))
    return node


def loaded_transform(scene, path):
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    assert storage(scene, "Transform", path).ReadData(node)
    return node


def loaded_points(scene, path):
    if path.suffix == ".json":
        return storage(scene, "MarkupsJson", path).AddNewMarkupsNodeFromFile(str(path), "points")
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    assert storage(scene, "MarkupsFiducial", path).ReadData(node)
    return node


@pytest.mark.parametrize("name", ["t.tfm", "t.h5", "t.txt"])
def test_slicer_shows_the_saved_matrix(scene, tmp_path, name):
    write_linear_transform(MATRIX, tmp_path / name)
    assert slicer.util.arrayFromTransformMatrix(loaded_transform(scene, tmp_path / name)) == pytest.approx(MATRIX)


def test_slicer_reads_our_points(scene, tmp_path):
    write_landmarks(Landmarks(OFFSETS_MM, tuple("abcdefg")), tmp_path / "p.mrk.json")
    node = loaded_points(scene, tmp_path / "p.mrk.json")
    assert slicer.util.arrayFromMarkupsControlPoints(node) == pytest.approx(OFFSETS_MM)
    assert node.GetNthControlPointLabel(6) == "g"


@pytest.mark.parametrize("frame", ["RAS", "LPS"])
@pytest.mark.parametrize(("name", "kind"), [("p.mrk.json", "MarkupsJson"), ("p.fcsv", "MarkupsFiducial")])
def test_we_read_slicers_points_and_keep_a_skipped_ones_place(scene, problems, tmp_path, name, kind, frame):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    names = ("pelvis", 'upper, "top"', "skipped", "pôle", "5", "F-6", "F-7")
    for point, label in zip(OFFSETS_MM + 0.125, names, strict=True):
        node.AddControlPoint(point.tolist(), label)
    node.SetNthControlPointPositionMissing(2)
    writer = storage(scene, kind, tmp_path / name)
    getattr(writer, f"Use{frame}On")()
    assert writer.WriteData(node)
    assert all("deprecated" in problem for problem in problems.take())
    read = read_landmarks(tmp_path / name)
    assert read.names == names
    assert read.placed.tolist() == [label != "skipped" for label in names]
    assert read.points_ras[read.placed] == pytest.approx(OFFSETS_MM[read.placed] + 0.125)


@pytest.mark.parametrize("frame", ["RAS", "LPS"])
def test_we_read_slicers_turned_roi(scene, tmp_path, frame):
    node, placed = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode"), similarity([0.3, 0.9, -0.5], 1, (10, 20, 30))
    node.SetSize(40, 50, 60)
    node.GetObjectToNodeMatrix().DeepCopy(slicer.util.vtkMatrixFromArray(placed))
    writer = storage(scene, "MarkupsROIJson", tmp_path / "roi.mrk.json")
    getattr(writer, f"Use{frame}On")()
    assert writer.WriteData(node)
    roi_to_ras, size_mm = read_roi(tmp_path / "roi.mrk.json")
    assert roi_to_ras == pytest.approx(placed)
    assert size_mm == pytest.approx([40, 50, 60])


def test_the_sample_landmark_files_read_as_in_slicer(scene, problems, real_data):
    paths = [path for path in real_data.glob("formats/*/*") if path.name.endswith((".mrk.json", ".fcsv"))]
    assert len(paths) == 8
    for path in paths:
        expected = slicer.util.arrayFromMarkupsControlPoints(loaded_points(scene, path))
        assert read_landmarks(path).points_ras == pytest.approx(expected), path
    assert all("Slicer 3 format" in problem for problem in problems.take())


def test_the_sample_transform_files_read_as_in_slicer_if_linear(scene, problems, real_data):
    paths = [path for path in real_data.glob("formats/*/*") if path.suffix in (".tfm", ".h5")]
    assert len(paths) == 7
    for path in paths:
        node, matrix = scene.AddNewNodeByClass("vtkMRMLTransformNode"), vtk.vtkMatrix4x4()
        if not storage(scene, "Transform", path).ReadData(node):
            assert "Multiple transforms" in " ".join(problems.take())
            with pytest.raises(InputError, match="several transforms"):
                read_linear_transform(path)
        elif node.IsLinear():
            node.GetMatrixTransformToParent(matrix)
            assert read_linear_transform(path) == pytest.approx(slicer.util.arrayFromVTKMatrix(matrix)), path
        else:
            with pytest.raises(InputError, match=r"linear|several transforms"):
                read_linear_transform(path)
