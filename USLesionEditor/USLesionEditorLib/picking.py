"""Letting the user click one point in any view."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import qt
import slicer

from sonosynth.scene.observers import Observer
from sonosynth.scene.parameters import remove_with_displays
from sonosynth.scene.transforms import Node


def placed_points(markups_node: Node) -> list[np.ndarray]:
    """A markups node's points in the world, without those that are skipped or still follow the mouse."""
    return [
        np.array(markups_node.GetNthControlPointPositionWorld(index))
        for index in range(markups_node.GetNumberOfControlPoints())
        if markups_node.GetNthControlPointPositionStatus(index) == markups_node.PositionDefined
    ]


class PointPicker:
    """Uses Slicer's place mode on a markups node that lasts only until the click."""

    def __init__(self) -> None:
        self._node: Node | None = None
        self._on_done: Callable[[np.ndarray | None], None] = lambda _point: None
        # The view is still handling the click when the observers hear of it, so the node must outlive them.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(0)
        self._timer.connect("timeout()", self._finish)
        events = [
            slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
            slicer.vtkMRMLInteractionNode.InteractionModeChangedEvent,
        ]
        self._ending = Observer(events, lambda: self._timer.start())

    def start(self, on_done: Callable[[np.ndarray | None], None]) -> None:
        """`on_done` gets the point in the world, or None if the user leaves place mode without one."""
        self.cancel()
        self._on_done = on_done
        self._node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Lesion site")
        self._node.SetSaveWithScene(False)
        self._node.CreateDefaultDisplayNodes()
        self._node.GetDisplayNode().SetPointLabelsVisibility(False)
        slicer.modules.markups.logic().SetActiveList(self._node)
        slicer.modules.markups.logic().StartPlaceMode(False)
        self._ending.watch(self._node, slicer.app.applicationLogic().GetInteractionNode())

    def cancel(self) -> None:
        node, self._node = self._node, None
        self._timer.stop()
        self._ending.watch()
        if node is not None:
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            remove_with_displays(node)

    def _finish(self) -> None:
        points = placed_points(self._node)
        self.cancel()
        self._on_done(points[0] if points else None)
