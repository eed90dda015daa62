"""A mask, an ROI or points that are chosen after the ultrasound has moved onto the CT.

One from a file lies where the ultrasound was. One that the user has just drawn lies where the ultrasound is, and would
be moved a second time.
"""

from __future__ import annotations

import numpy as np
import slicer

from sonosynth.scene.transforms import Node, read_matrix, vtk_matrix
from sonosynth.scene.unregistered import is_registration, transforms_above, unregistered
from USPseudoCTLib.logic import Study
from USPseudoCTLib.settings import ROI, US, US_LANDMARKS, US_MASK

_WITHIN_VOXELS = 0.01


def needs_asking(study: Study, role: str, node: Node) -> bool:
    """Whether only the user can tell which of the two it is. A mask on the ultrasound's own grid speaks for itself."""
    if role not in (US_LANDMARKS, US_MASK, ROI) or study.fit is None or not study.is_aligned:
        return False
    if any(map(is_registration, transforms_above(node))):
        return False
    if role != US_MASK:
        return bool(node.GetNumberOfControlPoints())
    to_us_ijk = np.linalg.solve(study.volume(US).ijk_to_ras, unregistered(node) @ _ijk_to_node(node))
    return not np.allclose(to_us_ijk, to_us_ijk.round(), rtol=0, atol=_WITHIN_VOXELS)


def choose_drawn_since(study: Study, role: str, node: Node) -> None:
    """Use a node that was drawn on the moved ultrasound. It stays where it is on it."""
    study.require_free(role, node)
    to_world = unregistered(node)
    node.ApplyTransformMatrix(vtk_matrix(np.linalg.solve(study.us_to_ct() @ to_world, to_world)))
    study.choose(role, node)


def _ijk_to_node(mask: Node) -> np.ndarray:
    if not isinstance(mask, slicer.vtkMRMLSegmentationNode):
        return read_matrix(mask.GetIJKToRASMatrix)
    converter, grid = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    if text := mask.GetSegmentation().GetConversionParameter(converter.GetReferenceImageGeometryParameterName()):
        converter.DeserializeImageGeometry(text, grid, False)
    return read_matrix(grid.GetImageToWorldMatrix)
