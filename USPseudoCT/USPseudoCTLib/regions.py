"""The kidney masks and the ROI, in the world as it is before registration."""

from __future__ import annotations

import numpy as np
import slicer

from sonosynth.images.volume import Box, Volume, transform_points
from sonosynth.pseudoct.cropping import mask_box, roi_box
from sonosynth.scene.transforms import Node, read_matrix, vtk_matrix
from sonosynth.scene.unregistered import read_mask, unregistered
from USPseudoCTLib.alignment import own_parent
from USPseudoCTLib.logic import Study
from USPseudoCTLib.settings import ROI, US, US_MASK


def mask_of(study: Study, role: str) -> Volume | None:
    node, settings = study.parameters.get(role), study.settings
    return node and read_mask(node, settings.us_segment if role == US_MASK else settings.ct_segment)


def box_of_roi(study: Study) -> Box | None:
    """The ultrasound's voxels that the ROI spans."""
    node = study.parameters.get(ROI)
    if node is None:
        return None
    roi_to_ras = unregistered(node) @ slicer.util.arrayFromVTKMatrix(node.GetObjectToNodeMatrix())
    return roi_box(study.volume(US), roi_to_ras, node.GetSize())


def add_roi(study: Study) -> Node:
    """Along the ultrasound's own axes: around its mask, or else its middle half."""
    us, us_node, mask = study.volume(US), study.parameters[US], mask_of(study, US_MASK)
    middle = tuple(slice(size // 4, size - size // 4) for size in us.array.shape)
    box = middle if mask is None else mask_box(us, mask, study.settings.margin_voxels)
    block = Volume(us.array, read_matrix(us_node.GetIJKToRASMatrix)).crop(box)
    sizes = np.array(block.array.shape[::-1])
    roi_to_node = np.eye(4)
    roi_to_node[:3, :3] = block.ijk_to_ras[:3, :3] / block.spacing_mm
    roi_to_node[:3, 2] *= np.sign(np.linalg.det(roi_to_node))
    roi_to_node[:3, 3] = transform_points(block.ijk_to_ras, (sizes - 1) / 2)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", slicer.mrmlScene.GenerateUniqueName("Crop ROI"))
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetFillVisibility(False)
    node.SetSize((sizes * block.spacing_mm).tolist())
    node.SetAndObserveObjectToNodeMatrix(vtk_matrix(roi_to_node))
    parent = own_parent(us_node)
    node.SetAndObserveTransformNodeID(parent and parent.GetID())
    study.choose(ROI, node)
    return node
