"""From a polar image to the fan that a scanner shows, with square pixels in true millimetres."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy import sparse

from sonosynth.probe.geometry import Probe

FAN_SHAPE = (480, 640)
_MARGIN_PIXELS = 8
_MARKER_RADIUS_PIXELS = 4
_MARKER_GREY = 200


class ScanConverter:
    """The marker's side, which is column 0 of a polar image, is on the left."""

    def __init__(self, probe: Probe) -> None:
        outline_mm = probe.outline_mm()
        top_mm = outline_mm[:, 1].min()
        room_pixels = np.subtract(FAN_SHAPE[::-1], 2 * _MARGIN_PIXELS)
        self.pixel_mm = float((np.ptp(outline_mm, axis=0) / room_pixels).max())
        # Columns run against x and rows along y, so the third axis runs against z to keep the frame right-handed.
        self.image_to_probe = np.diag([-self.pixel_mm, self.pixel_mm, -self.pixel_mm, 1.0])
        self.image_to_probe[:2, 3] = (FAN_SHAPE[1] - 1) / 2 * self.pixel_mm, top_mm - _MARGIN_PIXELS * self.pixel_mm

        rows, columns = np.indices(FAN_SHAPE, np.float32).reshape(2, -1)
        left_mm, top_mm = self.image_to_probe[:2, 3].tolist()
        depth_mm, across = probe.depth_and_across(left_mm - columns * self.pixel_mm, top_mm + rows * self.pixel_mm)
        self.inside = ((np.abs(across - 0.5) <= 0.5) & (depth_mm >= 0) & (depth_mm <= probe.depth_mm)).reshape(
            FAN_SHAPE
        )
        inside = self.inside.ravel()
        sample = np.clip(depth_mm[inside] / probe.step_mm - 0.5, 0, probe.samples - 1.001)
        ray = np.clip(across[inside] * probe.rays - 0.5, 0, probe.rays - 1.001)
        self._nearest = np.rint(sample).astype(np.intp) * probe.rays + np.rint(ray).astype(np.intp)
        self._bilinear = _bilinear_matrix(sample, ray, probe)

        corner_column = (left_mm - outline_mm[0, 0]) / self.pixel_mm
        from_marker = np.hypot(columns - max(corner_column - 14, _MARGIN_PIXELS), rows - _MARGIN_PIXELS - 1)
        self._marker = np.flatnonzero((from_marker <= _MARKER_RADIUS_PIXELS) & ~inside)

    def picture(self, polar: np.ndarray) -> np.ndarray:
        """The uint8 fan of a polar image of grey levels, with a dot beside the marker's corner."""
        fan = np.zeros(FAN_SHAPE, np.uint8)
        fan[self.inside] = (self._bilinear @ (polar.ravel() + np.float32(0.5))).astype(np.uint8)
        fan.ravel()[self._marker] = _MARKER_GREY
        return fan

    def labels(self, polar: np.ndarray) -> np.ndarray:
        """The fan of a polar map of numbers, by nearest neighbour; 0 outside."""
        fan = np.zeros(FAN_SHAPE, polar.dtype)
        fan[self.inside] = polar.take(self._nearest)
        return fan


@lru_cache(maxsize=4)
def scan_converter(probe: Probe) -> ScanConverter:
    return ScanConverter(probe)


def _bilinear_matrix(sample: np.ndarray, ray: np.ndarray, probe: Probe) -> sparse.csr_array:
    down, above = np.modf(sample.astype(np.float32))
    right, left = np.modf(ray.astype(np.float32))
    corners = np.array([0, 1, probe.rays, probe.rays + 1], np.int32)
    indices = (above * probe.rays + left).astype(np.int32)[:, None] + corners
    weights = np.column_stack([(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right])
    starts = np.arange(0, weights.size + 1, 4, dtype=np.int32)
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), (len(sample), probe.samples * probe.rays))
