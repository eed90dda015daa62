"""Where two versions of a layer differ, at a cost that follows the edit if one was made from the other."""

from __future__ import annotations

import weakref

import numpy as np

from sonosynth.images.volume import Box, bounding_box, span

_ORIGINS: dict[int, tuple[weakref.ref[np.ndarray], Box]] = {}
"""By an edited array's id, for as long as it lives: the array that it was copied from, and the box written to."""


def note_edit(edited: np.ndarray, origin: np.ndarray, box: Box) -> None:
    """Record that two arrays are equal outside a box. Neither may be changed in place afterwards."""
    _ORIGINS[id(edited)] = weakref.ref(origin), box
    weakref.finalize(edited, _ORIGINS.pop, id(edited), None)


def edited_box(first: np.ndarray, second: np.ndarray) -> Box | None:
    """The box that was written to, if either array was made from the other."""
    for edited, origin in ((first, second), (second, first)):
        if (noted := _ORIGINS.get(id(edited))) is not None and noted[0]() is origin:
            return noted[1]
    return None


def differing_box(first: np.ndarray, second: np.ndarray) -> Box | None:
    """A tight box around the voxels in which two arrays of one shape differ, or None if none does."""
    if first is second:
        return None
    if (box := edited_box(first, second)) is None:
        slices = span(np.array([not np.array_equal(*planes) for planes in zip(first, second, strict=True)]))
        box = slices, slice(0, first.shape[1]), slice(0, first.shape[2])
    if (inner := bounding_box(first[box] != second[box])) is None:
        return None
    return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, inner, strict=True))
