"""The views that a refiner is judged on, drawn by each engine before and after refinement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.lesion_settings import kind_of
from sonosynth.editing.lesions import add_lesion
from sonosynth.editing.measuring import measure_lesion
from sonosynth.errors import InputError
from sonosynth.evaluation.fidelity import TRIALS, lesion_regions
from sonosynth.evaluation.paired_views import REFERENCE, PairedView, aimed, draw_view
from sonosynth.evaluation.protocol import Poses, edited, healthy_poses, labels_of, tumor_poses
from sonosynth.scanning.probe_handling import move_probe
from sonosynth.scanning.simulator import Simulator
from sonosynth.scanning.views import random_views

REFINED = ", refined"
"""Ends the name of an engine's row after refinement."""
ONE_LOOK = f"{REFERENCE}, refined in one look"
"""The row with the default seed's look in every frame, as a user who never changes the seed sees them."""

HEALTHY, TUMOR = "healthy liver", "tumor of 20 to 70 mm"
SMALL_LESIONS = tuple(name for name, trial in TRIALS.items() if trial.is_small)
SWEEP_STEP_MM = 0.2

_VIEWS_PER_LESION = 5
_TRIES_PER_LESION = 4
_FRAMES_PER_SWEEP = 12
_VIEWS_PER_SWEEP = 24

Refine = Callable[[np.ndarray, int], np.ndarray]
"""From a polar image and its simulator's seed to the refined image."""


@dataclass(frozen=True, eq=False)
class RefinerViews:
    """`healthy` and `tumors` are the realism measure's frames. The others are for the checks."""

    healthy: list[PairedView]
    tumors: list[PairedView]
    livers: list[PairedView]
    lesions: list[PairedView]
    sweeps: list[list[PairedView]]

    @property
    def engines(self) -> list[str]:
        return [row for row in self.livers[0].images if not row.endswith(REFINED)]

    def refined(self, refine: Refine) -> RefinerViews:
        def with_rows(views: Iterable[PairedView]) -> list[PairedView]:
            return [replace(view, images=dict(rows(view))) for view in views]

        def rows(view: PairedView) -> Iterator[tuple[str, np.ndarray]]:
            for engine in self.engines:
                yield engine, view.images[engine]
                yield engine + REFINED, refine(view.images[engine], view.seed)

        def with_one_look(view: PairedView) -> PairedView:
            return replace(view, images=view.images | {ONE_LOOK: refine(view.images[REFERENCE], 0)})

        healthy, tumors = (list(map(with_one_look, with_rows(views))) for views in (self.healthy, self.tumors))
        livers, lesions = with_rows(self.livers), with_rows(self.lesions)
        return RefinerViews(healthy, tumors, livers, lesions, list(map(with_rows, self.sweeps)))


@dataclass(frozen=True)
class Scans:
    """`engines` maps each engine but the ray-caster to its weights, or to None for the shipped ones."""

    patients: Sequence[Anatomy]
    engines: Mapping[str, Path | None]
    seed: int = 0
    device: str | None = None

    def gather(self, count: int, healthy: int, tumors: int) -> RefinerViews:
        """`count` views for each check, and that many healthy and tumour frames for the realism measure."""
        return RefinerViews(
            self._views(HEALTHY, healthy_poses(self.patients, self.seed, healthy)),
            self._views(TUMOR, tumor_poses(self.patients, self.seed, tumors)),
            self._views(HEALTHY, self._liver_poses(count)),
            [view for name in SMALL_LESIONS for view in self.lesion_views(name, count)],
            self.sweeps(-(-count // _VIEWS_PER_SWEEP)),
        )

    def lesion_views(self, name: str, count: int) -> list[PairedView]:
        """Random views that cut one of `TRIALS`. Fewer than `count` if the patients lack the organ or a window."""
        trial = TRIALS[name]
        found: list[PairedView] = []
        for anatomy, seed in self._turns(-(-count // _VIEWS_PER_LESION) * _TRIES_PER_LESION):
            if len(found) >= count:
                break
            try:
                edit = add_lesion(labels_of(anatomy), trial.lesion, seed=seed)
            except InputError:
                continue
            if (size := measure_lesion(edit.segmentation, edit.lesion)) is None:
                continue
            with edited(anatomy, edit.segmentation):
                poses = []
                with suppress(InputError):
                    poses = random_views(anatomy, _VIEWS_PER_LESION, kind_of(trial.lesion), seed)
                drawn = self._views(name, [(anatomy, seed, poses)])
            views = [aimed(view, pose, size.centre_ras) for view, pose in zip(drawn, poses, strict=True)]
            found += [view for view in views if lesion_regions(view, trial) is not None]
        return found[:count]

    def sweeps(self, count: int) -> list[list[PairedView]]:
        """The probe slides over the liver, across its plane and along it in turn."""
        sweeps = []
        for number, (anatomy, seed, (start,)) in enumerate(self._liver_poses(count, views_per_seed=1)):
            axis = ("slide_z_mm", "slide_x_mm")[number // len(self.patients) % 2]
            slides_mm = SWEEP_STEP_MM * np.arange(_FRAMES_PER_SWEEP)
            poses = [move_probe(anatomy, start, keep_on_skin=False, **{axis: slide_mm}) for slide_mm in slides_mm]
            sweeps.append(self._views("slow sweep", [(anatomy, seed, poses)]))
        return sweeps

    def _liver_poses(self, count: int, views_per_seed: int = _VIEWS_PER_LESION) -> Iterator[Poses]:
        firsts = range(0, count, views_per_seed)
        for first, (anatomy, seed) in zip(firsts, self._turns(len(firsts)), strict=True):
            yield anatomy, seed, random_views(anatomy, min(views_per_seed, count - first), "liver", seed)

    def _turns(self, count: int) -> list[tuple[Anatomy, int]]:
        """The patients in turn, with a new seed each time, as a refiner's look may depend on it."""
        seeds = np.random.default_rng([self.seed, 1]).integers(2**31, size=count).tolist()
        return [(self.patients[number % len(self.patients)], seed) for number, seed in enumerate(seeds)]

    def _views(self, subject: str, scans: Iterable[Poses]) -> list[PairedView]:
        views = []
        for anatomy, seed, poses in scans:
            simulators = {REFERENCE: Simulator(anatomy, seed=seed)}
            for engine, weights in self.engines.items():
                simulators[engine] = Simulator(anatomy, engine, seed=seed, weights=weights, device=self.device)
            views += [draw_view(simulators, subject, pose) for pose in poses]
        return views
