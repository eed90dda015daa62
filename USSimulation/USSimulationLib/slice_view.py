"""A slice view that follows the scan."""

from __future__ import annotations

import math

import numpy as np
import slicer

from sonosynth.scene.transforms import Node

_KEPT_OUT_OF = "SonoSynth.KeptOutOfView"


class FollowingView:
    """Shows a picture in one slice view as a scanner does: the probe at the top, its marker on the left."""

    def __init__(self) -> None:
        self._logic: Node | None = None
        self._name = ""
        self._shown: tuple[object, ...] = ()
        self._size: tuple[float, ...] | None = None
        self._slice_to_pixels = np.eye(4)

    @property
    def node(self) -> Node | None:
        return self._logic and self._logic.GetSliceNode()

    def choose(self, name: str, segmentation_node: Node | None) -> None:
        """Take over the named view, or none, and keep the segmentation from covering the picture there."""
        if name != self._name:
            self.release()
        self._name = name
        self._logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(name) if name else None
        if segmentation_node is not None and segmentation_node.GetDisplayNode() is not None:
            keep_out(segmentation_node.GetDisplayNode(), self.node)

    def release(self) -> None:
        """Give the view back, in its usual orientation."""
        if self._logic is not None and self._shown:
            composite = self._logic.GetSliceCompositeNode()
            composite.SetDoPropagateVolumeSelection(True)
            composite.SetBackgroundVolumeID(None)
            composite.SetForegroundVolumeID(None)
            self._logic.GetSliceNode().SetOrientationToDefault()
        self._shown, self._size = (), None

    def forget(self) -> None:
        """The view may have been changed from outside: set it up again at the next picture."""
        self._shown = self._shown and (None,)

    def show(self, picture: Node, overlay: Node | None, image_to_world: np.ndarray) -> None:
        if self._logic is None:
            return
        if self._shown != (picture, overlay):
            self._set_layers(self._logic.GetSliceCompositeNode(), picture, overlay)
        columns, rows, _ = picture.GetImageData().GetDimensions()
        pixel_mm = math.hypot(*image_to_world[:3, 0].tolist())
        node = self._logic.GetSliceNode()
        if (columns, rows, round(pixel_mm, 6)) != self._size:
            self._fit(node, columns, rows, pixel_mm)
        node.GetSliceToRAS().DeepCopy((image_to_world @ self._slice_to_pixels).ravel().tolist())
        node.UpdateMatrices()

    def _set_layers(self, composite: Node, picture: Node, overlay: Node | None) -> None:
        self._shown = picture, overlay
        with slicer.util.NodeModify(composite):
            composite.SetDoPropagateVolumeSelection(False)  # or the next volume that is loaded replaces the scan
            composite.SetBackgroundVolumeID(picture.GetID())
            composite.SetForegroundVolumeID(overlay and overlay.GetID())
            composite.SetForegroundOpacity(1.0)
            composite.SetLabelVolumeID(None)

    def _fit(self, node: Node, columns: int, rows: int, pixel_mm: float) -> None:
        """Called only when the picture's size changes, so that the user's zoom lasts."""
        self._size = columns, rows, round(pixel_mm, 6)
        self._slice_to_pixels = np.diag([1 / pixel_mm, -1 / pixel_mm, -1 / pixel_mm, 1])
        self._slice_to_pixels[:2, 3] = (columns - 1) / 2, (rows - 1) / 2
        width, height, _ = (max(pixels, 1) for pixels in node.GetDimensions())
        mm_per_pixel = pixel_mm * max(columns / width, rows / height)
        node.SetXYZOrigin(0, 0, 0)
        node.SetFieldOfView(width * mm_per_pixel, height * mm_per_pixel, node.GetFieldOfView()[2])


def keep_out(display: Node, view: Node | None) -> None:
    """Show a display node in every view but one, or in all again. A choice of views that the user made stays."""
    view_id = view and view.GetID()
    before = display.GetAttribute(_KEPT_OUT_OF)
    if before == view_id or (before is None and display.GetNumberOfViewNodeIDs()):
        return
    views = slicer.util.getNodesByClass("vtkMRMLAbstractViewNode")
    display.SetViewNodeIDs([other.GetID() for other in views if view_id and other is not view])
    display.SetAttribute(_KEPT_OUT_OF, view_id)
