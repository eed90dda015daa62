"""Where in its organ a tumour, cyst, stone or polyp goes, and which voxels it then takes."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.grids import around, depth_mm, lattice_over, spoken, values_at, voxel_centres, widened
from sonosynth.editing.hosts import Host, enclosed, find_host, grid_of_about
from sonosynth.editing.lesion_settings import Cyst, NoduleSettings, Polyp, Stone, Tumor, kind_of
from sonosynth.editing.refinement import refinement_for
from sonosynth.editing.shapes import Blob, Nodule
from sonosynth.errors import InputError
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

_STONE_LOBULATION = 0.2
_SURVEY_MM = {Tissue.LIVER: 4.6, Tissue.KIDNEY: 2.0, Tissue.GALLBLADDER: 1.5}
_WALL_MM = 1.8
_CLEARANCE_MM = 8.0  # of an automatic tumour or cyst from the capsule, where the organ allows


def place_nodule(
    segmentation: Segmentation, settings: NoduleSettings, at_ras: np.ndarray | None, seed: int
) -> tuple[Volume, Host, np.ndarray]:
    """The lesion's mask, its organ and its centre."""
    # Separate streams, so that a seed gives the same shape at a chosen spot as at an automatic one.
    shape_rng, spot_rng = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
    host = find_host(segmentation, _organs(settings), at_ras, spot_rng)
    refinement = refinement_for(segmentation, host.lattice, settings)
    lobulation = settings.lobulation if isinstance(settings, Tumor) else _STONE_LOBULATION * isinstance(settings, Stone)
    blob = Blob(settings.diameter_mm, lobulation, shape_rng)
    if isinstance(settings, Polyp):
        nodule, with_vessels = _on_wall(host, blob, settings, at_ras, spot_rng), False
    else:
        nodule, with_vessels = _inside(host, blob, settings, at_ras, spot_rng)
    grid = lattice_over(host.lattice, around(nodule.centre_ras, nodule.reach_mm + 1), refinement)
    mask = nodule.contains(voxel_centres(grid), grid.spacing_mm) & host.room(grid, with_vessels)
    return grid.with_array(mask), host, nodule.centre_ras


def _organs(settings: NoduleSettings) -> tuple[str, ...]:
    match settings:
        case Cyst(organ=str(organ)) | Stone(organ=str(organ)):
            return (organ,)
        case Cyst():
            return ("liver", "kidney")
        case Stone():
            return ("kidney", "gallbladder")
        case Polyp():
            return ("gallbladder",)
    return ("liver",)


def _search_grid(host: Host, at_ras: np.ndarray | None, diameter_mm: float, reach_mm: float) -> Volume:
    """The whole organ coarsely, or what lies within `reach_mm` of the point."""
    if at_ras is not None:
        return grid_of_about(host.lattice, around(at_ras, reach_mm), max(diameter_mm / 10, min(diameter_mm / 4, 1.5)))
    assert host.bounds_ras is not None
    voxel_mm = _SURVEY_MM[host.tissue]
    return grid_of_about(host.lattice, widened(host.bounds_ras, voxel_mm), voxel_mm)


def _inside(
    host: Host, blob: Blob, settings: NoduleSettings, at_ras: np.ndarray | None, rng: np.random.Generator
) -> tuple[Nodule, bool]:
    """A lesion wholly inside its organ. It may shift from the point to fit, but still covers it."""
    grid = _search_grid(host, at_ras, settings.diameter_mm, 2 * blob.reach_mm + 4)
    centres = voxel_centres(grid)
    distance = np.zeros(grid.array.shape) if at_ras is None else np.linalg.norm(centres - at_ras, axis=-1)
    near = distance <= max(0.9 * settings.diameter_mm / 2, float(np.linalg.norm(grid.spacing_mm)) / 2)
    widest_mm = 0.0
    for with_vessels in (False, True):
        room = host.room(grid, with_vessels)
        if with_vessels:
            room &= enclosed(grid.with_array(host.organ(grid)))
        depth = depth_mm(grid.with_array(room))
        fits = near & (depth >= blob.reach_mm)
        if fits.any() and at_ras is None:
            spot_ras = _plausible_spot(host, settings, grid.with_array(depth), fits, rng)
            if host.tissue is Tissue.LIVER:
                with suppress(InputError):  # a closer look, for the vessels that fell between the survey's voxels
                    return _inside(host, blob, settings, spot_ras, rng)
            return Nodule(blob, spot_ras), with_vessels
        if fits.any() and at_ras is not None:
            stays = values_at(grid.with_array(depth), at_ras, order=1) >= blob.reach_mm
            return Nodule(blob, at_ras if stays else centres[fits][distance[fits].argmin()]), with_vessels
        covering = depth[distance <= depth]
        widest_mm = max(widest_mm, covering.max(initial=0) * settings.diameter_mm / blob.reach_mm)
    raise _too_large(host, settings, at_ras, widest_mm)


