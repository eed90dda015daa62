"""What leaving each pair out says about it."""

from __future__ import annotations

import numpy as np
from scipy.special import fdtrc

from sonosynth.pseudoct.umeyama import breadth, distances_mm, umeyama

COLLINEAR_BELOW = 0.01
_FALSE_ALARMS_PER_FIT = 0.02
_SMALLEST_OUTLIER_MM = 3.0
_MOST_OUTLIERS = 5


def leave_one_out(source: np.ndarray, target: np.ndarray, rigid: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each pair: its error under the fit to the others, and the others' sum of squares.

    Both are NaN where the others do not determine a fit.
    """
    count = len(source)
    if count < 4:
        return np.full(count, np.nan), np.full(count, np.nan)
    others = np.nonzero(~np.eye(count, dtype=bool))[1].reshape(count, -1)
    errors_mm = distances_mm(umeyama(source[others], target[others], rigid), source, target)
    errors_mm[np.minimum(breadth(source[others]), breadth(target[others])) < COLLINEAR_BELOW] = np.nan
    return errors_mm.diagonal(), np.square(np.take_along_axis(errors_mm, others, axis=1)).sum(axis=1)


def find_outliers(source: np.ndarray, target: np.ndarray, rigid: bool) -> list[int]:
    """The pairs whose removal improves the fit more than chance would, by an F test, worst first.

    A plain residual will not do: a bad point drags the fit towards itself, most of all at the edge of the set. Two
    bad points hide each other, so several are peeled off, and all up to the last that stands out are flagged.
    """
    kept = list(range(len(source)))
    rounds = min(max((len(kept) - 1) // 3, 1), _MOST_OUTLIERS)
    peeled: list[int] = []
    flagged = 0
    for _ in range(rounds):
        these, those = source[kept], target[kept]
        errors_mm, rest_mm2 = leave_one_out(these, those, rigid)
        if np.isnan(rest_mm2).all():
            break
        worst = int(np.nanargmin(rest_mm2))
        gain_mm2 = np.square(distances_mm(umeyama(these, those, rigid), these, those)).sum() - rest_mm2[worst]
        freedom = 3 * (len(kept) - 1) - (6 if rigid else 7)
        chance = fdtrc(3, freedom, max(gain_mm2, 0) / 3 / max(rest_mm2[worst] / freedom, 1e-12)) * len(kept) * rounds
        peeled.append(kept.pop(worst))
        if chance < _FALSE_ALARMS_PER_FIT and errors_mm[worst] > _SMALLEST_OUTLIER_MM:
            flagged = len(peeled)
    return peeled[:flagged]
