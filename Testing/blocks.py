"""Patients made of a block of liver with simple shapes in it, whose right answers are known."""

import numpy as np

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.naming import TISSUE_TAG
from sonosynth.images.resampling import axes_ras, ras_grid
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.scanning.probe_handling import place_on_skin

# The liver's front lies at A = 0, so a shape's depth is counted from there.
BOUNDS_RAS = [[-110, -170, -40], [110, 0, 40]]
LOOKING_BACK = np.array([[1.0, 0, 0, 0], [0, -1, 0, 40], [0, 0, -1, 0], [0, 0, 0, 1]])


def ball(depth_mm, diameter_mm, right_mm=0.0):
    return lambda r, depth, s: (r - right_mm) ** 2 + (depth - depth_mm) ** 2 + s**2 < (diameter_mm / 2) ** 2


def slab(top_mm, bottom_mm, tilt_deg=0.0):
    slope = np.tan(np.radians(tilt_deg))
    return lambda r, depth, _: (depth - slope * r > top_mm) & (depth - slope * r < bottom_mm) & (np.abs(r) < 90)


def block_labels(*parts, spacing_mm=2.0):
    """Each part is a tissue and a function of R, depth and S."""
    grid = ras_grid(BOUNDS_RAS, spacing_mm, np.divide(spacing_mm, 2))
    s, a, r = np.meshgrid(*axes_ras(grid), indexing="ij")
    values = np.ones(grid.array.shape, np.uint8)
    segments = [Segment("liver", 1)]
    for value, (tissue, inside) in enumerate(parts, 2):
        values[inside(r, -a, s)] = value
        segments.append(Segment(f"part {value}", value, tags={TISSUE_TAG: tissue.label}))
    return Segmentation((grid.with_array(values),), tuple(segments))


class Block:
    """A probe resting on the middle of the block's front, with its marker to the patient's right."""

    def __init__(self, *parts, spacing_mm=2.0, ct=None, detail=False, **scanner):
        self.anatomy = Anatomy(block_labels(*parts, spacing_mm=spacing_mm), ct, detail=detail)
        self.simulator = Simulator(self.anatomy, **scanner)
        self.pose = place_on_skin(self.anatomy, LOOKING_BACK)

    def moved(self, right_mm=0.0, out_mm=0.0, up_mm=0.0):
        pose = self.pose.copy()
        pose[:3, 3] += right_mm, out_mm, up_mm
        return pose

    def frame(self, **changes):
        return self.simulator.render(self.moved(**changes))

    def mean_power(self):
        """Averaged over parallel planes, which evens out the tissue's own texture."""
        return np.mean([self.simulator.echoes(self.moved(up_mm=up)).mean_power for up in range(-24, 25, 4)], axis=0)

    def row(self, depth_mm):
        """The polar row in which the central ray reaches a depth below the liver's front."""
        return int((depth_mm + self.pose[1, 3]) / self.simulator.probe.step_mm)

    def central(self, polar, top_mm, bottom_mm, half_width=4):
        middle = polar.shape[1] // 2
        return polar[self.row(top_mm) : self.row(bottom_mm), middle - half_width : middle + half_width]


def decibels(power):
    return 10 * np.log10(np.mean(power))
