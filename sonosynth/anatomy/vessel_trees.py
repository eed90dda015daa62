"""Branching vessels as tapering tubes, and their distance field."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.images.resampling import axes_ras
from sonosynth.images.volume import Volume

_STEP_MM = 6.0
_TWIG_MM = 20.0  # the length of vessel that a tip's own flow stands for


@dataclass(frozen=True, eq=False)
class Tubes:
    """Straight pieces with round ends, each with a radius that changes linearly along it."""

    starts_ras: np.ndarray
    ends_ras: np.ndarray
    start_radii_mm: np.ndarray
    end_radii_mm: np.ndarray


def grow_tree(
    targets_ras: ArrayLike,
    root_ras: ArrayLike,
    root_radius_mm: float,
    rng: np.random.Generator,
    *,
    tip_radius_mm: float = 0.9,
    branching_deg: float = 55.0,
    heading_ras: ArrayLike | None = None,
    courses_ras: Sequence[np.ndarray] = (),
) -> Tubes:
    """A curved, tapering tree from the root through every target (m x 3).

    The least supplied target is always served next, so trunks come before twigs. Its branch leaves the tree where
    its own length plus cos(branching_deg) times the way back to the root is least, which is at about that angle.
    Several trunks may leave the root, along `heading_ras` at first if that is given; the thickest has the root's
    radius. `courses_ras` are named vessels, laid down first as rows of points a few millimetres apart: each joins the
    tree so far where that is nearest to its first point. Branches do not know the organ's outline: clip their field.
    """
    targets = np.asarray(targets_ras, float).reshape(-1, 3)
    points = np.asarray(root_ras, float).reshape(1, 3)
    headings = np.zeros((1, 3)) if heading_ras is None else _unit(np.asarray(heading_ras, float).reshape(1, 3))
    from_root_mm = np.zeros(1)
    parents: list[int] = []  # of every point but the root
    gaps_mm = np.linalg.norm(targets - points, axis=1)
    courses = list(courses_ras)
    while courses or gaps_mm.max(initial=0.0) > tip_radius_mm:
        if courses:
            course = courses.pop(0)
            fork = int(np.linalg.norm(points - course[0], axis=1).argmin())
            branch = np.vstack([points[fork], course[1:]])
        else:
            target = targets[gaps_mm.argmax()]
            costs = np.linalg.norm(points - target, axis=1) + np.cos(np.radians(branching_deg)) * from_root_mm
            fork = int(costs.argmin())
            branch = _curved_branch(points[fork], headings[fork], target, rng)
        steps = np.diff(branch, axis=0)
        parents += [fork, *range(len(points), len(points) + len(steps) - 1)]
        points = np.concatenate([points, branch[1:]])
        headings = np.concatenate([headings, _unit(steps)])
        from_root_mm = np.concatenate([from_root_mm, from_root_mm[fork] + np.linalg.norm(steps, axis=1).cumsum()])
        gaps_mm = np.minimum(gaps_mm, np.linalg.norm(targets[:, None] - branch[1:], axis=2).min(axis=1))
    starts, ends = points[parents], points[1:]
    lengths_mm = np.linalg.norm(ends - starts, axis=1)
    return Tubes(starts, ends, *_murray_radii_mm(parents, lengths_mm, root_radius_mm, tip_radius_mm))


def tubes_field(tubes: Tubes, grid: Volume, reach_mm: float) -> np.ndarray:
    """Signed distance in mm to the tubes' surface on a grid with RAS axes: positive inside, never below -reach_mm."""
    field = np.full(grid.array.shape, -reach_mm, np.float32)
    s_axis, a_axis, r_axis = axes = [axis.astype(np.float32) for axis in axes_ras(grid)]
    starts, ends = tubes.starts_ras[:, ::-1], tubes.ends_ras[:, ::-1]
    margins = np.maximum(tubes.start_radii_mm, tubes.end_radii_mm)[:, None] + reach_mm
    limits = np.stack([np.minimum(starts, ends) - margins, np.maximum(starts, ends) + margins], axis=2)
    boxes = np.hstack([np.searchsorted(axis, limits[:, number]) for number, axis in enumerate(axes)])
    pieces = np.column_stack([starts, ends - starts, tubes.start_radii_mm, tubes.end_radii_mm - tubes.start_radii_mm])
    for (k0, k1, j0, j1, i0, i1), (s0, a0, r0, ds, da, dr, radius, widening) in zip(
        boxes.tolist(), pieces.tolist(), strict=True
    ):
        s, a, r = s_axis[k0:k1, None, None] - s0, a_axis[j0:j1, None] - a0, r_axis[i0:i1] - r0
        length2 = max(ds * ds + da * da + dr * dr, 1e-6)
        along = (s * ds + a * da + r * dr) / length2
        nearest = np.minimum(np.maximum(along, 0), 1)
        distance2 = s * s + a * a + r * r - length2 * nearest * (2 * along - nearest)
        block = field[k0:k1, j0:j1, i0:i1]
        np.maximum(block, radius + widening * nearest - np.sqrt(np.abs(distance2)), out=block)
    return field


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _curved_branch(start: np.ndarray, heading: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points of a cubic Bezier curve that peels off the parent's heading and bends at random on its way."""
    chord = end - start
    length_mm = float(np.linalg.norm(chord))
    bends = rng.uniform(-0.16, 0.16, (2, 3)) * length_mm
    leaving = start + 0.15 * (length_mm * heading + chord) + 0.3 * bends[0]
    arriving = start + 0.65 * chord + bends[1]
    t = np.linspace(0, 1, int(length_mm / _STEP_MM) + 2)[:, None]
    return (1 - t) ** 3 * start + 3 * (1 - t) ** 2 * t * leaving + 3 * (1 - t) * t**2 * arriving + t**3 * end


def _murray_radii_mm(
    parents: list[int], lengths_mm: np.ndarray, root_radius_mm: float, tip_radius_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Radii at each piece's start and end, as a power of the length of vessel that it supplies.

    Murray's law has the power 1/3. Here it is whatever joins the tips' radius to the root's.
    """
    beyond_mm = np.zeros(len(parents) + 1)
    for piece in reversed(range(len(parents))):
        beyond_mm[parents[piece]] += beyond_mm[piece + 1] + lengths_mm[piece]
    start_flows = 1 + (beyond_mm[1:] + lengths_mm) / _TWIG_MM
    # A piece ends as wide as its thickest child starts, so a trunk narrows without steps.
    end_flows = np.ones(len(parents) + 1)
    np.maximum.at(end_flows, np.array(parents, int), start_flows)
    power = np.log(root_radius_mm / tip_radius_mm) / max(np.log(end_flows[0]), 1e-9)
    return tip_radius_mm * start_flows**power, tip_radius_mm * end_flows[1:] ** power
