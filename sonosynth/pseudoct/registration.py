"""Registering an ultrasound to a CT by landmarks, and judging the fit."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from sonosynth.errors import InputError
from sonosynth.images.landmarks import Landmarks
from sonosynth.pseudoct.outliers import COLLINEAR_BELOW, find_outliers, leave_one_out
from sonosynth.pseudoct.pairing import MOST_POINTS_BY_GEOMETRY, Pairs, match_by_geometry, shared_names
from sonosynth.pseudoct.umeyama import breadth, distances_mm, fit_rms_mm, rms, scale_of, spread_mm, umeyama

PAIRINGS = ("auto", "name", "order", "geometry")
REGISTRATION_FORMAT = "sonosynth-registration-1"
_SCALE_WITHIN = 1.1
_NARROW_BELOW = 0.1
# Shares of the points' spread, so that they hold for a gallbladder as for a trunk.
_SAME_PLACE = 0.001
_GOOD_FIT = 0.05
_POOR_FIT = 0.25


@dataclass(frozen=True)
class PairFit:
    """Distances are in the CT. `leave_one_out_mm` is the pair's error under the fit to the other pairs."""

    name: str
    us_index: int
    ct_index: int
    residual_mm: float
    leave_one_out_mm: float | None
    excluded: bool
    outlier: bool


@dataclass(frozen=True, eq=False)
class Registration:
    """`us_to_ct` maps RAS to RAS. Excluded pairs are listed, but count in neither RMS.

    `suggested_order` is set if the points look shuffled: ultrasound point i then seems to go with CT point
    `suggested_order[i]`, and `pairing="geometry"` accepts that.
    """

    us_to_ct: np.ndarray
    scale: float
    rms_mm: float
    leave_one_out_rms_mm: float | None
    pairs: tuple[PairFit, ...]
    paired_by: str
    warnings: tuple[str, ...]
    suggested_order: tuple[int, ...] | None

    @property
    def residuals_mm(self) -> list[float]:
        return [pair.residual_mm for pair in self.pairs]

    def as_json(self) -> dict[str, Any]:
        plain = {"us_to_ct": self.us_to_ct.tolist(), "residuals_mm": self.residuals_mm}
        return {"format": REGISTRATION_FORMAT, **asdict(self), **plain}


def register(
    us: Landmarks, ct: Landmarks, *, rigid: bool = False, pairing: str = "auto", exclude: Collection[str] = ()
) -> Registration:
    """Fit a similarity, or a rigid motion, from the ultrasound's points to the CT's.

    `pairing` "auto" goes by name if the names correspond, and otherwise by order. `exclude` holds pairs' names.
    """
    paired_by, pairs, warnings = _pair(us, ct, pairing, rigid)
    pairs = [(i, j) for i, j in pairs if us.placed[i] and ct.placed[j]]
    _require_enough(len(pairs), us, ct)
    rows, columns = np.transpose(pairs)
    by_ct = not any(us.names)
    names = [ct.name_of(j) if by_ct and ct.name_of(j) != str(j + 1) else us.name_of(i) for i, j in pairs]
    used = np.array([name not in exclude for name in names])
    _require_enough(int(used.sum()), us, ct)
    for landmarks, indices in ((us, rows), (ct, columns)):
        _require_spread(landmarks, indices[used])
        if unpaired := sorted(set(np.flatnonzero(landmarks.placed).tolist()) - set(indices.tolist())):
            left_out = _listed([landmarks.name_of(index) for index in unpaired])
            warnings.append(f"No partner for {left_out} in {landmarks.source}: left out.")

    source, target = us.points_ras[rows[used]], ct.points_ras[columns[used]]
    us_to_ct = umeyama(source, target, rigid)
    if not scale_of(us_to_ct) > 1e-9 * spread_mm(target) / spread_mm(source):
        raise InputError(f"The points in {us.source} and {ct.source} have nothing in common: check their pairing.")
    residuals_mm = distances_mm(us_to_ct, us.points_ras[rows], ct.points_ras[columns])
    left_out_mm = residuals_mm.copy()
    left_out_mm[used] = leave_one_out(source, target, rigid)[0]
    outliers = np.flatnonzero(used)[find_outliers(source, target, rigid)].tolist()
    rms_mm = rms(residuals_mm[used])

    suggested_order = None
    is_doubtful = bool(outliers) or rms_mm > _GOOD_FIT * spread_mm(target)
    mirrored_mm = fit_rms_mm(source * (-1, 1, 1), target, rigid)
    is_mirrored = is_doubtful and mirrored_mm < rms_mm / 3
    # A kidney is nearly symmetric, so swapping two points can also undo most of a mirror image.
    to_beat_mm = min(rms_mm / 2, mirrored_mm if is_mirrored else np.inf)
    if is_doubtful and paired_by != "geometry" and (better := _better_pairs(us, ct, pairs, rigid, to_beat_mm)):
        suggested_order = tuple(dict(better).get(index, -1) for index in range(len(us)))
        moves = _listed([f"{us.name_of(i)} with {ct.name_of(j)}" for i, j in better if (i, j) not in pairs])
        warnings.append(f"The points look shuffled. Pair them by geometry, which puts {moves}.")
        outliers = []
    else:
        if is_mirrored:
            warnings.append("The points fit much better mirrored, which is never done: look for one flipped axis.")
            # One point on the wrong side of a flat set looks the same, and is the likelier mistake.
            outliers = outliers if len(outliers) == 1 else []
        warnings += [
            f"{names[index]} looks like an outlier ({left_out_mm[index]:.1f} mm from where the other pairs put it): "
            "place it again, or exclude it."
            for index in outliers
        ]
        warnings += _doubts(source, target, rigid, rms_mm, explained=bool(outliers) or is_mirrored)
    fits = tuple(
        PairFit(names[n], i, j, float(residuals_mm[n]), _known(left_out_mm[n]), not used[n], n in outliers)
        for n, (i, j) in enumerate(pairs)
    )
    scale = 1.0 if rigid else scale_of(us_to_ct)
    left_out_rms_mm = _known(rms(left_out_mm[used]))
    return Registration(us_to_ct, scale, rms_mm, left_out_rms_mm, fits, paired_by, tuple(warnings), suggested_order)


