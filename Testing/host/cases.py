"""Small patients with known answers, as nodes in the scene."""

from functools import cache

import numpy as np
import slicer

from sonosynth.anatomy.phantom import make_phantom
from sonosynth.images.resampling import axes_ras, ras_grid
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.scene.segmentations import add_segmentation_node
from sonosynth.scene.volumes import write_volume_node

FRONT_MM = 70.0
LIVER_RAS, SPLEEN_RAS, GALLBLADDER_RAS = (38.0, 5.0, 0.0), (-45.0, 0.0, 0.0), (25.0, 10.0, 0.0)


def across_the_front(r_mm=0.0, s_mm=0.0, a_mm=FRONT_MM - 3):
    """A transverse pose on the block's front, with the marker to the patient's right."""
    return np.array([[1, 0, 0, r_mm], [0, -1, 0, a_mm], [0, 0, -1, s_mm], [0, 0, 0, 1]], float)


def block_labels(names=("body", "liver", "spleen", "gallbladder")):
    """A box of a body: the liver, with the gallbladder in it, is on the patient's right, and the spleen on the left."""
    grid = ras_grid([[-120, -90, -60], [120, 90, 60]], 3.0, 1.0)
    s, a, r = np.meshgrid(*axes_ras(grid), indexing="ij")
    values = ((np.abs(r) < 105) & (np.abs(a) < FRONT_MM)).astype(np.uint8)
    for value, (centre, radius_mm) in enumerate([(LIVER_RAS, 38), (SPLEEN_RAS, 25), (GALLBLADDER_RAS, 12)], 2):
        values[(r - centre[0]) ** 2 + (a - centre[1]) ** 2 + (s - centre[2]) ** 2 < radius_mm**2] = value
    return Segmentation((grid.with_array(values),), tuple(Segment(name, value) for value, name in enumerate(names, 1)))


def add_labels(segmentation, name="Organs"):
    node = add_segmentation_node(segmentation, name)
    node.CreateDefaultDisplayNodes()
    return node


def add_volume(volume, name="CT"):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    write_volume_node(node, volume)
    return node


def add_block_ct():
    (layer,) = block_labels().layers
    return add_volume(layer.with_array(np.array([-1000, -90, 100, 110, 10], np.int16)[layer.array]))


def add_transform(matrix, name="Tracker", parent=None):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    node.SetAndObserveTransformNodeID(parent and parent.GetID())
    return node


@cache
def phantom():
    return make_phantom(spacing_mm=3.0)


def voxels_by_name(node):
    """Each segment's voxel centres in the node's coordinates, as Slicer itself reports them."""
    found, layers, segmentation = {}, {}, node.GetSegmentation()
    for segment_id in segmentation.GetSegmentIDs():
        segment, image = segmentation.GetSegment(segment_id), node.GetBinaryLabelmapInternalRepresentation(segment_id)
        if image not in layers:
            array = slicer.util.arrayFromSegmentInternalBinaryLabelmap(node, segment_id)
            order = np.argsort(array, axis=None, kind="stable")
            layers[image] = array.shape, order, array.ravel()[order]
        shape, order, values = layers[image]
        start, stop = np.searchsorted(values, np.array([0, 1], values.dtype) + segment.GetLabelValue())
        ijk = np.column_stack(np.unravel_index(order[start:stop], shape)[::-1]) + image.GetExtent()[::2]
        matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
        image.GetImageToWorldMatrix(matrix)
        matrix = slicer.util.arrayFromVTKMatrix(matrix)
        found[segment.GetName()] = ((ijk @ matrix[:3, :3].T + matrix[:3, 3]).round(3) + 0.0).tobytes()
    return found
