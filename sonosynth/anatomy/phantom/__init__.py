"""A seeded procedural abdomen, with labels and a matching CT.

Structures are laid out in the RAS millimetres of one adult, with the origin just in front of the spinal canal
at the first lumbar vertebra, and the result is stretched to the build. Firm structures are painted first, and each
soft one is moulded to those before it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.phantom.build import Build
from sonosynth.anatomy.phantom.canvas import Canvas
from sonosynth.anatomy.phantom.chest import paint_chest
from sonosynth.anatomy.phantom.gut import paint_colon, paint_duodenum, paint_small_bowel, paint_stomach
from sonosynth.anatomy.phantom.liver import paint_gallbladder, paint_liver
from sonosynth.anatomy.phantom.organs import paint_adrenals, paint_kidneys, paint_pancreas, paint_spleen
from sonosynth.anatomy.phantom.skeleton import paint_muscles, paint_skeleton
from sonosynth.anatomy.phantom.trunk import find_cavities, paint_wall
from sonosynth.anatomy.phantom.vessels import paint_vessels
from sonosynth.errors import require_within
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume


@dataclass(frozen=True, eq=False)
class Phantom:
    """Labels named as TotalSegmentator names them, and a portal-phase CT in HU on the same grid."""

    labels: Segmentation
    ct: Volume


def make_phantom(seed: int = 0, spacing_mm: float = 2.0) -> Phantom:
    """A trunk from mid-chest to the pelvis. The seed decides the build, the organs' shapes and the vessel trees."""
    require_within("phantom's seed", seed, 0, 2**64)
    require_within("phantom's voxel size", spacing_mm, 1, 5, "mm")
    rng = np.random.default_rng(seed)
    canvas = Canvas(Build.draw(rng), spacing_mm, rng)
    cavities = find_cavities(canvas)
    paint_skeleton(canvas)
    paint_vessels(canvas)
    paint_muscles(canvas)
    paint_chest(canvas, cavities)
    for paint in (
        paint_kidneys,
        paint_adrenals,
        paint_gallbladder,
        paint_pancreas,
        paint_duodenum,
        paint_liver,
        paint_spleen,
        paint_stomach,
        paint_colon,
        paint_small_bowel,
    ):
        paint(canvas, cavities.abdomen_mm)
    paint_wall(canvas, cavities)
    return Phantom(canvas.segmentation(), canvas.ct())
