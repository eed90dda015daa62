"""Whether an engine draws what a learner must see: shadows, small lesions, each appearance, and black bile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.editing.lesion_settings import Aneurysm, Cyst, LesionSettings, Polyp, Stone, Tumor
from sonosynth.evaluation.paired_views import PROBE, REFERENCE, Examination, PairedView
from sonosynth.evaluation.shadows import DARK_ENOUGH, find_shadows

T = Tissue

SHADOWED_VIEWS = 0.95
KEPT_CONTRAST = 0.7
BLACK_GREY = 25.0  # the darkest tenth of the scale
FAINT_GREY = 8.0  # a smaller contrast has no sign to keep

_CLEAR_SHADOW = 0.4  # nearer to a half, other speckle alone can tip the ratio over
_RING_MM = (1.5, 6.0)
_FEWEST_PIXELS = 6
_BILE_MARGIN_MM = 5.0  # nearer to the wall, the beam's width smears it into the bile


@dataclass(frozen=True)
class Trial:
    """A lesion to insert. Its part `within_mm` of its edge is measured against a ring of the tissues around it."""

    lesion: LesionSettings
    tissue: Tissue
    against: tuple[Tissue, ...] = (T.LIVER,)
    within_mm: tuple[float, float] = (1.5, np.inf)

    @property
    def is_small(self) -> bool:
        return self.lesion.diameter_mm <= 10


_WHOLE = (0.0, np.inf)

TRIALS = {
    "10 mm hypoechoic tumor": Trial(Tumor(10, "hypoechoic"), T.TUMOR_HYPOECHOIC),
    "10 mm hyperechoic tumor": Trial(Tumor(10, "hyperechoic"), T.TUMOR_HYPERECHOIC),
    "6 mm kidney stone": Trial(Stone(6, "kidney"), T.STONE, (T.KIDNEY, T.RENAL_PYRAMID, T.RENAL_SINUS), _WHOLE),
    "6 mm gallstone": Trial(Stone(6, "gallbladder"), T.STONE, (T.GALLBLADDER,), _WHOLE),
    "6 mm polyp": Trial(Polyp(6), T.POLYP, (T.GALLBLADDER,), _WHOLE),
    "30 mm hypoechoic tumor": Trial(Tumor(30, "hypoechoic"), T.TUMOR_HYPOECHOIC),
    "30 mm isoechoic tumor": Trial(Tumor(30, "isoechoic"), T.TUMOR_ISOECHOIC),
    "30 mm hyperechoic tumor": Trial(Tumor(30, "hyperechoic"), T.TUMOR_HYPERECHOIC),
    "30 mm tumor's halo": Trial(Tumor(30, "halo"), T.TUMOR_WITH_HALO, within_mm=(1.0, 3.0)),
    "15 mm cyst": Trial(Cyst(15, "liver"), T.CYST),
    "aneurysm against its thrombus": Trial(Aneurysm(50, thrombus=0.6), T.ANEURYSM, (T.THROMBUS,)),
}


@dataclass(frozen=True)
class Check:
    """`values` and `met` are by row. With no views to measure on, both are empty."""

    name: str
    rule: str
    views: int
    values: dict[str, float]
    met: dict[str, bool]


def trial_views(patient: Examination, lesions_per_trial: int) -> Iterator[PairedView]:
    for name, trial in TRIALS.items():
        # An aneurysm has one place, so more would give the same view again.
        count = min(lesions_per_trial, 1) if isinstance(trial.lesion, Aneurysm) else lesions_per_trial
        yield from patient.lesion_views(name, trial.lesion, count)


def fidelity_checks(paired: Sequence[PairedView]) -> list[Check]:
    """Shadows and bile are measured in every view, and each lesion in the views of its trial."""
    lesions = [lesion_check(name, [view for view in paired if view.subject == name]) for name in TRIALS]
    clear = shadow_check(paired, "clear shadow", _CLEAR_SHADOW)
    return [shadow_check(paired), clear, gallbladder_check(paired), *lesions]


def shadow_check(paired: Sequence[PairedView], name: str = "shadow", reference_under: float = DARK_ENOUGH) -> Check:
    """Each view counts once, by the widest of the shadows whose ray-cast ratio is under `reference_under`."""
    measured = []
    for view in paired:
        shadows = find_shadows(view.tissues, PROBE.step_mm)
        drawn = [shadow for shadow in shadows if shadow.ratio(view.images[REFERENCE]) < reference_under]
        if drawn:
            measured.append({row: float(drawn[0].ratio(polar) < DARK_ENOUGH) for row, polar in view.images.items()})
    shares = _means(measured)
    met = {row: share >= SHADOWED_VIEWS for row, share in shares.items()}
    return Check(name, f"share of views; at least {SHADOWED_VIEWS}", len(measured), shares, met)


def gallbladder_check(paired: Sequence[PairedView]) -> Check:
    measured = []
    for view in paired:
        if (middle := middle_of(view.tissues == T.GALLBLADDER)) is not None:
            measured.append({row: float(polar[middle].mean()) for row, polar in view.images.items()})
    greys = _means(measured)
    met = {row: grey <= BLACK_GREY for row, grey in greys.items()}
    return Check("gallbladder", f"grey; at most {BLACK_GREY:g}", len(measured), greys, met)


def lesion_check(name: str, paired: Sequence[PairedView]) -> Check:
    """The mean contrast in grey levels. Its sign must hold in each view where the ray-caster's is clear."""
    trial = TRIALS[name]
    measured = [contrasts for view in paired if (contrasts := lesion_contrasts(view, trial))]
    means = _means(measured)
    if trial.tissue is T.TUMOR_ISOECHOIC:
        met = {row: abs(mean - means[REFERENCE]) < FAINT_GREY for row, mean in means.items()}
        return Check(name, f"contrast; within {FAINT_GREY:g} of the ray-caster's", len(measured), means, met)
    clear = [contrasts for contrasts in measured if abs(contrasts[REFERENCE]) >= FAINT_GREY]
    least = KEPT_CONTRAST * trial.is_small
    met = {
        row: mean * means[REFERENCE] > least * means[REFERENCE] ** 2
        and all(contrasts[row] * contrasts[REFERENCE] > 0 for contrasts in clear)
        for row, mean in means.items()
    }
    rule = f"contrast; same sign, and {KEPT_CONTRAST:.0%} kept" if trial.is_small else "contrast; same sign"
    return Check(name, rule, len(measured), means, met)


