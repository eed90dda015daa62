"""Named points in a patient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.errors import InputError

MAX_LANDMARKS = 1000
_FARTHEST_MM = 1e6


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points (n x 3) in RAS millimetres. A row of NaN keeps the place of a point that was skipped or is not placed yet.

    `source` opens any message about them. `frame_declared` is false if the frame came from the user, not the file.
    """

    points_ras: np.ndarray
    names: tuple[str, ...] = ()
    source: str = "the landmarks"
    frame_declared: bool = True

    def __post_init__(self) -> None:
        points = np.array(self.points_ras, float)
        points = points if points.size else np.empty((0, 3))
        names = tuple(self.names) or ("",) * len(points)
        if points.shape != (len(names), 3):
            raise InputError(f"In {self.source}, the shape is {points.shape}: give n x 3 points, and n names or none.")
        if len(points) > MAX_LANDMARKS:
            raise InputError(f"There are {len(points):,} points in {self.source}: give {MAX_LANDMARKS:,} at most.")
        if not (np.abs(points[~np.isnan(points).all(axis=1)]) < _FARTHEST_MM).all():
            raise InputError(f"A point in {self.source} holds NaN, infinity or a huge number: give millimetres.")
        object.__setattr__(self, "points_ras", points)
        object.__setattr__(self, "names", names)

    def __len__(self) -> int:
        return len(self.points_ras)

    @property
    def placed(self) -> np.ndarray:
        return ~np.isnan(self.points_ras[:, 0])

    def name_of(self, index: int) -> str:
        """The point's name, or its number from 1 if it has no name of its own."""
        name = self.names[index].strip()
        return name if name and self.names.count(self.names[index]) == 1 else str(index + 1)


@dataclass(frozen=True)
class StoredPoints:
    """Points as a file holds them, in millimetres. `frame` is "ras", "lps", or None if the file does not say."""

    points: list[list[float]]
    names: list[str]
    frame: str | None


def to_ras(points: np.ndarray, frame: str) -> np.ndarray:
    """Its own inverse."""
    return points * (-1, -1, 1) if frame == "lps" else points
