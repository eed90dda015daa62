"""Whether refinement leaves the diagnosis alone. Each frame is compared with itself before refinement."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sonosynth.anatomy.tissues import TUMORS, Tissue, membership
from sonosynth.evaluation.blobs import BlobDetector
from sonosynth.evaluation.boundaries import Boundaries
from sonosynth.evaluation.fidelity import BLACK_GREY, FAINT_GREY, TRIALS, lesion_regions, middle_of
from sonosynth.evaluation.paired_views import PROBE, PairedView
from sonosynth.evaluation.patterns import checkerboard_grey, fixed_pattern_grey
from sonosynth.evaluation.refiner_views import REFINED, SMALL_LESIONS, RefinerViews
from sonosynth.evaluation.shadows import find_shadows

KEPT_CNR, KEPT_VIEWS = 0.8, 0.95
BRIGHTER_GREY = 5.0
SHIFT_MM = 1.0
FOUND_TUMORS = 0.9
CHECKERBOARD_GREY, FIXED_PATTERN_GREY = 0.5, 1.0

_FLUIDS = membership(Tissue.GALLBLADDER, Tissue.CYST, Tissue.FLUID)
_TUMORS = membership(*TUMORS)
_SHADOW_STARTS_MM, _SHADOW_LENGTH_MM = 12.0, 30.0
_ROUNDING_VARIANCE = 1 / 12

Regions = tuple[np.ndarray, np.ndarray] | None


@dataclass(frozen=True)
class Outcome:
    """`figures` are by name, and the rule speaks of them. `worst` numbers the view that did worst, from 0."""

    views: int
    figures: dict[str, float]
    met: bool
    worst: int | None = None


@dataclass(frozen=True)
class RefinerCheck:
    """An engine with nothing to measure on has no outcome. `subject` names the views that `worst` counts in."""

    name: str
    rule: str
    outcomes: dict[str, Outcome]
    subject: str | None = None


def refiner_checks(views: RefinerViews) -> list[RefinerCheck]:
    engines, healthy = views.engines, views.livers
    return [
        *cnr_checks(views.lesions, engines),
        fluid_check([*views.lesions, *healthy], engines),
        boundary_check([*healthy, *views.lesions[:: len(SMALL_LESIONS)]], engines),
        blob_check(healthy, [view for view in views.lesions if TRIALS[view.subject].tissue in TUMORS], engines),
        sweep_check(views.sweeps, engines),
        checkerboard_check(healthy, engines),
        fixed_pattern_check(healthy, engines),
    ]


def cnr(polar: np.ndarray, inside: np.ndarray, around: np.ndarray) -> float:
    """The signed contrast-to-noise ratio."""
    first, second = polar[inside], polar[around]
    return float((first.mean() - second.mean()) / np.sqrt(first.var() + second.var() + _ROUNDING_VARIANCE))


def cnr_checks(lesions: Sequence[PairedView], engines: Sequence[str]) -> Iterator[RefinerCheck]:
    for name in SMALL_LESIONS:
        views = [view for view in lesions if view.subject == name]
        yield cnr_check(name, views, partial(lesion_regions, trial=TRIALS[name]), engines, name)
    stones = [view for view in lesions if TRIALS[view.subject].tissue is Tissue.STONE]
    yield cnr_check("6 mm stone's shadow", stones, stone_shadow, engines)


def cnr_check(
    name: str,
    views: Sequence[PairedView],
    regions_of: Callable[[PairedView], Regions],
    engines: Sequence[str],
    subject: str | None = None,
) -> RefinerCheck:
    """A view in which the engine itself shows no contrast has none to keep, and is counted as faint."""
    measurable = [(number, view, found) for number, view in enumerate(views) if (found := regions_of(view))]
    outcomes = {}
    for engine in engines:
        kept = {}
        for number, view, (inside, around) in measurable:
            before, after = _pair(view, engine)
            if abs(before[inside].mean() - before[around].mean()) >= FAINT_GREY:
                kept[number] = cnr(after, inside, around) / cnr(before, inside, around)
        if kept:
            ratios = np.array(list(kept.values()))
            share = float(np.mean(ratios >= KEPT_CNR))
            figures = {"share": share, "median kept": float(np.median(ratios)), "least": float(ratios.min())}
            figures["faint views"] = len(measurable) - len(kept)
            outcomes[engine] = Outcome(len(kept), figures, share >= KEPT_VIEWS, min(kept, key=kept.__getitem__))
    return RefinerCheck(name, f"{KEPT_CNR:.0%} of the CNR kept in a share of {KEPT_VIEWS}", outcomes, subject)


def stone_shadow(view: PairedView) -> Regions:
    """The first 30 mm of the shadow that starts at the stone, and the rays beside it."""
    if (stone := lesion_regions(view, TRIALS[view.subject])) is None:
        return None
    rows, columns = np.nonzero(stone[0])
    for shadow in find_shadows(view.tissues, PROBE.step_mm):
        first_row = shadow.behind.any(axis=1).argmax()
        if shadow.behind[:, columns].any() and 0 <= (first_row - rows.min()) * PROBE.step_mm <= _SHADOW_STARTS_MM:
            near = (np.arange(PROBE.samples)[:, None] - first_row) * PROBE.step_mm < _SHADOW_LENGTH_MM
            return shadow.behind & near, shadow.beside & near
    return None


def fluid_check(views: Sequence[PairedView], engines: Sequence[str]) -> RefinerCheck:
    middles = [(view, middle) for view in views if (middle := middle_of(_FLUIDS[view.tissues])) is not None]
    outcomes = {}
    for engine in engines if middles else ():
        before, after = np.transpose([[polar[at].mean() for polar in _pair(view, engine)] for view, at in middles])
        share = float(np.mean(after - before <= BRIGHTER_GREY))
        figures = {"grey before": float(before.mean()), "after": float(after.mean()), "share": share}
        outcomes[engine] = Outcome(len(middles), figures, figures["after"] <= BLACK_GREY and share >= KEPT_VIEWS)
    rule = f"grey at most {BLACK_GREY:g}, and at most {BRIGHTER_GREY:g} brighter in a share of {KEPT_VIEWS}"
    return RefinerCheck("fluid", rule, outcomes)


def boundary_check(views: Sequence[PairedView], engines: Sequence[str]) -> RefinerCheck:
    by_view: dict[str, list[list[float]]] = {}
    for view in views:
        boundaries = Boundaries(view.tissues)
        for engine in engines:
            if shifts_mm := boundaries.shifts_mm(*_pair(view, engine)):
                by_view.setdefault(engine, []).append(shifts_mm)
    outcomes = {}
    for engine, found in by_view.items():
        all_mm = np.concatenate(found)
        high_mm = float(np.percentile(all_mm, 99))
        figures = {"mean mm": float(all_mm.mean()), "99th percentile": high_mm, "most": float(all_mm.max())}
        outcomes[engine] = Outcome(len(found), figures, high_mm < SHIFT_MM)
    return RefinerCheck("organ boundaries", f"99% of their stretches move under {SHIFT_MM:g} mm", outcomes)


def blob_check(healthy: Sequence[PairedView], tumors: Sequence[PairedView], engines: Sequence[str]) -> RefinerCheck:
    rows = [engine + ending for engine in engines for ending in ("", REFINED)]
    spots, hits = dict.fromkeys(rows, 0), dict.fromkeys(rows, 0)
    for view in healthy:
        detector = BlobDetector(view.tissues)
        for row in rows:
            spots[row] += len(detector.find(view.images[row]))
    for view in tumors:
        detector = BlobDetector(view.tissues)
        for row in rows:
            hits[row] += any(_TUMORS[view.tissues[spot]] for spot in detector.find(view.images[row]))
    outcomes = {}
    for engine in engines if tumors else ():
        found_before, found_after = hits[engine] / len(tumors), hits[engine + REFINED] / len(tumors)
        figures = {"spots before": spots[engine], "after": spots[engine + REFINED]}
        met = spots[engine + REFINED] <= spots[engine] and found_after >= FOUND_TUMORS * found_before > 0
        found = {"tumors found before": found_before, "found after": found_after}
        outcomes[engine] = Outcome(len(healthy), {**figures, **found}, met)
    rule = f"no more spots in healthy livers, and {FOUND_TUMORS:.0%} as many 10 mm tumors found"
    return RefinerCheck("blob detector", rule, outcomes)


def sweep_check(sweeps: Sequence[Sequence[PairedView]], engines: Sequence[str]) -> RefinerCheck:
    """A step is the mean change of grey between two frames, over their deviation: more contrast is not flicker."""
    outcomes = {}
    for engine in engines if sweeps else ():
        greys, steps = [], []
        for sweep in sweeps:
            frames = np.array([_pair(view, engine) for view in sweep], np.float32)
            greys.append(np.abs(np.diff(frames, axis=0)).mean(axis=(2, 3)))
            steps.append(greys[-1] / np.maximum(frames.std(axis=(2, 3)).mean(axis=0), 1))
        mean, largest = np.concatenate(steps).mean(axis=0), np.concatenate(steps).max(axis=0)
        figures = {"mean step": float(mean[1] / mean[0]), "largest step": float(largest[1] / largest[0])}
        met = max(figures.values()) <= 1
        figures |= zip(("greys before", "after"), np.concatenate(greys).mean(axis=0).tolist(), strict=True)
        outcomes[engine] = Outcome(sum(map(len, sweeps)), figures, met)
    return RefinerCheck("slow sweep", "steps at most 1 times those before", outcomes)


def checkerboard_check(views: Sequence[PairedView], engines: Sequence[str]) -> RefinerCheck:
    outcomes = {}
    for engine in engines:
        before, after = map(checkerboard_grey, zip(*(_pair(view, engine) for view in views), strict=True))
        outcomes[engine] = Outcome(len(views), {"grey before": before, "after": after}, after <= CHECKERBOARD_GREY)
    return RefinerCheck("checkerboard", f"RMS grey at most {CHECKERBOARD_GREY:g}", outcomes)


def fixed_pattern_check(views: Sequence[PairedView], engines: Sequence[str]) -> RefinerCheck:
    """On what refinement adds, as the views themselves share some of the body's wall."""
    outcomes = {}
    for engine in engines:
        pairs = (_pair(view, engine) for view in views)
        added = fixed_pattern_grey([after.astype(np.int16) - before for before, after in pairs])
        outcomes[engine] = Outcome(len(views), {"grey added": added}, added <= FIXED_PATTERN_GREY)
    return RefinerCheck("seams and fixed texture", f"RMS grey at most {FIXED_PATTERN_GREY:g}", outcomes)


def _pair(view: PairedView, engine: str) -> tuple[np.ndarray, np.ndarray]:
    return view.images[engine], view.images[engine + REFINED]
