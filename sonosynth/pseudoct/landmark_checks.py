"""Whether landmarks belong to their image. The fit cannot tell: RAS taken for LPS is a half turn, and fits as well."""

from __future__ import annotations

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.landmarks import Landmarks, to_ras
from sonosynth.images.volume import Volume, bounding_box, grow_box, transform_points
from sonosynth.pseudoct.cropping import binary

_NEAR_IMAGE_MM = 2.0
_NEAR_MASK_MM = 10.0
_AIR_BELOW_HU = -500


def check_points(landmarks: Landmarks, image: Volume | None, mask: Volume | None = None) -> list[str]:
    """Warnings about points off the image or the mask. Refuses them if most miss, or the other frame suits."""
    indices = np.flatnonzero(landmarks.placed)
    points, source = landmarks.points_ras[indices], landmarks.source
    if not len(points) or (image is None and mask is None):
        return []
    turned = to_ras(points, "lps")
    other_frame = "They would fit with R and A negated: check whether they are RAS or LPS."
    warnings, is_confirmed = [], False
    if image is not None:
        inside = _inside(image, points)
        on_tissue, turned_on_tissue = (_mostly(_on_tissue(image, each)) for each in (points, turned))
        if not _mostly(inside) or (turned_on_tissue and not on_tissue):
            place = "on the empty part of" if _mostly(inside) else "outside"
            remedy = other_frame if turned_on_tissue else "Give the points that were placed on this image, in mm."
            raise InputError(f"The points in {source} lie {place} their image. {remedy}")
        if not inside.all():
            names = ", ".join(landmarks.name_of(index) for index in indices[~inside][:8])
            warnings.append(f"Some points in {source} lie outside their image ({names}): place them again.")
        elif not on_tissue:
            warnings.append(
                f"Most points in {source} lie on the empty part of their image: check that they are its own."
            )
        is_confirmed = on_tissue and not turned_on_tissue
    if mask is not None:
        is_near, turned_is_near = near_mask(mask, np.array([points.mean(axis=0), turned.mean(axis=0)]))
        if turned_is_near and not is_near and not is_confirmed:
            raise InputError(f"The points in {source} lie away from their mask. {other_frame}")
        if not is_near:
            warnings.append(f"The points in {source} lie away from their mask: check that both are of this kidney.")
        is_confirmed |= is_near and not turned_is_near
    if not is_confirmed and not landmarks.frame_declared:
        warnings.append(f"The image cannot confirm the frame given for {source}: look at the result.")
    return warnings


def near_mask(mask: Volume, points_ras: np.ndarray) -> np.ndarray:
    """For each point, whether it lies in the mask's bounding box or just outside it."""
    box = bounding_box(binary(mask).array)
    return np.zeros(len(points_ras), bool) if box is None else _inside(mask.crop(box), points_ras, _NEAR_MASK_MM)


def spacing_warning(us: Volume) -> str | None:
    if not np.allclose(us.spacing_mm, 1, rtol=0, atol=1e-6):
        return None
    return (
        "The ultrasound's voxels are exactly 1 mm, which is also what a volume gets when its spacing is lost: "
        "check the spacing."
    )


def _mostly(flags: np.ndarray) -> bool:
    return bool(flags.mean() > 0.5)


def _inside(volume: Volume, points_ras: np.ndarray, within_mm: float = _NEAR_IMAGE_MM) -> np.ndarray:
    half_sizes = np.array(volume.array.shape[::-1]) / 2
    from_centre = np.abs(transform_points(volume.ras_to_ijk, points_ras) + 0.5 - half_sizes)
    return (from_centre <= half_sizes + within_mm / volume.spacing_mm).all(axis=1)


def _on_tissue(image: Volume, points_ras: np.ndarray) -> np.ndarray:
    """Whether anything near each point is brighter than the air of a CT, or than the black around a fan."""
    shape = image.array.shape
    empty = _AIR_BELOW_HU if image.array[tuple(slice(None, None, size // 16 + 1) for size in shape)].min() < 0 else 0
    voxels = np.clip(np.rint(transform_points(image.ras_to_ijk, points_ras))[:, ::-1], 0, np.subtract(shape, 1))
    reach = _NEAR_IMAGE_MM / image.spacing_mm[::-1]
    boxes = (grow_box(tuple(slice(at, at + 1) for at in voxel), reach, shape) for voxel in voxels.astype(int).tolist())
    return _inside(image, points_ras) & [image.array[box].max() > empty for box in boxes]