def _pair(us: Landmarks, ct: Landmarks, pairing: str, rigid: bool) -> tuple[str, Pairs, list[str]]:
    if pairing not in PAIRINGS:
        raise InputError(f"Points cannot be paired by {pairing!r}: choose {', '.join(PAIRINGS)}.")
    _require_enough(int(min(us.placed.sum(), ct.placed.sum())), us, ct)
    if pairing == "geometry":
        return pairing, *_by_geometry(us, ct, rigid)
    named = shared_names(us, ct)
    if pairing == "name" or (pairing == "auto" and len(named) >= 3 and 2 * len(named) > min(len(us), len(ct))):
        return "name", named, []
    if len(us) != len(ct):
        raise InputError(
            f"There are {len(us)} points in {us.source} and {len(ct)} in {ct.source}, which cannot be paired by "
            "order: give partners the same name, make the lists equally long, or pair them by geometry."
        )
    crossed = _listed([us.name_of(i) for i, j in named if i != j and pairing == "auto"])
    warnings = [f"Too few names agree, so the points are paired by order, against the names {crossed}."]
    return "order", [(index, index) for index in range(len(us))], warnings if crossed else []


def _by_geometry(us: Landmarks, ct: Landmarks, rigid: bool) -> tuple[Pairs, list[str]]:
    rows, columns = np.flatnonzero(us.placed), np.flatnonzero(ct.placed)
    if max(len(rows), len(columns)) > MOST_POINTS_BY_GEOMETRY:
        raise InputError(f"Pairing by geometry takes {MOST_POINTS_BY_GEOMETRY} points at most: pair these by name.")
    _require_spread(us, rows)
    _require_spread(ct, columns)
    match = match_by_geometry(us.points_ras[rows], ct.points_ras[columns], rigid)
    if match is None:
        raise InputError(f"The points in {us.source} and {ct.source} differ in shape or size: pair them by name.")
    warning = "Another pairing of these points fits nearly as well: check the overlay, or give partners the same name."
    return [(int(rows[i]), int(columns[j])) for i, j in match.pairs], [warning] if match.ambiguous else []


def _better_pairs(us: Landmarks, ct: Landmarks, pairs: Pairs, rigid: bool, to_beat_mm: float) -> Pairs | None:
    """What pairing by geometry would give, if that is clearly right and this is not."""
    try:
        better, doubts = _by_geometry(us, ct, rigid)
    except InputError:
        return None
    rows, columns = np.transpose(better)
    then_mm = fit_rms_mm(us.points_ras[rows], ct.points_ras[columns], rigid)
    # Few points can be reordered to fit by luck, so they have to fit more closely.
    enough = min(_GOOD_FIT * (len(better) - 2), _POOR_FIT) * spread_mm(ct.points_ras[ct.placed])
    return better if not doubts and not set(pairs) <= set(better) and then_mm < min(to_beat_mm, enough) else None


def _doubts(source: np.ndarray, target: np.ndarray, rigid: bool, rms_mm: float, explained: bool) -> Iterator[str]:
    # From the spreads: the fitted scale also shrinks when the fit is merely poor, and a rigid fit has none.
    size = spread_mm(target) / spread_mm(source)
    fitted = scale_of(umeyama(source, target))
    if not explained and max(min(size, fitted), 1 / max(size, fitted)) > _SCALE_WITHIN:
        explained = rigid
        yield (
            f"The CT's points are {fitted:.3g} times as far apart as the ultrasound's. A scale this far from 1 "
            "usually means wrong voxel spacing, most often the ultrasound's."
        )
    if not explained and rms_mm > _POOR_FIT * spread_mm(target):
        yield f"The fit is poor ({rms_mm:.1f} mm RMS): check that partners mark the same place."
    if min(breadth(source), breadth(target)) < _NARROW_BELOW:
        yield "The points lie nearly on a line, so the turn about it is uncertain: add a point away from that line."


def _require_enough(count: int, us: Landmarks, ct: Landmarks) -> None:
    if count < 3:
        raise InputError(
            f"A fit needs 3 pairs of points, and {us.source} and {ct.source} give {count}: add points, exclude "
            "fewer, or check their names."
        )


def _require_spread(landmarks: Landmarks, indices: np.ndarray) -> None:
    points = landmarks.points_ras[indices]
    gaps_mm = pdist(points)
    if gaps_mm.min() <= _SAME_PLACE * spread_mm(points):
        first, second = (landmarks.name_of(indices[side[gaps_mm.argmin()]]) for side in np.triu_indices(len(points), 1))
        raise InputError(
            f"Points {first} and {second} in {landmarks.source} are in the same place: move or remove one."
        )
    if breadth(points) < COLLINEAR_BELOW:
        raise InputError(
            f"The points in {landmarks.source} lie on a line, which leaves the turn about it open: add a point away "
            "from that line."
        )


def _listed(words: Sequence[str], most: int = 8) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
