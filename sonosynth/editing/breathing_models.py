"""Which way tissue moves as the patient breathes in, in millimetres per millimetre of the breath's depth."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.fields import blur, depth_inside, interpolate_onto
from sonosynth.anatomy.label_map import organ_segments
from sonosynth.anatomy.tissues import BOWEL, LESIONS, VESSELS, Tissue, membership
from sonosynth.editing.grids import lattice_over, smooth_step, tissue_mask, voxel_centres, widened
from sonosynth.editing.incompressible import nearest_flow
from sonosynth.editing.skeleton import SKELETON, bridged
from sonosynth.editing.warping import Displacement
from sonosynth.errors import InputError
from sonosynth.images.resampling import axes_ras, ras_grid, resample_nearest
from sonosynth.images.volume import Volume, bounding_box, transform_points

_NODE_MM = 4.0
_RIB_GAP_MM = 30.0
_SLIDING_LAYER_MM = 10.0
_SLIDING_MUSCLE_MM = 4.0  # the inner part of the wall gives way, so that the organs need not
_CHEST_FADE_MM = 110.0
_BELLY_FADE_MM = 200.0
_LOWEST_ORGAN_SHARE = 0.75
_SWEPT_MM = 28.0
_SOFT_COMPLIANCE = 0.05
_FAR_VOXELS = 10_000
_CUT_AREA_MM2 = 600.0
_PAPER_FADE_MM = 15.0

_DRIVEN = (Tissue.LIVER, Tissue.SPLEEN, Tissue.KIDNEY)
_IS_YIELDING = membership(Tissue.LUNG, Tissue.VISCERAL_FAT, Tissue.SUBCUTANEOUS_FAT)
_IS_FIRM = membership(
    *(*_DRIVEN, Tissue.RENAL_PYRAMID, Tissue.RENAL_SINUS, Tissue.PANCREAS, Tissue.ADRENAL, Tissue.GALLBLADDER),
    *(Tissue.HEART, Tissue.STOMACH, Tissue.DUODENUM, Tissue.FLUID, *VESSELS, *LESIONS),
)


def diaphragm_flow(anatomy: Anatomy) -> Displacement:
    """The upper abdomen slides towards the feet inside a still wall. The lungs stretch, and fat and bowel give way."""
    grid = _nodes(anatomy)
    tissues = resample_nearest(anatomy.tissues, grid).array
    s = axes_ras(grid)[0].astype(np.float32)
    levels = s[np.count_nonzero(membership(*_DRIVEN)[tissues], axis=(1, 2)) > 4]
    if not levels.size:
        raise InputError(
            "There is no liver, spleen or kidney for the diaphragm to move: label one, or use the paper model."
        )
    lowest, highest = levels[0] - _SWEPT_MM, levels[-1]
    share = (
        np.interp(s, [lowest, highest - 100], [_LOWEST_ORGAN_SHARE, 1]) if highest - 100 > lowest else np.ones_like(s)
    )
    share *= smooth_step(1 - (s - highest) / _CHEST_FADE_MM) * smooth_step(1 - (lowest - s) / _BELLY_FADE_MM)

    firm = _IS_FIRM[tissues]
    bone = _touching_bone(anatomy, grid)
    # Closed from rib to rib, or the organs would ripple as they pass.
    still = bone | (bridged(grid.with_array(bone), _RIB_GAP_MM) & ~firm) | ~_scanned(anatomy, grid)
    still[share == 0] = True
    wall_mm = interpolate_onto(anatomy.wall.cavity_depth_mm, grid).array + _SLIDING_MUSCLE_MM
    skin_mm = interpolate_onto(anatomy.wall.skin_depth_mm, grid).array - 2 * _NODE_MM
    mobility = _mobility(grid.with_array(still), np.minimum(wall_mm, skin_mm), _SLIDING_LAYER_MM)

    # The flow is steady, so an organ must be kept from shrinking all along its path.
    passed = _swept(ndimage.maximum_filter(firm, 3), _SWEPT_MM) | _swept(membership(*BOWEL)[tissues], _SWEPT_MM / 2)
    compliance = np.float32(_SOFT_COMPLIANCE) * (_IS_YIELDING[tissues] & ~passed)
    wanted = np.zeros((*grid.array.shape, 3), np.float32)
    wanted[..., 2] = -share[:, None, None]
    return Displacement(grid, nearest_flow(wanted, mobility, compliance))


def paper_flow(anatomy: Anatomy) -> Displacement:
    """Soft tissue moves forwards, by a Gaussian of its distance from the front of the body."""
    grid = _nodes(anatomy)
    body = grid.with_array(interpolate_onto(anatomy.wall.skin_depth_mm, grid).array > 0)
    back, front = body.crop(bounding_box(body.array) or ()).bounds_ras[:, 1]
    profile = np.exp(-0.5 * (np.minimum(axes_ras(grid)[1] - front, 0) / ((front - back) / 3)) ** 2)
    flow = np.zeros((*grid.array.shape, 3), np.float32)
    flow[..., 1] = profile[:, None] * _mobility(grid.with_array(_touching_bone(anatomy, grid)), np.inf, _PAPER_FADE_MM)
    return Displacement(grid, flow)


BREATHING_MODELS: dict[str, Callable[[Anatomy], Displacement]] = {"diaphragm": diaphragm_flow, "paper": paper_flow}


def _nodes(anatomy: Anatomy) -> Volume:
    return ras_grid(widened(anatomy.tissues.bounds_ras, 3 * _NODE_MM), _NODE_MM)


def _touching_bone(anatomy: Anatomy, grid: Volume) -> np.ndarray:
    """The corners of every cell with a voxel of bone or cartilage in it: with those at rest, so is the voxel."""
    voxels = anatomy.tissues
    bone = membership(*SKELETON)[voxels.array]
    if anatomy.segmentation is not None:  # smoothing may have lost the thin end of a rib
        bone |= tissue_mask(anatomy.segmentation, SKELETON, voxels)
    rimmed = resample_nearest(voxels.with_array(bone), lattice_over(voxels, widened(voxels.bounds_ras, _NODE_MM)))
    return resample_nearest(rimmed.with_array(ndimage.maximum_filter(rimmed.array, 3)), grid).array


def _swept(mask: np.ndarray, distance_mm: float) -> np.ndarray:
    """The mask and what lies up to this far towards the feet."""
    nodes = int(distance_mm / _NODE_MM) + 1
    return ndimage.maximum_filter1d(mask, nodes, axis=0, origin=-(nodes // 2))


def _scanned(anatomy: Anatomy, grid: Volume) -> np.ndarray:
    """False at and beyond the faces that cut through the patient: no tissue can come from there, or may go there."""
    scanned = _within(anatomy.tissues, grid, np.zeros((3, 2), int))
    if anatomy.ct is not None:
        scanned &= _within(anatomy.ct, grid, np.zeros((3, 2), int))
    elif anatomy.segmentation is not None:
        layers = anatomy.segmentation.layers
        labelled = np.zeros_like(scanned)
        for layer in (layers[number] for number in {each.layer for each, _ in organ_segments(anatomy.segmentation)}):
            faces = [[np.count_nonzero(np.moveaxis(layer.array, axis, 0)[end]) for end in (0, -1)] for axis in range(3)]
            is_cut = faces * (layer.voxel_mm3 / layer.spacing_mm[::-1, None]) > _CUT_AREA_MM2
            labelled |= _within(layer, grid, ~is_cut * _FAR_VOXELS)
        scanned &= labelled
    return ndimage.minimum_filter(scanned, 3)


def _within(volume: Volume, grid: Volume, margins_voxels: np.ndarray) -> np.ndarray:
    """Which nodes lie in the volume, given margins before and after it along k, j, i."""
    kji = transform_points(volume.ras_to_ijk.astype(np.float32), voxel_centres(grid))[..., ::-1] + 0.5
    return ((kji > -margins_voxels[:, 0]) & (kji < volume.array.shape + margins_voxels[:, 1])).all(axis=-1)


def _mobility(still: Volume, room_mm: np.ndarray | float, layer_mm: float) -> np.ndarray:
    """0 at what is still and in the grid's two outer layers, and 1 from `layer_mm` away."""
    free = np.pad(~still.array[2:-2, 2:-2, 2:-2], 2)
    distance_mm = blur(still.with_array(depth_inside(still.with_array(free))), 2.0)
    return (smooth_step(np.minimum(distance_mm + 1, room_mm) / layer_mm) * free).astype(np.float32)
