"""Pockets of gas for bowel that has no CT to show them."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.fields import smooth_noise
from sonosynth.anatomy.shapes import Shape
from sonosynth.anatomy.tissues import Tissue

# How many standard deviations of noise make gas: a fasting patient's colon holds much, the small bowel little.
_GAS_ABOVE = {Tissue.COLON: 0.1, Tissue.STOMACH: 0.6, Tissue.DUODENUM: 1.1, Tissue.SMALL_BOWEL: 1.1}
_POCKET_MM = 13.0
_BUBBLE_MM = 4.0
_WALL_MM = 2.5


def bowel_gas(bowel: Shape, seed: int) -> Shape:
    pockets = smooth_noise(bowel.depth, _POCKET_MM, [seed, bowel.tissue])
    bubbles = smooth_noise(bowel.depth, _BUBBLE_MM, [seed, bowel.tissue, 1])
    depth_mm = (pockets - np.float32(_GAS_ABOVE[bowel.tissue])) * np.float32(_POCKET_MM / 2) + bubbles
    return Shape.from_depth(Tissue.GAS, bowel.depth.with_array(depth_mm)).within(bowel, _WALL_MM)
