"""Reading the live scan as Slicer shows it: through its volume node, in world coordinates."""

import numpy as np
import slicer
import vtk

from sonosynth import Tissue


def picture(scan):
    return slicer.util.arrayFromVolume(scan.picture_node)[0].copy()


def world_pose(transform_node):
    return slicer.util.arrayFromTransformMatrix(transform_node, toWorld=True)


def pixel_of(scan, point_world):
    """Column, row, and distance from the picture's plane in pixels."""
    assert scan.picture_node.GetParentTransformNode() is None
    ras_to_ijk = vtk.vtkMatrix4x4()
    scan.picture_node.GetRASToIJKMatrix(ras_to_ijk)
    return np.array(ras_to_ijk.MultiplyPoint([*point_world, 1])[:3])


def _in_plane(scan, point_world):
    column, row, off_plane = pixel_of(scan, point_world)
    assert abs(off_plane) < 8, "the scan does not pass through the point"
    return round(row), round(column)


def tissue_at(scan, point_world):
    return Tissue(scan.frame.fan_tissues[_in_plane(scan, point_world)])


def grey_at(scan, point_world):
    """The mean of a patch about 6 mm wide."""
    row, column = _in_plane(scan, point_world)
    return picture(scan)[row - 8 : row + 8, column - 8 : column + 8].mean()
