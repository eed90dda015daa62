"""The two lists of landmarks: making them, filling them from files, and placing points with the mouse."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import slicer

from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.landmark_checks import check_points
from sonosynth.scene.transforms import Node
from sonosynth.scene.unregistered import unregistered
from USPseudoCTLib.alignment import own_parent
from USPseudoCTLib.logic import Study
from USPseudoCTLib.regions import mask_of
from USPseudoCTLib.settings import CT_LANDMARKS, CT_MASK, US_LANDMARKS, US_MASK, VOLUME_OF

COLORS = {US_LANDMARKS: (1.0, 0.45, 0.2), CT_LANDMARKS: (0.2, 0.85, 1.0)}
_EXCLUDED_COLOR = (0.6, 0.6, 0.6)


def add_point_list(study: Study, role: str, landmarks: Landmarks | None = None, name: str = "") -> Node:
    """A new list in that role. `landmarks` are in the volume's own coordinates, so the list shares its parent."""
    prefix = "US" if role == US_LANDMARKS else "CT"
    name = slicer.mrmlScene.GenerateUniqueName(name or f"{prefix} points")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    node.SetControlPointLabelFormat(f"{prefix}-%d")
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(COLORS[role])
    node.GetDisplayNode().SetColor(_EXCLUDED_COLOR)
    volume_node = study.parameters.get(VOLUME_OF[role])
    parent = volume_node and own_parent(volume_node)
    node.SetAndObserveTransformNodeID(parent and parent.GetID())
    if landmarks is not None:
        with slicer.util.NodeModify(node):
            for point, label, is_placed in zip(landmarks.points_ras, landmarks.names, landmarks.placed, strict=True):
                index = node.AddControlPoint(point.tolist() if is_placed else [0, 0, 0], label)
                if not is_placed:
                    node.SetNthControlPointPositionMissing(index)
    study.choose(role, node)
    return node


def load_points(study: Study, role: str, path: str | Path, frame: str | None = None) -> Node:
    """Raises UndeclaredFrame if the file needs `frame`, and InputError if the points miss their volume or its mask.

    Of a .tag file with two volumes, the first is the CT and the second the ultrasound.
    """
    landmarks = read_landmarks(path, frame, tag_volume=2 if role == US_LANDMARKS else 1)
    volume_role, warnings = VOLUME_OF[role], []
    if (volume_node := study.parameters.get(volume_role)) is not None:
        to_own = np.linalg.inv(unregistered(volume_node))
        volumes = study.volume(volume_role), mask_of(study, US_MASK if role == US_LANDMARKS else CT_MASK)
        warnings = check_points(landmarks, *(each and Volume(each.array, to_own @ each.ijk_to_ras) for each in volumes))
    node = add_point_list(study, role, landmarks, Path(path).name.split(".")[0])
    study.notice = "\n".join(warnings)
    return node


def start_placing(study: Study, role: str) -> None:
    markups = slicer.modules.markups.logic()
    markups.SetActiveList(study.parameters.get(role) or add_point_list(study, role))
    markups.StartPlaceMode(True)


def stop_placing() -> None:
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()


def is_placing(node: Node | None) -> bool:
    logic = slicer.app.applicationLogic()
    mode = logic.GetInteractionNode().GetCurrentInteractionMode()
    is_active = node is not None and logic.GetSelectionNode().GetActivePlaceNodeID() == node.GetID()
    return bool(is_active and mode == slicer.vtkMRMLInteractionNode.Place)
