"""What a CT shows where no label speaks: lung, gas, bone, blood, the liver and other soft tissue."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.fields import blur, blur_onto, components, interpolate_onto, largest_component
from sonosynth.anatomy.label_map import LabelMap
from sonosynth.anatomy.tissues import BOWEL, Tissue, membership
from sonosynth.anatomy.wall import AIR_BELOW_HU, FAT_BELOW_HU, Wall
from sonosynth.images.resampling import aligned_view, axes_ras, resample_linear, resample_nearest
from sonosynth.images.volume import Volume

_AIR_HU = -1000
_FAT_HU = -100
_USUAL_LIVER_HU = 60
_BONE_ABOVE_HU = 180
_SMALLEST_LUNG_MM3 = 30_000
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

    dense = (hu.array > _BONE_ABOVE_HU) & free
    if has_label[Tissue.BONE]:  # the labels then account for the bone inside the cavity
        bone = dense & ~in_cavity
    else:
        bone = dense & resample_nearest(_skeleton_zone(hu, coarse_hu, wall, liver_hu), hu).array
    masks[Tissue.BONE] = bone
    enhanced = (hu.array > max(liver_hu + 70, 150)) & free & in_cavity & ~liver
    masks[Tissue.VEIN] = enhanced & ~_dilated(bone, 2)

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
    """Air spaces that are large and hold some tissue; bowel gas holds none."""
    air = (hu.array < -500) & (wall.skin_depth_mm.array > 10)
    numbers, sizes = components(air)
    is_lung = np.zeros(len(sizes), bool)
    for number in np.flatnonzero(sizes * hu.voxel_mm3 > _SMALLEST_LUNG_MM3):
        space = numbers == number
        is_lung[number] = space[-2:].any() or (
            sizes[number] * hu.voxel_mm3 > 20 * _SMALLEST_LUNG_MM3 and np.quantile(hu.array[space], 0.1) > -960
        )
    return hu.with_array(is_lung[numbers])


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


def _skeleton_zone(hu: Volume, coarse_hu: Volume, wall: Wall, liver_hu: float) -> Volume:
    """Where dense voxels are bone and not contrast agent: in the wall, along the spine, or joined to either."""
    in_wall = wall.cavity_depth_mm.array < 5
    dense = resample_nearest(hu.with_array(_dilated(hu.array > max(liver_hu + 150, 280))), coarse_hu).array
    zone = in_wall | _spine_zone(coarse_hu, wall)
    numbers, sizes = components(dense)
    share_in_zone = np.bincount(numbers[dense & zone], minlength=len(sizes)) / np.maximum(sizes, 1)
    # The shoulder blades and hips reach far from the skin, but stay clear of the midline in front of the spine.
    joined = (share_in_zone > 0.5)[numbers] & (np.abs(axes_ras(coarse_hu)[2] - wall.midline_r) > 45)
    return coarse_hu.with_array(zone | joined)


def _spine_zone(hu: Volume, wall: Wall) -> np.ndarray:
    """The vertebrae: around and behind the middle of the dense column at the back, which leaves the aorta out."""
    _, a, r = axes_ras(hu)
    body = wall.skin_depth_mm.array > 0
    near_midline = np.abs(r - wall.midline_r) < 45
    back_a = a[body[..., near_midline].any(axis=2).argmax(axis=1)]
    column = near_midline & (a[:, None] < back_a[:, None, None] + 130) & body
    density = blur(hu.with_array(np.clip(hu.array - 100, 0, 120) * column), (13.0, 13.0, 30.0))
    rows, columns = np.unravel_index(density.reshape(len(density), -1).argmax(axis=1), density.shape[1:])
    centre_a, centre_r = (
        ndimage.gaussian_filter1d(path, 4, mode="nearest")[:, None, None] for path in (a[rows], r[columns])
    )
    ahead_mm, aside_mm = a[:, None] - centre_a, np.abs(r - centre_r)
    return (np.hypot(ahead_mm, aside_mm) < 25) | ((ahead_mm < 0) & (aside_mm < 25 - 1.2 * ahead_mm) & (aside_mm < 50))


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
