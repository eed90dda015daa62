"""The fit between two point lists in the scene."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sonosynth.images.landmarks import Landmarks
from sonosynth.pseudoct.pairing import shared_names
from sonosynth.pseudoct.registration import PairFit, Registration, register
from sonosynth.scene.transforms import Node
from sonosynth.scene.unregistered import read_points
from USPseudoCTLib.settings import Settings

LEAST_PAIRS = 3


def fit_points(us_node: Node, ct_node: Node, settings: Settings) -> Registration:
    """As in Slicer's own registration modules, a point that is not selected is left out."""
    us, ct = read_points(us_node), read_points(ct_node)
    if settings.pairing == "order" or (settings.pairing == "auto" and len(shared_names(us, ct)) < LEAST_PAIRS):
        us, ct = _padded(us, len(ct)), _padded(ct, len(us))

    def is_selected(pair: PairFit) -> bool:
        return us_node.GetNthControlPointSelected(pair.us_index) and ct_node.GetNthControlPointSelected(pair.ct_index)

    exclude = {us.name_of(index) for index in range(len(us)) if _is_unselected(us_node, index)}
    fit = register(us, ct, rigid=settings.rigid, pairing=settings.pairing, exclude=exclude)
    if any(pair.excluded == is_selected(pair) for pair in fit.pairs):  # only the fit knows a CT point's pair
        exclude = {pair.name for pair in fit.pairs if not is_selected(pair)}
        fit = register(us, ct, rigid=settings.rigid, pairing=settings.pairing, exclude=exclude)
    return fit


def _is_unselected(node: Node, index: int) -> bool:
    return index < node.GetNumberOfControlPoints() and not node.GetNthControlPointSelected(index)


def _padded(landmarks: Landmarks, count: int) -> Landmarks:
    """While points are being placed, one list is ahead of the other."""
    missing = max(count - len(landmarks), 0)
    points = np.vstack([landmarks.points_ras, np.full((missing, 3), np.nan)])
    return replace(landmarks, points_ras=points, names=landmarks.names + ("",) * missing)