def middle_of(fluid: np.ndarray) -> np.ndarray | None:
    """The part that no wall is smeared into. None if there is too little."""
    if not fluid.any():
        return None
    middle = _distances_mm(fluid)[0] > _BILE_MARGIN_MM
    return middle if middle.sum() >= _FEWEST_PIXELS else None


def lesion_contrasts(view: PairedView, trial: Trial) -> dict[str, float]:
    """By row, the lesion's mean grey less its ring's. Empty if the view shows too little of either."""
    if (regions := lesion_regions(view, trial)) is None:
        return {}
    inside, ring = regions
    return {row: float(polar[inside].mean() - polar[ring].mean()) for row, polar in view.images.items()}


def lesion_regions(view: PairedView, trial: Trial) -> tuple[np.ndarray, np.ndarray] | None:
    """Masks of the lesion and of its ring. None if the view shows too little of either."""
    assert view.from_lesion_mm is not None, "the view was not aimed at a lesion"
    # The patient may have lesions of its own: take the one nearest to where the probe was aimed.
    parts, count = ndimage.label(view.tissues == trial.tissue)
    if not count:
        return None
    lesion = parts == parts.flat[np.where(parts > 0, view.from_lesion_mm, np.inf).argmin()]
    inside_mm, outside_mm = _distances_mm(lesion)
    inside = (inside_mm > trial.within_mm[0]) & (inside_mm < trial.within_mm[1])
    if trial.tissue is T.STONE:  # its far half is already shadow
        inside[int(np.nonzero(lesion)[0].mean()) + 1 :] = False
    ring = (outside_mm > _RING_MM[0]) & (outside_mm < _RING_MM[1]) & membership(*trial.against)[view.tissues]
    return (inside, ring) if min(inside.sum(), ring.sum()) >= _FEWEST_PIXELS else None


def _distances_mm(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """To the mask's edge, from inside and from outside, with rays as far apart as they are at its centre."""
    depth_mm = PROBE.depths_mm[np.nonzero(mask)[0]].mean()
    pixel_mm = PROBE.step_mm, float(PROBE.span_mm(depth_mm)) / PROBE.rays
    return ndimage.distance_transform_edt(mask, pixel_mm), ndimage.distance_transform_edt(~mask, pixel_mm)


def _means(measured: Sequence[dict[str, float]]) -> dict[str, float]:
    return {row: float(np.mean([values[row] for values in measured])) for row in (measured[0] if measured else ())}
