"""A registered ultrasound and CT, cropped to one grid and masked by the field of view."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from sonosynth.errors import InputError
from sonosynth.images.itk_files import array_of
from sonosynth.images.volume import Box, Volume, bounding_box, grow_box
from sonosynth.pseudoct.cropping import MARGIN_VOXELS, binary, box_under, mask_box
from sonosynth.pseudoct.field_of_view import field_of_view
from sonosynth.pseudoct.normalising import AIR_HU

PARTS = ("us", "ct", "fov", "us_mask", "ct_mask")
MAX_CROP_VOXELS = 200_000_000
_NO_CT = np.iinfo(np.int16).min
_LEAST_COVERED = 0.95
_LEAST_DICE = 0.5


@dataclass(frozen=True, eq=False)
class PreparedPair:
    """Volumes on one grid in the ultrasound's space. Outside `fov`, `us` is zero and `ct` (int16 HU) is air.

    `notes` are warnings for the user.
    """

    us: Volume
    ct: Volume
    fov: Volume
    us_mask: Volume | None
    ct_mask: Volume | None
    us_to_ct: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def volumes(self) -> dict[str, Volume]:
        return {part: volume for part in PARTS if (volume := getattr(self, part)) is not None}


def prepare_pair(
    us: Volume,
    ct: Volume,
    us_to_ct: np.ndarray,
    *,
    us_mask: Volume | None = None,
    ct_mask: Volume | None = None,
    box: Box | None = None,
    margin_voxels: int = MARGIN_VOXELS,
    fov: Volume | None = None,
) -> PreparedPair:
    """Crop to `box`, or else around the ultrasound's mask, or else around the CT's; then bring the CT there.

    The paper resamples the whole CT and then crops. Cropping first gives the same voxels for a fraction of the work.
    Masks may lie on any grid. `fov` replaces the field of view that is otherwise found in the ultrasound.
    """
    ct_to_us = np.linalg.inv(us_to_ct)
    ct = Volume(ct.array, ct_to_us @ ct.ijk_to_ras)
    ct_mask = ct_mask and Volume(ct_mask.array, ct_to_us @ ct_mask.ijk_to_ras)
    if box is None:
        kidney = us_mask or ct_mask
        if kidney is None:
            raise InputError("There is nothing to crop to: give a kidney mask or an ROI.")
        box = mask_box(us, kidney, margin_voxels)
    grid = us.crop(box)
    if grid.array.size > MAX_CROP_VOXELS:
        raise InputError(
            f"The crop has {grid.array.size:,} voxels, over the limit of {MAX_CROP_VOXELS:,}: give a smaller ROI or "
            "margin, or a mask of the kidney alone."
        )
    seen = field_of_view(us, box).array if fov is None else _mask_on(fov, grid).array
    if not seen.any():
        raise InputError("The crop lies outside the ultrasound's field of view: put the mask or ROI inside the fan.")
    hu = _resampled(ct, grid, np.int16, sitk.sitkLinear, _NO_CT)
    known = seen & (hu != _NO_CT)
    hu[~known] = AIR_HU
    us_mask, ct_mask = (mask and _mask_on(mask, grid) for mask in (us_mask, ct_mask))
    notes = _notes(np.count_nonzero(known) / np.count_nonzero(seen), us_mask, ct_mask)
    echoes = np.where(seen, grid.array, grid.array.dtype.type(0))
    on_grid = grid.with_array
    return PreparedPair(on_grid(echoes), on_grid(hu), on_grid(seen), us_mask, ct_mask, us_to_ct, notes)


def dice(first: Volume, second: Volume) -> float:
    """The overlap of two boolean masks on one grid."""
    sizes = int(np.count_nonzero(first.array) + np.count_nonzero(second.array))
    return 2 * int(np.count_nonzero(first.array & second.array)) / max(sizes, 1)


def _mask_on(mask: Volume, grid: Volume) -> Volume:
    mask = binary(mask.crop(box_under(mask, grid)))
    result = np.zeros(grid.array.shape, bool)
    if filled := bounding_box(mask.array):
        box = box_under(grid, mask.crop(filled))
        result[box] = _resampled(mask, grid.crop(box), np.uint8, sitk.sitkNearestNeighbor, 0)
    return grid.with_array(result)


def _resampled(volume: Volume, grid: Volume, value_type: type, interpolator: int, outside: int) -> np.ndarray:
    """Through the paper's one matrix, from the grid's voxels to the volume's. ITK does it faster than scipy."""
    volume = volume.crop(grow_box(box_under(volume, grid), 1, volume.array.shape))
    if not volume.array.size or not grid.array.size:
        return np.full(grid.array.shape, outside, value_type)
    matrix = volume.ras_to_ijk @ grid.ijk_to_ras
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    is_linear = interpolator == sitk.sitkLinear
    image = sitk.GetImageFromArray(volume.array.astype(np.float32 if is_linear else value_type))
    size = grid.array.shape[::-1]
    array = array_of(sitk.Resample(image, size, transform, interpolator, defaultPixelValue=float(outside)))
    return np.rint(array.clip(_NO_CT, -_NO_CT - 1, array), array).astype(value_type) if is_linear else array


def _notes(covered: float, us_mask: Volume | None, ct_mask: Volume | None) -> tuple[str, ...]:
    if not covered:
        raise InputError(
            "The registered ultrasound lies outside the CT: check the landmarks' frames, and that the transform runs "
            "from ultrasound to CT."
        )
    notes = []
    if covered < _LEAST_COVERED:
        notes.append(f"The CT covers only {covered:.0%} of the field of view in the crop. The rest is filled with air.")
    if us_mask and ct_mask and (overlap := dice(us_mask, ct_mask)) < _LEAST_DICE:
        notes.append(f"The two kidney masks overlap poorly (Dice {overlap:.2f}): check the landmarks and their frames.")
    return tuple(notes)
