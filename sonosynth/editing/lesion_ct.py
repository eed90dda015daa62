"""The CT that matches inserted lesions."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.label_map import union_bounds
from sonosynth.anatomy.naming import tissue_of
from sonosynth.anatomy.tissues import TUMORS, Tissue
from sonosynth.editing.aneurysm import plan_aneurysm
from sonosynth.editing.grids import finer, segment_mask, tissue_mask, widened
from sonosynth.editing.lesion_records import Lesion, find_lesion, list_lesions
from sonosynth.editing.lesion_settings import Aneurysm
from sonosynth.editing.skeleton import SKELETON
from sonosynth.editing.warping import moved_ct
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

_HU = {Tissue.CYST: 8.0, Tissue.STONE: 700.0, Tissue.POLYP: 60.0, Tissue.THROMBUS: 40.0}
_TUMOR_SHARE_OF_LIVER_HU = 0.6
_LEAST_TUMOR_CONTRAST_HU = 15.0
_BLOOD_HU = 45.0
_NOISIEST_HU = 20.0


def matching_ct(ct: Volume, segmentation: Segmentation, lesions: Iterable[Lesion | str] | None = None) -> Volume:
    """A copy of a CT that does not show the lesions yet, with them in it. By default, all that were inserted."""
    if lesions is None:
        lesions = [lesion for lesion in list_lesions(segmentation) if lesion.recipe is not None]
    found = [find_lesion(segmentation, lesion) for lesion in lesions]
    matching = ct.with_array(ct.array.copy())
    for recipe in (lesion.recipe for lesion in found if lesion.recipe is not None):
        if isinstance(recipe.settings, Aneurysm):
            sac = plan_aneurysm(segmentation, recipe.settings, np.array(recipe.at_ras), recipe.seed)
            matching = moved_ct(matching, sac.push(), tissue_mask(segmentation, SKELETON, ct))
    for lesion in found:
        _paint(matching, ct, segmentation, lesion)
    return matching


def _paint(matching: Volume, original: Volume, segmentation: Segmentation, lesion: Lesion) -> None:
    masks = [(segment, mask) for segment in lesion.segments if (mask := segmentation.mask(segment)) is not None]
    if not masks:
        return
    bounds_ras = union_bounds([mask.bounds_ras for _, mask in masks])
    box = matching.box_around(widened(bounds_ras, matching.spacing_mm.max()))
    block, before = matching.crop(box), original.array[box]
    if not block.array.size:
        raise InputError(
            f"{lesion.name!r} lies outside the CT: use the CT that was segmented, or choose another point."
        )
    shares = [_shares(segmentation, segment, mask, block) for segment, mask in masks]
    covered = np.minimum(sum(shares, np.float32(0)), 1)
    host = covered > 0
    if lesion.tissue in (Tissue.ANEURYSM, Tissue.THROMBUS):
        host = ndimage.binary_erosion(tissue_mask(segmentation, [Tissue.AORTA], block))
        # Gas is so far from blood that a share of it would still read as gas.
        covered_hu = np.where(covered > 0, np.maximum(block.array, -100), block.array)
    else:
        covered_hu = block.array
    host_hu = before[host].astype(np.float32) if host.any() else np.array([_BLOOD_HU])
    usual_hu = float(np.median(host_hu))
    noise_hu = min(1.48 * float(np.median(np.abs(host_hu - usual_hu))), _NOISIEST_HU)
    noise = np.random.default_rng(lesion.recipe.seed if lesion.recipe else 0).normal(0, noise_hu, covered.shape)
    hu = (1 - covered) * covered_hu
    for (segment, _), share in zip(masks, shares, strict=True):
        hu = hu + share * (_hu_of(tissue_of(segment), usual_hu) + noise)
    block.array[...] = hu if block.array.dtype.kind == "f" else np.rint(hu)


def _shares(segmentation: Segmentation, segment: Segment, mask: Volume, block: Volume) -> np.ndarray:
    """How much of each of the block's voxels the segment fills."""
    parts = np.clip(np.rint(block.spacing_mm / mask.spacing_mm.min()), 1, 4).astype(int)
    fine = Volume(np.broadcast_to(np.uint8(0), tuple(block.array.shape * parts[::-1])), finer(block, parts))
    nested = np.column_stack([block.array.shape, parts[::-1]]).ravel()
    return segment_mask(segmentation, [segment], fine).reshape(nested).mean(axis=(1, 3, 5), dtype=np.float32)


def _hu_of(tissue: Tissue | None, host_hu: float) -> float:
    """Blood is as bright as the aorta's, and a tumour enhances less than the liver, so both suit any contrast phase."""
    if tissue in TUMORS:
        return min(_TUMOR_SHARE_OF_LIVER_HU * host_hu, host_hu - _LEAST_TUMOR_CONTRAST_HU)
    return host_hu if tissue is None else _HU.get(tissue, host_hu)
