"""What neither a lesion nor a breath moves."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.grids import tissue_mask, widened
from sonosynth.images.resampling import ras_grid, ras_spacing_mm, resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

SKELETON = (Tissue.BONE, Tissue.CARTILAGE)

_TALLEST_DISC_MM = 18.0
_DISC_VOXEL_MM = 2.0


def bridged(mask: Volume, gap_mm: float) -> np.ndarray:
    """A mask whose axes follow RAS, with its head-to-foot gaps of up to `gap_mm` filled."""
    window = int(gap_mm / mask.spacing_mm[2]) | 1
    return ndimage.minimum_filter1d(ndimage.maximum_filter1d(mask.array, window, axis=0), window, axis=0)


def spine_mask(segmentation: Segmentation, grid: Volume) -> np.ndarray:
    """Bone and cartilage, and the discs: labels mostly leave those out, as gaps between the vertebrae."""
    tall = ras_grid(
        widened(grid.bounds_ras, np.array([0, 0, _TALLEST_DISC_MM / 2])),
        np.maximum(ras_spacing_mm(grid), _DISC_VOXEL_MM),
    )
    bone = tall.with_array(tissue_mask(segmentation, SKELETON, tall))
    gaps = resample_nearest(tall.with_array(bridged(bone, _TALLEST_DISC_MM) & ~bone.array), grid).array
    return (gaps & ~tissue_mask(segmentation, [Tissue.AORTA], grid)) | tissue_mask(segmentation, SKELETON, grid)
