"""The standard views, a view of any point, and random views."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.tissues import Tissue
from sonosynth.errors import InputError
from sonosynth.scanning.targets import ORGANS, Target, find_target, holds
from sonosynth.scanning.windows import Aims, Windows, try_aims, unit

_RIGHT, _HEAD = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
_FIRST_TRIES = 900
_TRIES_PER_RANDOM_VIEW = 60
_RANDOM_ATTEMPTS = 8
_CLEAR_ENOUGH = 0.25

Score = Callable[[Windows], np.ndarray]


@dataclass(frozen=True)
class _Search:
    """Each round keeps the best aims so far and tries changes to them."""

    change_sizes: tuple[float, ...]
    kept: int
    changes: int
    twist: float


_QUICK_SEARCH = _Search((1.0, 0.6), 2, 12, 1.0)


@dataclass(frozen=True)
class View:
    """`approach` points from the organ to where a sonographer would start. `twist` is the marker's freedom."""

    organ: str
    approach: tuple[float, float, float]
    transverse: bool = False
    along_organ: bool = False
    twist: float = 0.3


STANDARD_VIEWS = {
    "liver": View("liver", (0.5, 0.8, -0.3), transverse=True, twist=0.5),
    "right-kidney": View("right-kidney", (0.9, 0.4, 0), along_organ=True),
    "left-kidney": View("left-kidney", (-0.9, -0.3, 0), along_organ=True),
    "spleen": View("spleen", (-0.9, -0.4, 0), twist=0.8),
    "gallbladder": View("gallbladder", (0.4, 0.9, 0), twist=0.7),
    "pancreas": View("pancreas", (0, 1, 0), transverse=True),
    "aorta-long": View("aorta", (0, 1, 0), along_organ=True, twist=0.08),
    "aorta-transverse": View("aorta", (0, 1, 0), transverse=True, twist=0.0),
}


def available_views(anatomy: Anatomy) -> list[str]:
    return [name for name, view in STANDARD_VIEWS.items() if holds(anatomy, view.organ)]


def require_view(name: str) -> str:
    """The name as `STANDARD_VIEWS` spells it."""
    if _spelled(name) not in STANDARD_VIEWS:
        raise InputError(f"There is no view called {name!r}: choose from {', '.join(STANDARD_VIEWS)}.")
    return _spelled(name)


def require_organ(through: str) -> str:
    """The name as `ORGANS` spells it."""
    organ = _spelled(through).replace("tumour", "tumor")
    if organ not in ORGANS:
        raise InputError(f"Views cannot be aimed through {through!r}: choose from {', '.join(ORGANS)}.")
    return organ


def standard_view(anatomy: Anatomy, name: str) -> np.ndarray:
    view = STANDARD_VIEWS[require_view(name)]
    target = _require_target(anatomy, view.organ)
    marker = _RIGHT if view.transverse else target.long_axis if view.along_organ else _HEAD
    rng = np.random.default_rng(0)
    targets_ras = rng.choice(target.core_ras, _FIRST_TRIES)
    markers = marker + view.twist * rng.uniform(-1, 1, targets_ras.shape)
    aims = Aims(targets_ras, _around_the_trunk(_FIRST_TRIES, rng), markers)

    def score(windows: Windows) -> np.ndarray:
        marker_side, inwards = windows.poses[:, :3, 0], windows.poses[:, :3, 1]
        seen = windows.seen_mm2
        if view.transverse and view.organ == "aorta":  # a slanted cut is larger, and would overstate the diameter
            seen = np.abs(windows.poses[:, :3, 2] @ target.long_axis) ** 40 * (seen > 0)
        usual = np.exp(-3 * inwards @ unit(np.array(view.approach))) * np.maximum(marker_side @ marker, 0) ** (
            8 if view.along_organ else 1
        )
        marked = marker_side @ (_RIGHT if view.transverse else _HEAD) > 0.55
        return seen * windows.quality * (0.05 + windows.reach) * usual * marked

    return _best_pose(anatomy, aims, target.tissues, score, view.twist, f"the {view.organ.replace('-', ' ')}")


