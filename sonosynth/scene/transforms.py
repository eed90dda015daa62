"""Where nodes are in the world."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from sonosynth.errors import InputError

Node = Any
"""An MRML node or another VTK object: Slicer's wrappers carry no types."""

TRANSFORM_MOVED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent
"""Fired by a node when it or any transform above it moves."""

_RIGID_WITHIN = 1e-4


def read_matrix(getter: Any) -> np.ndarray:
    """The result of one of VTK's `Get…Matrix(output)` methods."""
    matrix = vtk.vtkMatrix4x4()
    getter(matrix)
    return _array(matrix)


def _array(matrix: Node) -> np.ndarray:
    return np.array(matrix.GetData()).reshape(4, 4)


def vtk_matrix(array: np.ndarray) -> Node:
    matrix = vtk.vtkMatrix4x4()
    matrix.DeepCopy(array.ravel().tolist())
    return matrix


def to_world(transform: Node | None) -> np.ndarray:
    """A transform node and all its parents as one matrix. No node is the identity."""
    if transform is None:
        return np.eye(4)
    if not transform.IsTransformToWorldLinear():
        message = _(
            "The transform {name!r}, or one above it, is not linear: "
            "harden it in the Data module, or take the node out of it."
        )
        raise InputError(message.format(name=transform.GetName()))
    matrix = vtk.vtkMatrix4x4()
    transform.GetMatrixTransformToWorld(matrix)
    if not abs(matrix.Determinant()) > 1e-9:
        message = _("The transform {name!r} flattens space: reset it in the Transforms module.")
        raise InputError(message.format(name=transform.GetName()))
    return _array(matrix)


def set_to_world(transform: Node, matrix: np.ndarray) -> None:
    """Move a transform node so that it and its parents together make `matrix`."""
    parent = transform.GetParentTransformNode()
    to_parent = matrix if parent is None else np.linalg.solve(to_world(parent), matrix)
    transform.SetMatrixTransformToParent(vtk_matrix(to_parent))


def patient_to_world(node: Node) -> np.ndarray:
    """How the patient in a segmentation or CT node has been moved.

    The library works in the patient's own frame, so turning or shifting the patient rebuilds nothing, and "towards the
    head" stays anatomical. A transform that scales or mirrors changes the patient, and so belongs to the voxels.
    """
    matrix = to_world(node.GetParentTransformNode())
    axes = matrix[:3, :3]
    is_rigid = np.abs(axes.T @ axes - np.eye(3)).max() < _RIGID_WITHIN and np.linalg.det(axes) > 0
    return matrix if is_rigid else np.eye(4)


def node_to_patient(node: Node, patient_node: Node) -> np.ndarray:
    """From a node's own coordinates to the frame of the patient in `patient_node`."""
    matrix = np.linalg.solve(patient_to_world(patient_node), to_world(node.GetParentTransformNode()))
    return matrix.round(7) + 0.0  # so that two nodes under one moving transform keep exactly the same place
