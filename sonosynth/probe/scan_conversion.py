"""From a polar image to the fan that a scanner shows, with square pixels in true millimetres."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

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
        self._corner, self._weights = _bilinear_weights(sample, ray, probe.rays)

        corner_column = (left_mm - outline_mm[0, 0]) / self.pixel_mm
        from_marker = np.hypot(columns - max(corner_column - 14, _MARGIN_PIXELS), rows - _MARGIN_PIXELS - 1)
        self._marker = np.flatnonzero((from_marker <= _MARKER_RADIUS_PIXELS) & ~inside)

    def picture(self, polar: np.ndarray) -> np.ndarray:
        """The uint8 fan of a polar image of grey levels, with a dot beside the marker's corner."""
        fan = np.zeros(FAN_SHAPE, np.uint8)
        # A pixel's four neighbours are the 16-bit lanes of one integer, and their weights those of another, in reverse.
        # The product's top lane is then the weighted sum. That is twice as fast as a sparse matrix.
        wide = polar.astype("<u4").ravel()
        upright_pairs = wide[polar.shape[1] :] << 16
        upright_pairs |= wide[: -polar.shape[1]]
        fours = np.ndarray(len(upright_pairs) - 1, "<u8", upright_pairs, strides=4).copy()
        sums = fours.take(self._corner, mode="wrap")
        sums *= self._weights
        fan[self.inside] = sums.view(np.uint8)[7::8].copy()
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


def _bilinear_weights(sample: np.ndarray, ray: np.ndarray, rays: int) -> tuple[np.ndarray, np.ndarray]:
    """The index of each pixel's upper left neighbour, and four packed weights that add up to 256."""
    down, above = np.modf(sample.astype(np.float32))
    right, left = np.modf(ray.astype(np.float32))
    on_right = np.rint(256 * right)
    lower_right, lower_left = np.rint(on_right * down), np.rint((256 - on_right) * down)
    weights = np.column_stack([lower_right, on_right - lower_right, lower_left, 256 - on_right - lower_left])
    return (above * rays + left).astype(np.intp), weights.astype("<u2").view("<u8").ravel()
