import numpy as np
import pytest
import slicer
import vtk
from images.layered_case import SEGMENTS, assert_same_place, layered_case
from vtkmodules.util.numpy_support import vtk_to_numpy

from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_segmentation


def mask_in_slicer(node, segment_id):
    image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    node.GetBinaryLabelmapRepresentation(segment_id, image)
    image.GetImageToWorldMatrix(matrix)
    ijk_to_ras = np.reshape(matrix.GetData(), (4, 4))
    ijk_to_ras[:, 3] = ijk_to_ras @ [*image.GetExtent()[::2], 1]
    return Volume(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]) > 0, ijk_to_ras)


@pytest.mark.parametrize("layer_count", [1, 2])
def test_slicer_loads_our_segmentation_and_we_load_its(tmp_path, layer_count):
    written = Segmentation(layered_case().layers[:layer_count], SEGMENTS[: layer_count + 1])
    write_segmentation(written, tmp_path / "ours.seg.nrrd")
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    for segment_id, segment in zip(node.GetSegmentation().GetSegmentIDs(), written.segments, strict=True):
        loaded = node.GetSegmentation().GetSegment(segment_id)
        assert (loaded.GetName(), loaded.GetColor()) == (segment.name, segment.color)
        assert_same_place(mask_in_slicer(node, segment_id), written.mask(segment))
    storage.SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    assert storage.WriteData(node)
    found = read_segmentation(tmp_path / "theirs.seg.nrrd")
    for again, segment in zip(found.segments, written.segments, strict=True):
        assert again.name == segment.name
        assert segment.tags.items() <= again.tags.items()
        assert_same_place(found.mask(again), written.mask(segment))
