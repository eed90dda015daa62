"""What the benchmarks share."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import numpy as np

from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Volume


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time on the clock."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def enlarged(volume: Volume, shape: tuple[int, int, int]) -> Volume:
    """The same part of the patient in more voxels (k, j, i)."""
    scale = np.divide(volume.array.shape, shape)[::-1]
    finer = np.diag([*scale, 1.0])
    finer[:3, 3] = (scale - 1) / 2
    return resample_nearest(volume, Volume(np.broadcast_to(np.uint8(0), shape), volume.ijk_to_ras @ finer))
