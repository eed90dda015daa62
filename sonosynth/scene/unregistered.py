"""Nodes read as if USPseudoCT had registered nothing: the user's own transforms count, and that module's do not."""

from __future__ import annotations

import numpy as np
import slicer
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.volume import Volume, transform_points
from sonosynth.scene.segmentations import SegmentationMirror
from sonosynth.scene.transforms import Node, node_to_patient, read_matrix, to_world
from sonosynth.scene.volumes import view_volume

REGISTRATION_ATTRIBUTE = "SonoSynth.Registration"


def is_registration(transform: Node | None) -> bool:
    return transform is not None and transform.GetAttribute(REGISTRATION_ATTRIBUTE) is not None


def transforms_above(node: Node) -> list[Node]:
    """The nearest comes first."""
    parent = node.GetParentTransformNode()
    return [] if parent is None else [parent, *transforms_above(parent)]


def unregistered(node: Node) -> np.ndarray:
    """From the node's own coordinates to the world."""
    to_world(node.GetParentTransformNode())  # refuses what is not linear
    matrix = np.eye(4)
    for transform in transforms_above(node):
        if not is_registration(transform):
            matrix = read_matrix(transform.GetMatrixTransformToParent) @ matrix
    return matrix


def read_points(markups_node: Node, *, selected_only: bool = False) -> Landmarks:
    """A point that is skipped, or still follows the mouse, is NaN. With `selected_only`, so is an excluded one."""
    indices = range(markups_node.GetNumberOfControlPoints())
    points = np.full((len(indices), 3), np.nan)
    for index in indices:
        is_placed = markups_node.GetNthControlPointPositionStatus(index) == markups_node.PositionDefined
        if is_placed and (not selected_only or markups_node.GetNthControlPointSelected(index)):
            points[index] = tuple(markups_node.GetNthControlPointPosition(index))
    names = tuple(map(markups_node.GetNthControlPointLabel, indices))
    return Landmarks(transform_points(unregistered(markups_node), points), names, markups_node.GetName())


def read_volume(node: Node, wanted: str) -> Volume:
    """Not copied. `wanted` says what to choose in place of an empty or flat volume."""
    return view_volume(node, unregistered(node), wanted)


def read_mask(node: Node, segment_id: str = "") -> Volume:
    """A mask volume, or one segment of a segmentation. A segmentation of one segment needs no ID."""
    if not isinstance(node, slicer.vtkMRMLSegmentationNode):
        return read_volume(node, _("a mask"))
    ids = list(node.GetSegmentation().GetSegmentIDs())
    if segment_id not in ids and len(ids) != 1:
        message = _("The segmentation {name!r} has {count} segments: choose the kidney's, beside it.")
        raise InputError(message.format(name=node.GetName(), count=len(ids)))
    segmentation = SegmentationMirror(node).read()
    segment = segmentation.segments[ids.index(segment_id) if segment_id in ids else 0]
    mask = segmentation.mask(segment)
    if mask is None:
        raise InputError(_("The segment {name!r} is empty: paint it, or choose another.").format(name=segment.name))
    return Volume(mask.array, unregistered(node) @ np.linalg.solve(node_to_patient(node, node), mask.ijk_to_ras))
