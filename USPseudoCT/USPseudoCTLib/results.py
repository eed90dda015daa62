"""The volumes that the module makes. They lie on the ultrasound's grid, and move with it."""

from __future__ import annotations

import json

import numpy as np
import slicer

from sonosynth.images.volume import Volume
from sonosynth.scene.transforms import Node
from sonosynth.scene.unregistered import unregistered
from sonosynth.scene.volumes import write_volume_node
from USPseudoCTLib.alignment import own_parent
from USPseudoCTLib.logic import Study
from USPseudoCTLib.settings import CT, US

_MADE_WITH = "SonoSynth.MadeWith"


def put_result(study: Study, role: str, name: str, volume: Volume, node_class: str = "vtkMRMLScalarVolumeNode") -> Node:
    """Fill the node in that role, or a new one. `volume` is in the world as it is before registration."""
    us_node = study.parameters[US]
    node = study.parameters.get_or_add(role, node_class, name, lambda new: new.CreateDefaultDisplayNodes())
    if not node.GetName().startswith(name):
        node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    write_volume_node(node, Volume(volume.array, np.linalg.solve(unregistered(us_node), volume.ijk_to_ras)))
    if own_parent(node) is not own_parent(us_node):
        node.SetAndObserveTransformNodeID(us_node.GetTransformNodeID())
    return node


def note_registration(study: Study, node: Node, us_to_ct: np.ndarray, **figures: float) -> None:
    """Keep with a result, and so with the scene, the registration and the CT that it holds for."""
    node.SetNodeReferenceID(_MADE_WITH, study.parameters[CT].GetID())
    node.SetAttribute(_MADE_WITH, json.dumps({"us_to_ct": study.between_files(us_to_ct).ravel().tolist(), **figures}))


def current_figures(study: Study, role: str) -> dict[str, float] | None:
    """What was noted with that result, unless the registration or the CT has changed since."""
    node, ct_node = study.parameters.get(role), study.parameters.get(CT)
    if node is None or None in (ct_node, study.parameters.get(US)) or node.GetNodeReference(_MADE_WITH) is not ct_node:
        return None
    try:
        figures: dict[str, float] = json.loads(node.GetAttribute(_MADE_WITH))
        now = study.between_files(np.eye(4) if study.fit is None else study.fit.us_to_ct)
        # A scene file rounds the points and the transforms.
        return figures if np.allclose(figures.pop("us_to_ct"), now.ravel(), rtol=0, atol=1e-3) else None
    except (TypeError, ValueError, KeyError):  # an InputError too, for a transform that is no longer linear
        return None
