"""Moving the ultrasound and all that belongs to it, while leaving the user's own transforms as they are.

A transform of ours goes between each node and its parent. Nodes with one parent share one, and the ultrasound's is the
one that the user sees. As the fit reads positions without these transforms, it never feeds on its own output.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from sonosynth.scene.parameters import Parameters
from sonosynth.scene.transforms import Node, read_matrix, to_world, vtk_matrix
from sonosynth.scene.unregistered import REGISTRATION_ATTRIBUTE, is_registration
from USPseudoCTLib.settings import TRANSFORM

_HELPERS = "HelperTransforms"
_NODE_CLASS = "vtkMRMLLinearTransformNode"


class Alignment:
    def __init__(self, parameters: Parameters[Any]) -> None:
        self._parameters = parameters
        self._held: dict[Node, list[float]] = {}  # the nodes that it has moved, with their own bounds

    def forget(self) -> None:
        self._held = {}

    def apply(self, us_to_ct: np.ndarray | None, nodes: Sequence[Node], *, move: bool) -> None:
        """`us_to_ct` acts in the world, and the first node leads. Without it or `move`, all go back."""
        moving = nodes if move and us_to_ct is not None else ()
        for node in self._held.keys() | set(nodes):
            if node not in moving and (node in self._held or us_to_ct is None):
                release(node)
        self._held = {}
        used = {}
        if us_to_ct is not None:
            parents = list(dict.fromkeys(map(own_parent, moving or nodes[:1])))
            used = dict(zip(parents, self._transforms(len(parents)), strict=True))
            for parent, transform in used.items():
                _place(transform, parent, np.linalg.solve(to_world(parent), us_to_ct @ to_world(parent)))
        elif (transform := self._parameters.get(TRANSFORM)) is not None:
            _place(transform, transform.GetParentTransformNode(), np.eye(4))
        for node in moving:
            _set_parent(node, used[own_parent(node)])
            self._held[node] = _bounds(node)
        for helper in self._helpers()[max(len(used) - 1, 0) :]:
            slicer.mrmlScene.RemoveNode(helper)

    def taken_out(self) -> Node | None:
        """A node that the user has taken from under our transform. One that was hardened has the rest hardened too."""
        held = [node for node in self._held if slicer.mrmlScene.IsNodePresent(node)]
        left = [node for node in held if not is_registration(node.GetParentTransformNode())]
        if not any(_bounds(node) != self._held[node] for node in left):
            return left[0] if left else None
        for node in held:
            if node not in left:
                node.HardenTransform()
        self.forget()
        return None

    def _helpers(self) -> list[Node]:
        node = self._parameters.node
        helpers = (node.GetNthNodeReference(_HELPERS, n) for n in range(node.GetNumberOfNodeReferences(_HELPERS)))
        return [helper for helper in helpers if helper is not None]

    def _transforms(self, count: int) -> list[Node]:
        while len(self._helpers()) < count - 1:
            helper = slicer.vtkMRMLLinearTransformNode()
            helper.SetName(slicer.mrmlScene.GenerateUniqueName("Ultrasound to CT, under another parent"))
            _mark(helper)
            self._parameters.node.AddNodeReferenceID(_HELPERS, slicer.mrmlScene.AddNode(helper).GetID())
        seen = self._parameters.get_or_add(TRANSFORM, _NODE_CLASS, "Ultrasound to CT", _mark)
        return [seen, *self._helpers()][:count]


def own_parent(node: Node) -> Node | None:
    """The user's transform above a node."""
    parent = node.GetParentTransformNode()
    return own_parent(parent) if is_registration(parent) else parent


def release(node: Node) -> None:
    _set_parent(node, own_parent(node))


def _set_parent(node: Node, parent: Node | None) -> None:
    if node.GetParentTransformNode() is not parent:
        node.SetAndObserveTransformNodeID(parent and parent.GetID())


def _place(transform: Node, parent: Node | None, to_parent: np.ndarray) -> None:
    """The fit listens to the nodes below, so a transform that is in place is left alone."""
    _set_parent(transform, parent)
    if not np.allclose(read_matrix(transform.GetMatrixTransformToParent), to_parent, rtol=0, atol=1e-9):
        transform.SetMatrixTransformToParent(vtk_matrix(to_parent))


def _mark(transform: Node) -> None:
    transform.SetAttribute(REGISTRATION_ATTRIBUTE, "1")


def _bounds(node: Node) -> list[float]:
    bounds = [0.0] * 6
    node.GetBounds(bounds)
    return bounds
