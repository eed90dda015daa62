"""The frames that the realism measure is taken on: random liver views, most of them through an inserted tumour."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.lesion_settings import TUMOR_APPEARANCES, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segmentation
from sonosynth.scanning.frame import Frame
from sonosynth.scanning.simulator import Simulator
from sonosynth.scanning.views import random_views

HEALTHY_FRAMES = 33
TUMOR_FRAMES = 200
_VIEWS_PER_TUMOR = 4
_DRAWS = 20
_DIAMETERS_MM = (20.0, 70.0)

Poses = tuple[Anatomy, int, list[np.ndarray]]
"""A patient, the seed to scan with, and where."""


def realism_frames(patients: Sequence[Anatomy], seed: int = 0) -> Iterator[Frame]:
    """233 frames at default settings, shared evenly between the patients, who are left as they were."""
    for anatomy, frame_seed, poses in chain(healthy_poses(patients, seed), tumor_poses(patients, seed)):
        yield from map(Simulator(anatomy, seed=frame_seed).render, poses)


def healthy_poses(patients: Sequence[Anatomy], seed: int, count: int = HEALTHY_FRAMES) -> Iterator[Poses]:
    for anatomy, share in zip(patients, np.array_split(range(count), len(patients)), strict=True):
        yield anatomy, seed, random_views(anatomy, len(share), "liver", seed)


def tumor_poses(patients: Sequence[Anatomy], seed: int, count: int = TUMOR_FRAMES) -> Iterator[Poses]:
    """Each patient holds its tumour until the next poses are asked for."""
    rng = np.random.default_rng(seed)
    for number, first in enumerate(range(0, count, _VIEWS_PER_TUMOR)):
        anatomy, tumor_seed = patients[number % len(patients)], int(rng.integers(2**31))
        with edited(anatomy, with_random_tumor(labels_of(anatomy), tumor_seed)):
            yield anatomy, tumor_seed, random_views(anatomy, min(_VIEWS_PER_TUMOR, count - first), "tumor", tumor_seed)


def labels_of(anatomy: Anatomy) -> Segmentation:
    if anatomy.segmentation is None:
        raise InputError("A lesion needs a labelled liver: give each patient's labels.")
    return anatomy.segmentation


@contextmanager
def edited(anatomy: Anatomy, segmentation: Segmentation) -> Iterator[None]:
    before = labels_of(anatomy)
    anatomy.update(segmentation)
    try:
        yield
    finally:
        anatomy.update(before)


def with_random_tumor(healthy: Segmentation, seed: int) -> Segmentation:
    """A tumour that the liver has no room for is drawn again."""
    rng = np.random.default_rng(seed)
    for _ in range(_DRAWS):
        tumor = Tumor(rng.uniform(*_DIAMETERS_MM), str(rng.choice(list(TUMOR_APPEARANCES))), rng.uniform(0, 1))
        with suppress(InputError):
            return add_lesion(healthy, tumor, seed=seed).segmentation
    raise InputError("A patient's liver has no room for tumours of 20 to 70 mm: give patients with a whole liver.")
