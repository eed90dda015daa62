"""What the slice views show of the study."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sonosynth.scene.transforms import Node
from sonosynth.scene.volumes import free_slice_views, show_in_slice_views
from USPseudoCTLib.logic import Study
from USPseudoCTLib.settings import CROPPED, LAYERS, US

_GREY, _TINT = "vtkMRMLColorTableNodeGrey", "vtkMRMLColorTableNodeYellow"


def layers_of(study: Study, shown: str) -> list[Node]:
    """The volumes of that view that the study has, the lower first."""
    return [node for role in LAYERS[shown] if (node := study.parameters.get(role))]


def show(study: Study, shown: str, *, fit: bool = False) -> None:
    """The views stay where they are, unless `fit` is set or the volumes are not on one another yet."""
    study.store(shown=shown)
    if layers := layers_of(study, shown):
        for node in filter(None, map(study.parameters.get, (US, CROPPED["us"]))):
            _tint(node, node in layers[1:])
        is_apart = not study.is_aligned and any(study.point_counts())
        fit_to = layers[-1] if fit or is_apart else None
        show_in_slice_views(layers[0], layers[1] if layers[1:] else None, study.settings.opacity, fit_to=fit_to)


def set_opacity(study: Study, opacity: float) -> None:
    study.store(opacity=opacity)
    for logic in free_slice_views():
        logic.GetSliceCompositeNode().SetForegroundOpacity(opacity)


def go_to(point_world: Sequence[float]) -> None:
    for logic in free_slice_views():
        logic.GetSliceNode().JumpSliceByCentering(*point_world)


def zoom_to(bounds_world: np.ndarray) -> None:
    """Fill the views with a box, given by its least and greatest corners."""
    for logic in free_slice_views():
        node = logic.GetSliceNode()
        width, height, depth = node.GetFieldOfView()
        factor = float(np.ptp(bounds_world, axis=0).max()) * 1.1 / min(width, height)
        node.SetFieldOfView(width * factor, height * factor, depth)
    go_to(bounds_world.mean(axis=0))


def _tint(node: Node, is_upper: bool) -> None:
    """Over a CT, the ultrasound is yellow and the black around its fan is clear. Colours that the user chose stay."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    if node.GetImageData() is not None and display.GetColorNodeID() == (_GREY if is_upper else _TINT):
        low, high = node.GetImageData().GetScalarRange()
        display.SetAndObserveColorNodeID(_TINT if is_upper else _GREY)
        display.SetThreshold(low + (1 if high - low > 2 else 0.002), high)  # a fraction is lost on whole greys
        display.SetApplyThreshold(is_upper)
