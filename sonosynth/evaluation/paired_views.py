"""The views that engines are judged on, each drawn by the ray-caster and by every engine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.editing.lesion_settings import LesionSettings
from sonosynth.editing.lesions import add_lesion
from sonosynth.editing.measuring import measure_lesion
from sonosynth.errors import InputError
from sonosynth.evaluation.protocol import edited, with_random_tumor
from sonosynth.images.segmentation import Segmentation
from sonosynth.probe.geometry import PROBES, centres
from sonosynth.scanning import views
from sonosynth.scanning.simulator import Simulator
from sonosynth.scanning.targets import holds

PROBE = PROBES["convex"]
REFERENCE, FLAT_GREY = "raycast", "flat grey"
OTHER_SEED = ", other seed"
"""Ends the name of a row that was drawn with other speckle than the reference."""

_ORGANS = ("liver", "right-kidney", "gallbladder", "spleen", "aorta", "left-kidney", "pancreas")
_VIEWS_PER_TUMOR = 4


@dataclass(frozen=True, eq=False)
class PairedView:
    """`images` holds each row's polar image. `from_lesion_mm` is each pixel's distance from a lesion's centre."""

    subject: str
    tissues: np.ndarray
    images: dict[str, np.ndarray]
    from_lesion_mm: np.ndarray | None = None
    seed: int = 0

    @property
    def labels(self) -> np.ndarray:
        return TISSUE_TO_PAPER_CLASS[self.tissues]


class Examination:
    """One patient under every engine. `engines` maps a name to its weights, or to None for the shipped ones."""

    def __init__(self, anatomy: Anatomy, engines: Mapping[str, Path | None], seed: int, device: str | None) -> None:
        if anatomy.segmentation is None:
            raise InputError("Engines are judged on labelled patients: give each patient's labels.")
        self._anatomy, self._healthy, self._seed = anatomy, anatomy.segmentation, seed
        self._simulators = {
            name + ending: Simulator(
                anatomy, name, seed=row_seed, weights=weights, device=None if name == REFERENCE else device
            )
            for ending, row_seed in (("", seed), (OTHER_SEED, seed + 1))
            for name, weights in {REFERENCE: None, **engines}.items()
        }

    def random_views(self, count: int) -> Iterator[PairedView]:
        """A quarter go through inserted tumours of 20 to 70 mm, and the rest through each organ in turn."""
        organs = [organ for organ in _ORGANS if holds(self._anatomy, organ)]
        if "liver" not in organs:
            raise InputError("A patient has no labelled liver: give patients with a whole liver.")
        tumors = count // 4 // _VIEWS_PER_TUMOR
        shares = np.array_split(range(count - tumors * _VIEWS_PER_TUMOR), len(organs))
        for organ, share in zip(organs, shares, strict=True):
            yield from self._through(organ, len(share), self._seed)
        for seed in self._seeds(tumors):
            with edited(self._anatomy, with_random_tumor(self._healthy, seed)):
                found = self._through("tumor", _VIEWS_PER_TUMOR, seed)
            yield from found

    def lesion_views(self, subject: str, lesion: LesionSettings, count: int) -> list[PairedView]:
        """One view through the centre of each of `count` lesions, but for those that have no room or no window."""
        found = []
        for seed in self._seeds(count):
            placed = self._place(lesion, seed)
            if placed is not None:
                segmentation, centre_ras, pose = placed
                with edited(self._anatomy, segmentation):
                    found.append(aimed(draw_view(self._simulators, subject, pose), pose, centre_ras))
        return found

    def _place(self, lesion: LesionSettings, seed: int) -> tuple[Segmentation, np.ndarray, np.ndarray] | None:
        with suppress(InputError):
            edit = add_lesion(self._healthy, lesion, seed=seed)
            if (size := measure_lesion(edit.segmentation, edit.lesion)) is not None:
                return edit.segmentation, size.centre_ras, views.view_of(self._anatomy, size.centre_ras)
        return None

    def _through(self, organ: str, count: int, seed: int) -> list[PairedView]:
        poses = views.random_views(self._anatomy, count, organ, seed)
        return [draw_view(self._simulators, organ, pose) for pose in poses]

    def _seeds(self, count: int) -> list[int]:
        return np.random.default_rng(self._seed).integers(2**31, size=count).tolist()


def draw_view(simulators: Mapping[str, Simulator], subject: str, pose: np.ndarray) -> PairedView:
    frames = {name: simulator.render(pose) for name, simulator in simulators.items()}
    images = {name: frame.polar for name, frame in frames.items()}
    return PairedView(subject, frames[REFERENCE].tissues, images, seed=simulators[REFERENCE].seed)


def aimed(view: PairedView, probe_to_ras: np.ndarray, lesion_ras: np.ndarray) -> PairedView:
    in_plane_mm = PROBE.points_mm(PROBE.depths_mm[:, None], centres(PROBE.rays))
    offsets_ras = in_plane_mm @ probe_to_ras[:3, :2].T + probe_to_ras[:3, 3] - lesion_ras
    return replace(view, from_lesion_mm=np.linalg.norm(offsets_ras, axis=-1).astype(np.float16))


def with_flat_grey(paired: Sequence[PairedView]) -> list[PairedView]:
    """Adds the row that paints each of the 16 classes with its mean grey in these very references."""
    labels = np.stack([view.labels for view in paired]).ravel()
    sums = np.bincount(labels, np.stack([view.images[REFERENCE] for view in paired]).ravel())
    greys = np.rint(sums / np.maximum(np.bincount(labels), 1)).astype(np.uint8)
    return [replace(view, images={**view.images, FLAT_GREY: greys[view.labels]}) for view in paired]
