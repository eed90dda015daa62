"""Where the labels promise a shadow, and how dark a picture draws it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.tissues import Tissue, membership

DARK_ENOUGH = 0.5

_CASTS = membership(Tissue.BONE, Tissue.STONE)
_BLOCKS = _CASTS | membership(Tissue.GAS, Tissue.LUNG)
_OUTSIDE = membership(Tissue.AIR, Tissue.UNSCANNED)
_FEWEST_RAYS = 4
_FLANK_RAYS = 24
_FEWEST_ROWS = 16
_NEXT_OBSTACLE_MM = 10.0
_ECHO_MM = 5.0  # the obstacle's own bright surface is no part of its shadow


@dataclass(frozen=True, eq=False)
class Shadow:
    """Masks of the polar grid, which cover the same depths."""

    behind: np.ndarray
    beside: np.ndarray
    rays: int

    def ratio(self, polar: np.ndarray) -> float:
        """The shadow's mean grey over that of the rays beside it. Black beside black is no shadow."""
        beside = polar[self.beside].mean()
        return float(polar[self.behind].mean() / beside) if beside else np.inf


def lit_tissue(tissues: np.ndarray) -> np.ndarray:
    """What lies in the body with no bone, stone or gas before it."""
    return ~np.logical_or.accumulate(_BLOCKS[tissues]) & ~_OUTSIDE[tissues]


def find_shadows(tissues: np.ndarray, step_mm: float) -> list[Shadow]:
    """One for each run of rays that first meet bone or a stone, widest first. Each reaches as deep as its flanks."""
    entry_row = _BLOCKS[tissues].argmax(axis=0)
    casts = _CASTS[tissues[entry_row, np.arange(tissues.shape[1])]]
    breaks = (np.diff(casts) != 0) | (np.abs(np.diff(entry_row)) * step_mm > _NEXT_OBSTACLE_MM)
    lit = lit_tissue(tissues)
    shadows = []
    for run in np.split(np.arange(len(casts)), np.flatnonzero(breaks) + 1):
        if not casts[run[0]] or len(run) < _FEWEST_RAYS:
            continue
        middle = run[len(run) // 4 : len(run) - len(run) // 4]
        first_row = entry_row[middle].max() + round(_ECHO_MM / step_mm)
        behind, beside = np.zeros((2, *tissues.shape), bool)
        flanks = np.s_[first_row:, max(run[0] - _FLANK_RAYS, 0) : run[-1] + 1 + _FLANK_RAYS]
        beside[flanks] = lit[flanks]
        rows = beside.sum(axis=1) >= _FLANK_RAYS // 2
        beside[~rows] = False
        behind[np.ix_(rows, middle)] = True
        if rows.sum() >= _FEWEST_ROWS:
            shadows.append(Shadow(behind, beside, len(run)))
    return sorted(shadows, key=lambda shadow: -shadow.rays)
