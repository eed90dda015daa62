"""Portal and hepatic veins for a liver whose label has none: from the CT where it shows them, and from the seed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sonosynth.anatomy.fields import blur, components, depth_inside, value_at, voxel_centres_ras
from sonosynth.anatomy.shapes import REACH_MM, Shape, shape_of_mask
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.vessel_trees import grow_tree, tubes_field
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Volume

_SMALLEST_LIVER_MM3 = 200_000
_ENHANCED_BY_HU = 35
_SUPPLIED_SHARE = 0.012  # of the liver's volume: vessels that fill this much are a whole tree
_TRUNK_RADIUS_MM = {Tissue.PORTAL_VEIN: 5.5, Tissue.VEIN: 6.0}
_FINE_TRUNK_RADIUS_MM = 2.5
_TARGET_SPACING_MM = {Tissue.PORTAL_VEIN: 20.0, Tissue.VEIN: 27.0}


def liver_vessels(
    liver: Shape, labelled: Volume, enhancement_hu: Volume | None, grid: Volume, seed: int
) -> Iterator[Shape]:
    """`labelled` holds the labels' tissues, and `enhancement_hu` the CT less the liver's median."""
    inside = liver.depth.with_array(liver.depth.array > 0)
    if np.count_nonzero(inside.array) * inside.voxel_mm3 < _SMALLEST_LIVER_MM3:
        return
    tissues = resample_nearest(labelled, inside).array
    # Closed over the tunnels that labelled vessels leave.
    under_capsule_mm = inside.with_array(depth_inside(inside.with_array(blur(inside, 4.0) > 0.45)))
    interior = under_capsule_mm.array > 5
    seen = np.zeros_like(interior)
    if enhancement_hu is not None:
        seen = _enhanced_vessels(resample_nearest(enhancement_hu, inside), interior)
        shape = shape_of_mask(Tissue.PORTAL_VEIN, inside.with_array(seen), grid, 1.3)
        if shape is not None:
            yield shape
    for tissue, trunk_radius_mm in _TRUNK_RADIUS_MM.items():
        drawn = tissues == np.uint8(tissue)
        supplied = np.count_nonzero((drawn | seen) & interior) > _SUPPLIED_SHARE * np.count_nonzero(interior)
        if supplied and tissue is Tissue.VEIN:
            continue
        rng = np.random.default_rng([seed, tissue])
        targets_ras = _spread_targets(under_capsule_mm, _TARGET_SPACING_MM[tissue], rng)
        if len(targets_ras):
            root_ras = _root(tissue, under_capsule_mm, drawn)
            tree = grow_tree(targets_ras, root_ras, _FINE_TRUNK_RADIUS_MM if supplied else trunk_radius_mm, rng)
            depth_mm = np.minimum(tubes_field(tree, inside, REACH_MM), under_capsule_mm.array - 1)
            yield Shape.from_depth(tissue, inside.with_array(depth_mm))


def _enhanced_vessels(enhancement_hu: Volume, interior: np.ndarray) -> np.ndarray:
    """Bright branches. Specks and thick masses are left out: as black holes they would pass for cysts."""
    bright = (blur(enhancement_hu, 1.0) > _ENHANCED_BY_HU) & interior
    masses = blur(enhancement_hu.with_array(bright), 7.0) > 0.7
    bright &= blur(enhancement_hu.with_array(masses), 8.0) < 0.02
    numbers, sizes = components(bright)
    return (sizes * enhancement_hu.voxel_mm3 > 600)[numbers]


def _spread_targets(under_capsule_mm: Volume, spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """One point in each cell of a lattice fixed in the patient, so that a small edit changes few of them."""
    jitter = rng.random((16, 16, 16, 3))
    first, last = np.floor(under_capsule_mm.bounds_ras / spacing_mm).astype(int)
    cells = np.indices(last - first + 1).reshape(3, -1).T + first
    points_ras = (cells + jitter[tuple((cells % 16).T)]) * spacing_mm
    return points_ras[value_at(under_capsule_mm, points_ras) > 7]


def _root(tissue: Tissue, under_capsule_mm: Volume, drawn: np.ndarray) -> np.ndarray:
    """Where a tree enters: the porta under the middle of the liver, or the cava high at the back."""
    liver_ras = voxel_centres_ras(under_capsule_mm, np.flatnonzero(under_capsule_mm.array > 0)[::11])
    offset_mm = (-25, -5, -15) if tissue is Tissue.PORTAL_VEIN else (-40, -25, 40)
    expected_ras = liver_ras.mean(axis=0) + offset_mm
    touching = np.flatnonzero(drawn & (under_capsule_mm.array > -4))
    candidates = voxel_centres_ras(under_capsule_mm, touching) if touching.size else liver_ras
    return candidates[np.linalg.norm(candidates - expected_ras, axis=1).argmin()]
