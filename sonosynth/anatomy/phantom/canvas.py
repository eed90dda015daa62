"""Shapes as distance fields, and the grid that they are painted on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import CubicSpline

from sonosynth.anatomy.fields import smooth_noise
from sonosynth.anatomy.phantom.build import Build
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.vessel_trees import Tubes, tubes_field
from sonosynth.images.resampling import axes_ras, ras_grid
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Box, Volume

SIDES = (("right", 1), ("left", -1))
REACH_MM = 10.0
"""How far outside a shape its field is known, which limits gaps and rounding."""

FAT_HU = -100.0
_NOISE_HU = 8.0


@dataclass(frozen=True, eq=False)
class Shape:
    """Roughly the distance in mm to a surface, positive inside, over one block of the canvas."""

    box: Box
    depth_mm: np.ndarray


@dataclass(frozen=True)
class Material:
    """A tissue and its CT numbers: `hu` inside, and `rim_hu` in the outer `rim_mm`."""

    tissue: Tissue
    hu: float
    rim_hu: float = 0.0
    rim_mm: float = 0.0


def rounded_min(first: np.ndarray, second: np.ndarray, rounding_mm: float) -> np.ndarray:
    """The intersection of two fields, with the edge where they meet rounded off."""
    overlap = np.maximum(rounding_mm - np.abs(first - second), 0)
    overlap *= overlap
    overlap /= 4 * rounding_mm
    return np.subtract(np.minimum(first, second), overlap, out=overlap)


def rounded_max(first: np.ndarray, second: np.ndarray, rounding_mm: float) -> np.ndarray:
    """The union of two fields, with the crease where they meet filled in."""
    return -rounded_min(-first, -second, rounding_mm)


def ellipsoid(offsets_mm: tuple[np.ndarray, ...], radii_mm: tuple[float, ...]) -> np.ndarray:
    """The field of an ellipsoid, from each voxel's offsets along its axes."""
    squares = [(offset / radius) ** 2 for offset, radius in zip(offsets_mm, radii_mm, strict=True)]
    level = np.sqrt(sum(squares) + 1e-9)
    slope = np.sqrt(sum(square / radius**2 for square, radius in zip(squares, radii_mm, strict=True)) + 1e-12)
    return level * (1 - level) / slope


def bell(offset_mm: np.ndarray, width_mm: float) -> np.ndarray:
    return np.exp(-((offset_mm / width_mm) ** 2))


def curve(knots: ArrayLike, step_mm: float = 8.0) -> np.ndarray:
    """Evenly spaced rows of a smooth curve through rows of R, A, S and radius."""
    knots = np.asarray(knots, float)
    along_mm = np.concatenate([[0], np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1).cumsum()])
    return CubicSpline(along_mm, knots, bc_type="natural")(
        np.linspace(0, along_mm[-1], int(along_mm[-1] / step_mm) + 2)
    )


def mirrored(knots: ArrayLike, sign: int) -> np.ndarray:
    """Rows of R, A, S and radius given for the right side, on the side of that sign."""
    return np.asarray(knots, float) * (sign, 1, 1, 1)


