"""The frames that the realism measure is taken on: random liver views, most of them through an inserted tumour."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.lesion_settings import TUMOR_APPEARANCES, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segmentation
from sonosynth.scanning.frame import Frame
from sonosynth.scanning.simulator import Simulator

HEALTHY_FRAMES = 33
TUMOR_FRAMES = 200
_VIEWS_PER_TUMOR = 4
_DRAWS = 20
_DIAMETERS_MM = (20.0, 70.0)


def realism_frames(patients: Sequence[Anatomy], seed: int = 0) -> Iterator[Frame]:
    """233 frames at default settings, shared evenly between the patients, who are left as they were."""
    rng = np.random.default_rng(seed)
    for anatomy, share in zip(patients, np.array_split(range(HEALTHY_FRAMES), len(patients)), strict=True):
        simulator = Simulator(anatomy, seed=seed)
        yield from map(simulator.render, simulator.random_views(len(share), "liver"))
    for number in range(TUMOR_FRAMES // _VIEWS_PER_TUMOR):
        anatomy, tumor_seed = patients[number % len(patients)], int(rng.integers(2**31))
        healthy = anatomy.segmentation
        if healthy is None:
            raise InputError("A tumour needs a labelled liver: give each patient's segmentation.")
        anatomy.update(with_random_tumor(healthy, tumor_seed))
        simulator = Simulator(anatomy, seed=tumor_seed)
        frames = [simulator.render(pose) for pose in simulator.random_views(_VIEWS_PER_TUMOR, "tumor")]
        anatomy.update(healthy)
        yield from frames


def with_random_tumor(healthy: Segmentation, seed: int) -> Segmentation:
    """A tumour that the liver has no room for is drawn again."""
    rng = np.random.default_rng(seed)
    for _ in range(_DRAWS):
        tumor = Tumor(rng.uniform(*_DIAMETERS_MM), str(rng.choice(list(TUMOR_APPEARANCES))), rng.uniform(0, 1))
        with suppress(InputError):
            return add_lesion(healthy, tumor, seed=seed).segmentation
    raise InputError("A patient's liver has no room for tumours of 20 to 70 mm: give patients with a whole liver.")
