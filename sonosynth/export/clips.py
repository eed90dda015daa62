"""Frames in time: a probe that moves along poses, over a patient who may breathe."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation, Slerp

from sonosynth.editing.breathing import DEFAULT_DEPTH_MM, Breathing, require_depth
from sonosynth.errors import require_within
from sonosynth.images.poses import checked_pose
from sonosynth.scanning.frame import Frame
from sonosynth.scanning.simulator import Simulator, require_view_count

DEFAULT_FRAMES_PER_SECOND = 20.0


@dataclass(frozen=True)
class Breaths:
    depth_mm: float = DEFAULT_DEPTH_MM
    per_minute: float = 15.0

    def __post_init__(self) -> None:
        require_depth(self.depth_mm)
        require_within("breathing rate", self.per_minute, 1, 60, "breaths per minute")

    def frames_in_one(self, frames_per_second: float) -> int:
        require_frame_rate(frames_per_second)
        return max(round(frames_per_second * 60 / self.per_minute), 1)


def require_frame_rate(frames_per_second: float) -> None:
    require_within("frame rate", frames_per_second, 0.1, 120, "frames per second")


def poses_along(poses: Sequence[ArrayLike], count: int) -> list[np.ndarray]:
    """`count` poses from the first to the last, with equal time between given ones. One pose is held still."""
    require_view_count(len(poses))
    require_view_count(count)
    given = np.array([checked_pose(pose) for pose in poses])
    if len(given) == count:
        return list(given)
    if len(given) == 1:
        return [given[0]] * count
    keys, steps = np.arange(len(given)), np.linspace(0, len(given) - 1, count)
    between = np.tile(np.eye(4), (count, 1, 1))
    between[:, :3, :3] = Slerp(keys, Rotation.from_matrix(given[:, :3, :3]))(steps).as_matrix()
    between[:, :3, 3] = np.transpose([np.interp(steps, keys, axis) for axis in given[:, :3, 3].T])
    return list(between)


def scan_clip(
    simulator: Simulator,
    poses: Iterable[ArrayLike],
    *,
    breaths: Breaths | None = None,
    frames_per_second: float = DEFAULT_FRAMES_PER_SECOND,
    pressure_mm: float = 0.0,
) -> Iterator[Frame]:
    """A frame for each pose, made when it is asked for. Breathing starts from the input as it is."""
    require_frame_rate(frames_per_second)
    breathing = breaths and Breathing(simulator.anatomy)
    for number, pose in enumerate(poses):
        motion = None
        if breaths and breathing:
            motion = breathing.motion(number / frames_per_second * breaths.per_minute / 60, breaths.depth_mm)
        yield simulator.render(pose, motion=motion, pressure_mm=pressure_mm)
