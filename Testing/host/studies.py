"""A small ultrasound and CT whose registration is known."""

import numpy as np
import slicer
from scipy.spatial.transform import Rotation

from host import cases
from sonosynth.images.resampling import axes_ras, ras_grid
from sonosynth.images.volume import transform_points
from sonosynth.scene.transforms import read_matrix


def motion(degrees, shift_mm, scale=1.0):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() * scale, shift_mm
    return matrix


US_TO_CT = motion((0, 0, 40), (60, -30, -10), 1.05)
KIDNEY_US = np.array([50.0, 60.0, 10.0])
US_POINTS = KIDNEY_US + np.array([[-25, -18, 0], [24, -9, 0], [3, 25, 0], [-17, 12, 0], [9, 4, 22], [-6, -21, -15.0]])
CT_POINTS = transform_points(US_TO_CT, US_POINTS)


def hu_at(points_ras):
    """A ramp, which linear interpolation gives back exactly."""
    return (points_ras - CT_POINTS.mean(axis=0)) @ (1.5, -1.0, 2.0) + 40


def _points_of(grid):
    return np.stack(np.meshgrid(*axes_ras(grid), indexing="ij")[::-1], axis=-1)


def ultrasound():
    """A ball of echoes, of radius 45 mm."""
    grid = ras_grid([KIDNEY_US - 52, KIDNEY_US + 52], 2.0)
    inside = np.linalg.norm(_points_of(grid) - KIDNEY_US, axis=-1) < 45
    return grid.with_array((inside * np.random.default_rng(0).integers(40, 200, inside.shape)).astype(np.uint8))


def kidney_mask():
    """20 mm to each side of its centre in R, 14 in A and 12 in S."""
    us = ultrasound()
    return us.with_array((np.abs(_points_of(us) - KIDNEY_US) <= (20, 14, 12)).all(axis=-1).astype(np.uint8))


def add_volumes():
    centre = transform_points(US_TO_CT, KIDNEY_US)
    grid = ras_grid([centre - 75, centre + 75], 3.0)
    hu = np.rint(hu_at(_points_of(grid))).astype(np.int16)
    hu[[0, -1]] = -1000
    return cases.add_volume(ultrasound(), "US"), cases.add_volume(grid.with_array(hu), "CT")


def add_points(points, name, labels=None):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    node.CreateDefaultDisplayNodes()
    for index, point in enumerate(points):
        node.AddControlPoint(point.tolist(), labels[index] if labels else "")
    return node


def node_to_world(node):
    parent = node.GetParentTransformNode()
    return np.eye(4) if parent is None else read_matrix(parent.GetMatrixTransformToWorld)


def ijk_to_world(node):
    return node_to_world(node) @ read_matrix(node.GetIJKToRASMatrix)


def world_points(node):
    return slicer.util.arrayFromMarkupsControlPoints(node, world=True)


def layers(view="Red"):
    """The names of the lower and the upper volume in a slice view."""
    logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(view)
    nodes = logic.GetBackgroundLayer().GetVolumeNode(), logic.GetForegroundLayer().GetVolumeNode()
    return tuple(node and node.GetName() for node in nodes)
