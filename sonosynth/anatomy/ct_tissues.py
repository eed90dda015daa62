"""What a CT shows where no label speaks: lung, gas, bone, blood, the liver and other soft tissue."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.ct_skeleton import Spine, find_spine, skeleton_zone
from sonosynth.anatomy.fields import blur, blur_onto, components, interpolate_onto, largest_component
from sonosynth.anatomy.label_map import LabelMap
from sonosynth.anatomy.tissues import BOWEL, Tissue, membership
from sonosynth.anatomy.wall import AIR_BELOW_HU, FAT_BELOW_HU, Wall
from sonosynth.images.resampling import aligned_view, axes_ras, resample_linear, resample_nearest
from sonosynth.images.volume import Volume

_AIR_HU = -1000
_FAT_HU = -100
_USUAL_LIVER_HU = 60
_BONE_ABOVE_HU = (150, 240)  # higher where contrast agent brightens the organs
_WHOLE_LUNG_MM3 = 500_000
_SMALLEST_LIVER_MM3 = 400_000
_DETAIL_LIMIT_HU = 100
_IS_BOWEL = membership(*BOWEL)
_IS_OPEN = membership(
    Tissue.AIR, Tissue.BODY, Tissue.SKIN, Tissue.SUBCUTANEOUS_FAT, Tissue.VISCERAL_FAT, Tissue.SOFT_TISSUE
)


@dataclass(frozen=True, eq=False)
class CtTissues:
    """Masks on the anatomy's grid, and each voxel's departure from the usual CT value of its tissue."""

    masks: dict[Tissue, Volume]
    detail_hu: np.ndarray
    liver_hu: float


def ct_on_grid(ct: Volume, grid: Volume) -> Volume:
    """The CT averaged down, or interpolated up, to the grid."""
    view = aligned_view(ct, grid)
    if view is None:
        return grid.with_array(blur(resample_linear(ct, grid, _AIR_HU), 0.5).astype(np.int16))
    strides = np.maximum(1.7 // view.spacing_mm, 1).astype(int)
    thinned = Volume(view.array[:: strides[2], :: strides[1], :: strides[0]], view.ijk_to_ras * [*strides, 1])
    box = grid.box_around(ct.bounds_ras)
    hu = np.full(grid.array.shape, _AIR_HU, np.int16)
    hu[box] = np.clip(blur_onto(thinned, grid.crop(box), 0.4 * np.maximum(thinned.spacing_mm, 2.0)).array, -1024, 3000)
    return grid.with_array(hu)


def classify_ct(hu: Volume, labels: LabelMap | None, wall: Wall) -> CtTissues:
    labelled = np.zeros_like(hu.array, np.uint8) if labels is None else resample_nearest(labels.tissues, hu).array
    has_label = np.bincount(labelled[::2, ::2, ::2].ravel(), minlength=len(Tissue)) > 0
    in_body = interpolate_onto(wall.skin_depth_mm, hu).array > 6
    in_cavity = interpolate_onto(wall.cavity_depth_mm, hu).array > 0
    # A label's rim mixes with its neighbours on CT, so the CT speaks only a voxel away from any label.
    free = ~_dilated(~_IS_OPEN[labelled]) & in_body
    lean = (hu.array > FAT_BELOW_HU) & free
    coarse_hu = blur_onto(hu, wall.skin_depth_mm, 2.0)

    air = (hu.array < AIR_BELOW_HU) & in_body
    lung = air & free & _dilated(resample_nearest(_lungs(coarse_hu, wall), hu).array, 3)
    masks = {Tissue.SOFT_TISSUE: lean & in_cavity, Tissue.LUNG: lung}
    masks[Tissue.GAS] = air & ~lung & ((free & in_cavity) | _IS_BOWEL[labelled])

    liver = labelled == np.uint8(Tissue.LIVER)
    if not has_label[Tissue.LIVER]:
        found = interpolate_onto(_find_liver(coarse_hu, wall), hu).array > 0.4
        masks[Tissue.LIVER] = liver = found & lean & (hu.array < 300)
    liver_hu = float(np.median(hu.array[liver][::7])) if liver.any() else _USUAL_LIVER_HU

    dense_hu = float(np.clip(liver_hu + 110, *_BONE_ABOVE_HU))
    dense = (hu.array > dense_hu) & free
    spine = find_spine(coarse_hu, wall)
    if has_label[Tissue.BONE]:  # the labels then account for the bone inside the cavity
        bone = dense & ~in_cavity
    else:
        zone = skeleton_zone(coarse_hu, wall, spine, dense_hu, resample_nearest(hu.with_array(liver), coarse_hu).array)
        bone = dense & resample_nearest(zone, hu).array
        bone |= resample_nearest(spine.bodies(), hu).array & (hu.array > 90) & free
    masks[Tissue.BONE] = bone
    # Enhanced organs and contrast in the bowel stay soft tissue; only the great vessels are surely blood.
    enhanced = (hu.array > max(liver_hu + 35, 120)) & free & ~liver & resample_nearest(spine.great_vessels(), hu).array
    masks[Tissue.VEIN] = enhanced & ~_dilated(bone)
    masks[Tissue.FLUID] = lean & ~liver & (interpolate_onto(_fluid(coarse_hu, spine, liver_hu), hu).array > 0.3)

    return CtTissues(
        {tissue: hu.with_array(mask) for tissue, mask in masks.items()},
        _detail_hu(hu.array, labelled, liver, liver_hu, in_cavity),
        liver_hu,
    )


def _dilated(mask: np.ndarray, voxels: int = 1) -> np.ndarray:
    for _ in range(voxels):
        grown = mask.copy()
        for axis in range(3):
            source, target = np.moveaxis(mask, axis, 0), np.moveaxis(grown, axis, 0)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
        mask = grown
    return mask


def _lungs(hu: Volume, wall: Wall) -> Volume:
    """Air spaces that reach the back of the chest, and are large or open at the top of the scan. Bowel gas rises."""
    body = wall.skin_depth_mm.array > 0
    numbers, sizes = components((hu.array < -500) & (wall.skin_depth_mm.array > 10))
    a = axes_ras(hu)[1]
    behind = a < np.average(a, weights=body.sum(axis=(0, 2))) - 25
    is_lung = sizes * hu.voxel_mm3 > _WHOLE_LUNG_MM3
    is_lung[numbers[-3:]] = True
    is_lung &= np.bincount(numbers[:, behind].ravel(), minlength=len(sizes)) > 0.15 * sizes
    return hu.with_array(is_lung[numbers] & (numbers > 0))


def _fluid(hu: Volume, spine: Spine, liver_hu: float) -> Volume:
    """Thick pools as dense as water. Where fat meets an organ, the mixture is as dense, but thin."""
    watery = (hu.array > -12) & (hu.array < min(liver_hu - 36, 26)) & (spine.ahead_mm > -15)
    cores = blur(hu.with_array(watery), 4.0) > 0.85
    return hu.with_array(watery & (blur(hu.with_array(cores), 5.0) > 0.04))


def _find_liver(hu: Volume, wall: Wall) -> Volume:
    """The largest even mass of soft tissue on the patient's right, or nothing if none is liver-sized."""
    soft = (hu.array > 20) & (hu.array < 220) & (wall.cavity_depth_mm.array > 0)
    right = axes_ras(hu)[2] > wall.midline_r
    core = largest_component((blur(hu.with_array(soft), 8.0) > 0.97) & right)
    if not core.any():
        return hu.with_array(core)
    alike = soft & (np.abs(hu.array - np.median(hu.array[core])) < 25)
    solid = blur(hu.with_array(alike | core), 5.0) > 0.75
    numbers, _ = components(solid)
    liver = numbers == np.bincount(numbers[core & solid], minlength=1).argmax()
    liver = (blur(hu.with_array(liver & solid), 6.0) > 0.12) & (wall.cavity_depth_mm.array > -4)
    return hu.with_array(liver & (np.count_nonzero(liver) * hu.voxel_mm3 > _SMALLEST_LIVER_MM3))


def _detail_hu(
    hu: np.ndarray, labelled: np.ndarray, liver: np.ndarray, liver_hu: float, in_cavity: np.ndarray
) -> np.ndarray:
    """The liver-anchored correction: solid organs are measured from the liver, whatever the contrast phase."""
    usual_hu = np.full(len(Tissue), liver_hu, np.int16)
    sparse = (slice(None, None, 2),) * 3
    for tissue in (Tissue.SPLEEN, Tissue.PANCREAS, Tissue.KIDNEY, Tissue.MUSCLE):
        values = hu[sparse][labelled[sparse] == np.uint8(tissue)]
        if values.size:
            usual_hu[tissue] = np.median(values)
    usual = usual_hu[labelled]
    unlabelled = _IS_OPEN[labelled] & ~liver
    usual[unlabelled & ~in_cavity] = 45
    usual[unlabelled & (hu <= FAT_BELOW_HU)] = _FAT_HU
    return np.clip(hu - usual, -_DETAIL_LIMIT_HU, _DETAIL_LIMIT_HU).astype(np.int8)