def view_of(anatomy: Anatomy, point_ras: np.ndarray) -> np.ndarray:
    """A pose whose central ray meets the point."""
    rng = np.random.default_rng(0)
    markers = _HEAD + 0.6 * rng.uniform(-1, 1, (_FIRST_TRIES, 3))
    aims = Aims(np.tile(point_ras, (_FIRST_TRIES, 1)), _around_the_trunk(_FIRST_TRIES, rng), markers)

    def score(windows: Windows) -> np.ndarray:
        distances_mm = np.linalg.norm(windows.poses[:, :3, 3] - point_ras, axis=1)
        from_the_front = np.exp(-0.7 * windows.poses[:, 1, 1])
        return windows.quality * windows.reach**2 * from_the_front * np.exp(-np.abs(distances_mm - 55) / 80)

    return _best_pose(anatomy, aims, (), score, 0.6, "that point")


def random_views(anatomy: Anatomy, count: int, through: str, seed: int) -> list[np.ndarray]:
    """Poses that a sonographer might stop at. A longer list starts with the shorter one."""
    organ = require_organ(through)
    target = _require_target(anatomy, organ)
    return [_random_view(anatomy, target, organ, np.random.default_rng([seed, number])) for number in range(count)]


def _random_view(anatomy: Anatomy, target: Target, organ: str, rng: np.random.Generator) -> np.ndarray:
    def score(windows: Windows) -> np.ndarray:
        from_the_front = np.exp(-windows.poses[:, 1, 1])
        return windows.quality * windows.reach * np.sqrt(windows.seen_mm2) * from_the_front

    best_clarity, best_pose = 0.0, None
    for _ in range(_RANDOM_ATTEMPTS):
        targets_ras = np.tile(rng.choice(target.inside_ras), (_TRIES_PER_RANDOM_VIEW, 1))
        aims = Aims(targets_ras, _around_the_trunk(len(targets_ras), rng), unit(rng.normal(size=targets_ras.shape)))
        windows = _improved(anatomy, aims, target.tissues, score, _QUICK_SEARCH, rng)
        chosen = score(windows).argmax()
        clarity = windows.quality[chosen] * windows.reach[chosen] * (windows.seen_mm2[chosen] > 0)
        if clarity > best_clarity:
            best_clarity, best_pose = clarity, windows.poses[chosen].copy()
        if best_clarity > _CLEAR_ENOUGH:
            break
    if best_pose is None:
        raise _no_window(f"the {organ.replace('-', ' ')}")
    if best_pose[:3, 0] @ (_RIGHT + _HEAD) < 0:
        best_pose[:3, [0, 2]] *= -1
    return best_pose


def _best_pose(
    anatomy: Anatomy, aims: Aims, wanted: tuple[Tissue, ...], score: Score, twist: float, what: str
) -> np.ndarray:
    windows = _improved(anatomy, aims, wanted, score, _Search((1.0, 0.6, 0.3), 8, 20, twist), np.random.default_rng(1))
    scores = score(windows)
    if not scores.max() > 0:
        raise _no_window(what)
    return windows.poses[scores.argmax()].copy()


def _improved(
    anatomy: Anatomy, aims: Aims, wanted: tuple[Tissue, ...], score: Score, search: _Search, rng: np.random.Generator
) -> Windows:
    windows = try_aims(anatomy, aims, wanted)
    for size in search.change_sizes:
        best = aims.pick(np.argsort(score(windows))[-search.kept :].repeat(search.changes))
        tilts, twists = changes = size * rng.normal(size=(2, *best.outwards.shape))
        changes[:, :: search.changes] = 0
        aims = Aims(best.targets_ras, unit(best.outwards) + 0.12 * tilts, best.markers + 0.4 * search.twist * twists)
        windows = try_aims(anatomy, aims, wanted)
    return windows


def _around_the_trunk(count: int, rng: np.random.Generator) -> np.ndarray:
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angles), np.sin(angles), rng.normal(-0.1, 0.35, count)])


def _require_target(anatomy: Anatomy, organ: str) -> Target:
    target = find_target(anatomy, organ)
    if target is None:
        others = available_views(anatomy)
        remedy = f", or choose the view {' or '.join(others)}" if others else ", or give a pose"
        raise InputError(f"No {organ.replace('-', ' ')} is labelled in this case: add a segment for it{remedy}.")
    return target


def _no_window(what: str) -> InputError:
    return InputError(f"There is no skin from which {what} can be seen: give a case that includes it, or a pose.")


def _spelled(name: str) -> str:
    return "-".join(name.casefold().replace("_", " ").replace("-", " ").split())
