"""Reading landmarks, in the frame that the file declares or the user gives."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.landmarks import Landmarks, to_ras
from sonosynth.images.markups_files import read_markups_points, write_landmarks
from sonosynth.images.point_tables import read_point_table
from sonosynth.images.tag_files import read_tag_points

__all__ = ["LANDMARK_ENDINGS", "UndeclaredFrame", "read_landmarks", "write_landmarks"]

LANDMARK_ENDINGS = (".mrk.json", ".json", ".fcsv", ".tag", ".csv", ".tsv", ".txt")


class UndeclaredFrame(InputError):
    """The file is readable, but does not say whether it is RAS or LPS."""


def read_landmarks(path: str | Path, frame: str | None = None, *, tag_volume: int | None = None) -> Landmarks:
    """Points from .mrk.json, .fcsv, MNI .tag, or any other name as a text table.

    `frame` is "ras" or "lps". It is never guessed, because the wrong one fits exactly as well as the right one.
    `tag_volume` is 1 or 2, for a .tag file that holds the points of two volumes.
    """
    path, frame = Path(path), frame and frame.strip().lower()
    if frame not in (None, "ras", "lps"):
        raise InputError(f"The frame of {path} is given as {frame!r}: give RAS or LPS.")
    ending = path.suffix.lower()
    if ending in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a spreadsheet: save it as CSV.")
    if ending == ".json":
        stored = read_markups_points(path)
    else:
        stored = read_tag_points(path, tag_volume) if ending == ".tag" else read_point_table(path)
    points = np.reshape(stored.points, (-1, 3))
    if np.isnan(points).all():
        raise InputError(f"{path} holds no points: place some and save it again.")
    if stored.frame and frame and stored.frame != frame:
        raise InputError(
            f"{path} says that it is {stored.frame.upper()}, not {frame.upper()}: leave the frame out, or correct "
            "the file."
        )
    if not (known := stored.frame or frame):
        raise UndeclaredFrame(
            f"{path} does not say whether its points are RAS (Slicer, nibabel) or LPS (ITK, DICOM), and the wrong "
            "one fits just as well: give the frame, or head the columns R, A, S or L, P, S."
        )
    return Landmarks(to_ras(points, known), tuple(stored.names), str(path), stored.frame is not None)
