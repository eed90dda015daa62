"""The transform node that stands for the probe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sonosynth.scene.case import Case
from sonosynth.scene.observers import Observer
from sonosynth.scene.parameters import Parameters
from sonosynth.scene.transforms import TRANSFORM_MOVED, Node, set_to_world, to_world

_CHOSEN, _BUILT_IN = "Probe", "BuiltInProbe"
_SETTLED_MM = 0.05
_TO_MM = np.diag([100.0, 100, 100, 1])  # a turn counts by how far it moves a point this far away


class ProbeNode:
    """Poses given and returned are in the patient's frame. `on_move` hears of moves that others make."""

    def __init__(self, parameters: Parameters[Any], case: Case, on_move: Callable[[], None]) -> None:
        self._parameters, self._case, self._on_move = parameters, case, on_move
        self._node: Node | None = None
        self._is_moving_itself = self._follows_skin = False
        self._moves = Observer([TRANSFORM_MOVED], self._moved)

    @property
    def chosen(self) -> Node | None:
        return self._parameters.get(_CHOSEN) or self._parameters.get(_BUILT_IN)

    @property
    def is_built_in(self) -> bool:
        return self.chosen is self._parameters.get(_BUILT_IN)

    @property
    def is_missing(self) -> bool:
        """Whether the built-in transform is needed and is not in the scene."""
        return self._node is None and self.chosen is None

    @property
    def node(self) -> Node:
        """The chosen transform, or else the built-in one, which is added when first needed."""
        if self._node is None:
            self._node = self.chosen or self._parameters.get_or_add(
                _BUILT_IN, "vtkMRMLLinearTransformNode", "Ultrasound probe", _show_handles
            )
            self._follows_skin = self.is_built_in
            self._moves.watch(self._node)
        return self._node

    def choose(self, node: Node | None) -> None:
        self._parameters.set(_CHOSEN, node)
        self.disconnect()

    def disconnect(self) -> None:
        """Let go of the node until it is next needed."""
        self._node = None
        self._moves.watch()

    def pose(self) -> np.ndarray:
        """Not checked: the library refuses one that is not rigid."""
        return self._case.from_world @ to_world(self.node)

    def put(self, pose: np.ndarray) -> None:
        node, self._is_moving_itself = self.node, True
        try:
            set_to_world(node, self._case.to_world @ pose)
        finally:
            self._is_moving_itself = False

    def follow_skin(self, pose: np.ndarray, on_skin: np.ndarray) -> np.ndarray:
        """The pose to scan from. The built-in probe's handles go there too; a tracker's node is never written to."""
        if np.abs((on_skin - pose) @ _TO_MM).max() < _SETTLED_MM:
            return pose  # or a still probe would creep
        if self._follows_skin:
            self.put(on_skin)
        return on_skin

    def _moved(self) -> None:
        if not self._is_moving_itself:
            self._on_move()


def _show_handles(node: Node) -> None:
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetEditorVisibility(True)
    display.SetEditorSliceIntersectionVisibility(False)  # they would cover the near field
    display.SetEditorScalingEnabled(False)