class Canvas:
    """The labels and CT numbers so far. All starts as fat, and a voxel keeps the first label that it gets."""

    def __init__(self, build: Build, spacing_mm: float, rng: np.random.Generator) -> None:
        self.build = build
        self.rng = rng
        margin_mm = 1.4 * build.fat_mm + 8
        bounds = [[-160 - margin_mm, -86 - margin_mm, -212], [160 + margin_mm, 156 + margin_mm, 176]]
        self.grid = ras_grid(bounds, spacing_mm / np.array(build.stretch_ras))
        self.whole: Box = tuple(slice(0, size) for size in self.grid.array.shape)
        self.labels = np.zeros(self.grid.array.shape, np.uint8)
        self.hu = np.full(self.grid.array.shape, FAT_HU, np.float32)
        self._fat_share = np.ones(self.grid.array.shape, np.float32)
        self.clearance_mm = np.full(self.grid.array.shape, REACH_MM, np.float32)
        self._spacing_mm = spacing_mm
        self._segments: dict[str, Segment] = {}
        self._sway_waves = rng.normal(0, 1 / 70, (3, 3))
        self._sway_phases = rng.uniform(0, 2 * np.pi, 3)

    def swayed(self, knots: ArrayLike) -> np.ndarray:
        """Rows of R, A, S (and more) moved by this phantom's one smooth displacement, so neighbours stay neighbours."""
        moved = np.array(knots, float)
        moved[..., :3] += (4, 2, 4) * np.sin(moved[..., :3] @ self._sway_waves + self._sway_phases)
        return moved

    def box(self, centre_ras: ArrayLike, half_sizes_mm: ArrayLike) -> Box:
        return self.grid.box_around(np.asarray(centre_ras) + np.outer([-1, 1], np.add(half_sizes_mm, REACH_MM)))

    def coordinates(self, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """R, A and S of a block's voxels, shaped to broadcast."""
        s, a, r = (axis.astype(np.float32) for axis in axes_ras(self.grid.crop(box)))
        return r[None, None, :], a[None, :, None], s[:, None, None]

    def offsets(
        self, box: Box, centre_ras: ArrayLike, first_axis: ArrayLike, second_axis: ArrayLike
    ) -> tuple[np.ndarray, ...]:
        """Each voxel's offset from a centre along one direction, along a second made square to it, and across both."""
        first, second = np.asarray(first_axis), np.asarray(second_axis)
        axes, signs = np.linalg.qr(np.column_stack([first, second, np.cross(first, second)]))
        r, a, s = (x - x0 for x, x0 in zip(self.coordinates(box), np.asarray(centre_ras).tolist(), strict=True))
        return tuple(r * x + a * y + s * z for x, y, z in (axes * np.sign(signs.diagonal())).T.tolist())

    def noise(self, box: Box, scale_mm: float) -> np.ndarray:
        """Smooth random unevenness with a standard deviation of 1, new at every call."""
        return smooth_noise(self.grid.crop(box), scale_mm, [int(self.rng.integers(2**32))])

    def tubes(self, *curves: np.ndarray, box: Box | None = None, reach_mm: float = REACH_MM) -> Shape:
        """The union of tubes along rows of R, A, S and radius."""
        starts, ends = np.concatenate([rows[:-1] for rows in curves]), np.concatenate([rows[1:] for rows in curves])
        if box is None:
            rows = np.concatenate(curves)
            low, high = (rows[:, :3] - rows[:, 3:]).min(axis=0), (rows[:, :3] + rows[:, 3:]).max(axis=0)
            box = self.box((low + high) / 2, (high - low) / 2)
        depth_mm = tubes_field(
            Tubes(starts[:, :3], ends[:, :3], starts[:, 3], ends[:, 3]), self.grid.crop(box), reach_mm
        )
        depth_mm[depth_mm <= -reach_mm] = -REACH_MM
        return Shape(box, depth_mm)

    def moulded(self, shape: Shape, room_mm: np.ndarray | None, gap_mm: float, rounding_mm: float = 6.0) -> Shape:
        """The part of a shape that is inside the room's field and clear of all that is painted."""
        clearance_mm = self.clearance_mm[shape.box]
        # The clearance stops at the reach. Steepening it there keeps far neighbours from rounding anything off.
        free_mm = clearance_mm - gap_mm + np.maximum(clearance_mm - 0.6 * REACH_MM, 0) ** 3
        if room_mm is not None:
            free_mm = rounded_min(free_mm, room_mm[shape.box], rounding_mm)
        return Shape(shape.box, rounded_min(shape.depth_mm, free_mm, rounding_mm))

    def paint(self, name: str, material: Material, shape: Shape) -> None:
        inside = (shape.depth_mm > 0) & (self.labels[shape.box] == 0)
        if inside.any():
            red, green, blue = (channel / 255 for channel in material.tissue.color)
            segment = self._segments.setdefault(name, Segment(name, len(self._segments) + 1, color=(red, green, blue)))
            self.labels[shape.box][inside] = segment.value
        self.fill(shape, material.hu, material.rim_hu, material.rim_mm)
        self.reserve(shape)

    def fill(self, shape: Shape, hu: float, rim_hu: float = 0.0, rim_mm: float = 0.0) -> None:
        """Give a shape's CT numbers to the fat that is left in it, mixing them in voxels that it only partly fills."""
        touched = shape.depth_mm > -self._spacing_mm / 2
        depth_mm, fat_share = shape.depth_mm[touched], self._fat_share[shape.box]
        share = np.minimum(self._share_inside(depth_mm), fat_share[touched])
        mixed_hu = rim_hu + (hu - rim_hu) * self._share_inside(depth_mm - rim_mm) if rim_mm else hu
        self.hu[shape.box][touched] += share * (mixed_hu - FAT_HU)
        fat_share[touched] -= share

    def reserve(self, shape: Shape) -> None:
        """Keep moulded shapes out of this one."""
        np.minimum(self.clearance_mm[shape.box], -shape.depth_mm, out=self.clearance_mm[shape.box])

    def shade(self, shape: Shape, hu: float) -> None:
        """Show something in the CT alone, over whatever is there."""
        touched, block = shape.depth_mm > -self._spacing_mm / 2, self.hu[shape.box]
        block[touched] += self._share_inside(shape.depth_mm[touched]) * (hu - block[touched])

    def segmentation(self) -> Segmentation:
        return Segmentation((self._stretched(self.labels),), tuple(self._segments.values()))

    def ct(self) -> Volume:
        hu = self.hu + 7 * self._fat_share * self.noise(self.whole, 3.5)
        hu += _NOISE_HU * self.rng.standard_normal(hu.shape, np.float32)
        return self._stretched(np.maximum(hu, -1024).round().astype(np.int16))

    def _share_inside(self, depth_mm: np.ndarray) -> np.ndarray:
        return np.clip(0.5 + depth_mm / self._spacing_mm, 0, 1)

    def _stretched(self, array: np.ndarray) -> Volume:
        ijk_to_ras = np.diag([self._spacing_mm] * 3 + [1.0])
        ijk_to_ras[:3, 3] = np.round(self.grid.ijk_to_ras[:3, 3] / self.grid.spacing_mm) * self._spacing_mm
        return Volume(array, ijk_to_ras)


def largest_piece(shape: Shape) -> Shape:
    """The shape without the crumbs that carving left."""
    pieces, _ = ndimage.label(shape.depth_mm > 0, np.ones((3, 3, 3)))
    filled = pieces > 0
    crumbs = filled & (pieces != np.bincount(pieces[filled], minlength=1).argmax())
    return Shape(shape.box, np.where(crumbs, -shape.depth_mm, shape.depth_mm))
