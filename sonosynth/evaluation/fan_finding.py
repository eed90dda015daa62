"""Finding a convex probe's fan on a scanner's screen, and the marks that are burnt into it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.evaluation.real_fans import Fan

_SMALLEST_SIDE = 128
_ABOVE_BACKGROUND = 3
_TEXT_SHARE = 0.012  # of the picture's height: thinner strokes are text
_HALF_ANGLES_DEG = np.arange(12, 60, 0.25)
_ON_EDGE_PIXELS = 2.5
_FEWEST_EDGE_SHARE = 0.25  # of the rows
_SKEW_DEG = 5.0
_FACE_SHARES = (0.1, 0.6)  # the inner radius over the outer
_MARK_STROKE_PIXELS, _MARK_CONTRAST, _MARK_GREY, _MARK_CHROMA = 5, 120, 190, 40
_LETTER_PIXELS, _FEWEST_MARK_PIXELS = 21, 7.5
_NO_FAN = "it shows no fan of a convex probe, with the probe at the top, on a dark background"


@dataclass(frozen=True)
class _Side:
    """The line on which the distance outwards is `offset` + `slope` x row, and how many rows end on it."""

    slope: float
    offset: float
    rows: int


def find_fan(grey: np.ndarray) -> tuple[Fan, np.ndarray]:
    """The fan, and the mask of as much of it as the screen shows. The error's message is only the cause."""
    if min(grey.shape) < _SMALLEST_SIDE:
        raise InputError(f"it is under {_SMALLEST_SIDE} pixels a side")
    lit = _lit_region(grey)
    rows = np.flatnonzero(lit.any(axis=1))
    ends = -lit[rows].argmax(axis=1), lit.shape[1] - 1 - lit[rows, ::-1].argmax(axis=1)
    left, right = (_side(rows, outwards, np.tan(np.radians(_HALF_ANGLES_DEG))) for outwards in ends)
    clear = [side.slope for side in (left, right) if side.rows >= _FEWEST_EDGE_SHARE * len(rows)]
    if not clear:
        raise InputError(_NO_FAN)
    if len(clear) == 1 or np.ptp(np.degrees(np.arctan(clear))) > _SKEW_DEG:
        # A shadow hides one side, or passes for it. Fans are symmetric, and the corner at the probe's face is lit.
        slope = max(clear)
        left, right = (
            side if side.slope == slope else _Side(slope, float(np.percentile(outwards - slope * rows, 98)), 0)
            for side, outwards in zip((left, right), ends, strict=True)
        )
    apex_y = -(left.offset + right.offset) / (left.slope + right.slope)
    apex_x = right.offset + right.slope * apex_y
    left_deg, right_deg = np.degrees(np.arctan([-left.slope, right.slope])).tolist()

    down, across = np.indices(grey.shape, np.float32) - np.array([apex_y, apex_x], np.float32)[:, None, None]
    radii, angles_deg = np.hypot(down, across), np.degrees(np.arctan2(across, down))
    between = (angles_deg >= left_deg) & (angles_deg <= right_deg)
    degrees, lit_radii = np.rint(angles_deg[lit & between] - left_deg).astype(int), radii[lit & between]
    r_inner = float(np.percentile(ndimage.minimum(lit_radii, degrees, np.unique(degrees)), 35))
    r_outer = float(np.percentile(ndimage.maximum(lit_radii, degrees, np.unique(degrees)), 85))
    shown = np.zeros_like(lit)
    shown[: rows[-1] + 1, -ends[0].max() : ends[1].max() + 1] = True  # scanners clip the fan at their window
    inside = between & (radii >= r_inner) & (radii <= r_outer)
    seen = np.count_nonzero(lit & inside)
    fits = seen >= 0.9 * np.count_nonzero(lit) and seen >= 0.5 * np.count_nonzero(inside)
    if not fits or r_inner > _FACE_SHARES[1] * r_outer:
        raise InputError(_NO_FAN)
    if r_inner < _FACE_SHARES[0] * r_outer:
        raise InputError("it shows the sector of a phased probe, not the fan of a convex one")
    return Fan(apex_x, apex_y, left_deg, right_deg, r_inner, r_outer), inside & shown


def without_marks(rgb: np.ndarray, grey: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fan alone on black, with white strokes and colour painted over, and the mask of what is left untouched."""
    behind = ndimage.grey_opening(grey, _MARK_STROKE_PIXELS)
    marks = (grey >= _MARK_GREY) & (grey - behind >= _MARK_CONTRAST)
    nearby = ndimage.uniform_filter(marks.astype(np.float32), _LETTER_PIXELS) * _LETTER_PIXELS**2
    marks &= nearby >= _FEWEST_MARK_PIXELS  # lone dots are bright speckle
    # A tinted display is not a mark: colour counts where it differs from the tint.
    greys = grey[inside].astype(np.float32)
    colours = rgb[inside].astype(np.float32)
    tint = np.median((colours[::7] + 1) / (greys[::7, None] + 1), axis=0)
    marks[inside] |= np.ptp(colours - np.minimum(greys[:, None] * tint, 255), axis=1) > _MARK_CHROMA
    marks = ndimage.maximum_filter(marks, 2 * _MARK_STROKE_PIXELS - 1)
    return np.where(marks, behind, grey) * inside, inside & ~marks


def _lit_region(grey: np.ndarray) -> np.ndarray:
    """The largest solid patch that is brighter than the screen's background."""
    height, width = grey.shape
    margins = grey[: height // 2, np.r_[: width // 6, -(width // 6) : 0]]
    lit = ndimage.uniform_filter(grey, 3) > int(np.bincount(margins.ravel()).argmax()) + _ABOVE_BACKGROUND
    lit[: height // 4][lit[: height // 4].mean(axis=1) > 0.9] = False  # a title bar may touch the fan
    stroke = 2 * round(_TEXT_SHARE * height) + 1
    parts, count = ndimage.label(ndimage.maximum_filter(ndimage.minimum_filter(lit, stroke), stroke))
    areas = np.bincount(parts.ravel())[1:]
    if not count or areas.max() < 0.05 * grey.size:
        raise InputError(_NO_FAN)
    return ndimage.minimum_filter(parts == areas.argmax() + 1, 3)  # the smoothing widened it


def _side(rows: np.ndarray, outwards: np.ndarray, slopes: np.ndarray) -> _Side:
    """The line that most rows end on and few pass. Shadows only ever pull a row's end inwards."""
    offsets = np.sort(outwards - slopes[:, None] * rows, axis=1)
    best, best_score = _Side(0.0, 0.0, 0), -np.inf
    for slope, line in zip(slopes.tolist(), offsets, strict=True):
        firsts, lasts = (np.searchsorted(line, line + reach) for reach in (-_ON_EDGE_PIXELS, _ON_EDGE_PIXELS))
        sums, squares = (np.r_[0, np.cumsum(line**power)] for power in (1, 2))
        counts = lasts - firsts
        means = (sums[lasts] - sums[firsts]) / counts
        scatter = (squares[lasts] - squares[firsts] - counts * means**2) / _ON_EDGE_PIXELS**2
        scores = counts - scatter - 2 * (len(line) - lasts)
        if scores[at := scores.argmax()] > best_score:
            best, best_score = _Side(slope, float(means[at]), int(counts[at])), scores[at]
    return best