def _plausible_spot(
    host: Host, settings: NoduleSettings, depth: Volume, fits: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    spots = depth.with_array(fits).points_ras()
    if host.tissue is Tissue.GALLBLADDER:
        # A gallstone sinks until it rests on the wall, and the patient lies supine.
        start = rng.choice(spots[spots[:, 1] <= np.quantile(spots[:, 1], 0.2)])
        below = spots[np.linalg.norm((spots - start)[:, ::2], axis=1) < 0.75 * depth.spacing_mm.max()]
        return below[below[:, 1].argmin()]
    score, enough = depth.array[fits], settings.diameter_mm / 2 + _CLEARANCE_MM
    if host.sinus is not None and (sinus := resample_nearest(host.sinus, depth)).array.any():
        if isinstance(settings, Stone):
            score, enough = np.minimum(score, depth_mm(sinus)[fits]), settings.diameter_mm / 2
        else:
            score, enough = depth_mm(sinus.with_array(~sinus.array))[fits], settings.diameter_mm / 2
    return rng.choice(spots[score >= min(enough, score.max() - 0.2 * abs(score.max()))])


def _on_wall(host: Host, blob: Blob, polyp: Polyp, at_ras: np.ndarray | None, rng: np.random.Generator) -> Nodule:
    """A polyp on the wall nearest to the point."""
    grid = _search_grid(host, at_ras, polyp.diameter_mm, polyp.diameter_mm + polyp.stalk_mm + 30)
    organ, centres = host.organ(grid), voxel_centres(grid)
    half_voxel_mm = grid.spacing_mm.min() / 2
    distance, nearest_wall = ndimage.distance_transform_edt(organ, grid.spacing_mm[::-1], return_indices=True)
    depth = distance - half_voxel_mm
    # The label includes the wall, which hides the foot of a sessile polyp.
    sessile_mm = min(0.6 * blob.reach_mm + _WALL_MM, 0.9 * blob.reach_mm)
    height_mm = polyp.stalk_mm + blob.reach_mm if polyp.stalk_mm else sessile_mm
    # The head needs open bile beside it: in the narrow neck it would be a plug.
    roomy = depth >= max(height_mm, blob.reach_mm + 1)
    if not roomy.any():
        raise _too_large(host, polyp, at_ras, 2 * (depth.max() - max(polyp.stalk_mm, 1)))
    fits = organ & (np.abs(depth - height_mm) <= half_voxel_mm)
    fits &= depth_mm(grid.with_array(~roomy)) <= blob.reach_mm + 1
    if (taken := host.taken(grid)).any():
        fits &= depth_mm(grid.with_array(~taken)) >= blob.reach_mm + polyp.stalk_mm
    if not fits.any():
        raise _too_large(host, polyp, at_ras, 0)
    if at_ras is None:
        # Off the dependent wall, where it would pass for a stone.
        upwards = rng.normal([0, 1, 0], 0.5)
        at_ras = rng.choice(centres[depth >= 0.85 * depth.max()]) + upwards / np.linalg.norm(upwards) * depth.max()
    k, j, i = np.argwhere(fits)[np.linalg.norm(centres[fits] - at_ras, axis=1).argmin()]
    root_ras = centres[tuple(nearest_wall[:, k, j, i])]
    centre_ras = root_ras + (centres[k, j, i] - root_ras) * (height_mm + half_voxel_mm) / distance[k, j, i]
    return Nodule(blob, centre_ras, root_ras if polyp.stalk_mm else None)


def _too_large(host: Host, settings: NoduleSettings, at_ras: np.ndarray | None, widest_mm: float) -> InputError:
    where = "" if at_ras is None else f" at {spoken(at_ras)}"
    remedy = f"ask for about {int(widest_mm)} mm or less" if widest_mm >= 2 else "ask for a smaller one"
    return InputError(
        f"A {kind_of(settings)} of {settings.diameter_mm:g} mm does not fit in the {host.tissue.label}{where}: "
        f"{remedy}{'' if at_ras is None else ', or choose another point'}."
    )
