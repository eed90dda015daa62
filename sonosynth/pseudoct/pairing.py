"""Which ultrasound point goes with which CT point."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sonosynth.images.landmarks import Landmarks
from sonosynth.pseudoct.umeyama import fit_rms_mm, moved, spread_mm, umeyama

MOST_POINTS_BY_GEOMETRY = 40
_MODALITY_WORDS = ("us", "ultrasound", "ct")
_BASES = 4
_TRIANGLES_PER_BASE = 60
_REFINED = 24
_CLEAR_LEAD = 1.5
_SUBSET_SCALE_WITHIN = 1.5

Pairs = list[tuple[int, int]]


def shared_names(us: Landmarks, ct: Landmarks) -> Pairs:
    """The points whose name occurs once in each list."""
    us_keys, ct_keys = ([_key(name) for name in each.names] for each in (us, ct))
    return [
        (index, ct_keys.index(key))
        for index, key in enumerate(us_keys)
        if key and us_keys.count(key) == ct_keys.count(key) == 1
    ]


def _key(name: str) -> str:
    """`US upper pole` is `Upper_Pole (CT)`. `US-4` is not `CT-4`: Slicer's numbers skip a deleted point."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold())
    telling = [word for word in words if word not in _MODALITY_WORDS]
    return " ".join(words if all(word.isdigit() for word in telling) else telling)


@dataclass(frozen=True)
class Match:
    """`ambiguous` means that another pairing fits nearly as well, as with a symmetric pattern."""

    pairs: Pairs
    rms_mm: float
    ambiguous: bool


def match_by_geometry(source: np.ndarray, target: np.ndarray, rigid: bool) -> Match | None:
    """Pair every point of the smaller set with one of the larger, by their shapes alone. None if no shape is alike.

    A few large triangles of the smaller set are laid on the most similar triangles of the larger. The best of those
    fits are finished by an optimal assignment.
    """
    swapped = len(source) > len(target)
    few, many = (target, source) if swapped else (source, target)
    fits = _triangle_fits(few, many, rigid)
    gaps = cdist(moved(fits, few).reshape(-1, 3), many, "sqeuclidean").reshape(len(fits), len(few), len(many))
    # Over the squared scale, or shrinking everything onto one point would look best.
    costs = gaps.min(axis=2).sum(axis=1) / np.square(fits[:, :3, 0]).sum(axis=1)
    found: dict[tuple[tuple[int, int], ...], float] = {}
    for gap in gaps[np.argsort(costs)[:_REFINED]]:
        chosen = linear_sum_assignment(gap)[1]
        again = linear_sum_assignment(cdist(moved(umeyama(few, many[chosen], rigid), few), many, "sqeuclidean"))[1]
        for order in (chosen, again):
            pairs = tuple(sorted((j, i) if swapped else (i, j) for i, j in enumerate(order.tolist())))
            if pairs not in found:
                rows, columns = np.transpose(pairs)
                found[pairs] = fit_rms_mm(source[rows], target[columns], rigid)
    if not found:
        return None
    best, *others = sorted(found, key=found.__getitem__)
    is_close = bool(others) and found[others[0]] < _CLEAR_LEAD * found[best] + 0.01 * spread_mm(target)
    return Match(list(best), found[best], is_close)


def _triangle_fits(few: np.ndarray, many: np.ndarray, rigid: bool) -> np.ndarray:
    triangles = np.array(list(permutations(range(len(many)), 3)))
    sides = _sides(many[triangles])
    bases = few[np.array(list(combinations(range(len(few)), 3)))]
    areas = np.linalg.norm(np.cross(bases[:, 1] - bases[:, 0], bases[:, 2] - bases[:, 0]), axis=1)
    # Equal sets give the scale. A subset needs it near 1, or any small cluster could be blown up to fit.
    is_whole = len(few) == len(many)
    expected = spread_mm(many) / spread_mm(few) if is_whole and not rigid else 1.0
    fits = []
    for base in bases[np.argsort(-areas)[:_BASES]]:
        ratios = np.log(np.maximum(sides, 1e-12) / np.maximum(_sides(base) * expected, 1e-12))
        alike = np.argsort(ratios.var(axis=1) + 0.25 * np.square(ratios.mean(axis=1)))[:_TRIANGLES_PER_BASE]
        alike = alike[is_whole | (np.abs(ratios[alike].mean(axis=1)) < np.log(_SUBSET_SCALE_WITHIN))]
        fits.append(umeyama(base, many[triangles[alike]], rigid))
    return np.concatenate(fits)


def _sides(triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(triangles - np.roll(triangles, 1, axis=-2), axis=-1)
