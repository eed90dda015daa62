"""The organ that a tumour, cyst, stone or polyp grows in, and the room that it offers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.kidneys import renal_sinus
from sonosynth.anatomy.naming import named_side
from sonosynth.anatomy.tissues import LESIONS, VESSELS, Tissue
from sonosynth.editing.grids import (
    OVERVIEW_MM,
    around,
    lattice_over,
    overview,
    segments_of,
    spoken,
    tissue_mask,
    values_at,
    widened,
)
from sonosynth.errors import InputError
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

_ORGAN_PARTS = {
    Tissue.LIVER: (Tissue.LIVER,),
    Tissue.KIDNEY: (Tissue.KIDNEY, Tissue.RENAL_PYRAMID, Tissue.RENAL_SINUS),
    Tissue.GALLBLADDER: (Tissue.GALLBLADDER, Tissue.GALLBLADDER_WALL),
}
_KIDNEY_REACH_MM = 130.0
_SINUS_VOXEL_MM = 1.5
_SMALLEST_KIDNEY_MM3 = 5000.0


@dataclass(frozen=True, eq=False)
class Host:
    """One organ. `bounds_ras` is known where the whole organ was looked for, and `sinus` for a kidney."""

    segmentation: Segmentation
    tissue: Tissue
    bounds_ras: np.ndarray | None = None
    sinus: Volume | None = None

    @property
    def lattice(self) -> Volume:
        return lattice_of(self.segmentation, self.tissue)

    def organ(self, grid: Volume) -> np.ndarray:
        mask = tissue_mask(self.segmentation, _ORGAN_PARTS[self.tissue], grid)
        return mask if self.sinus is None else mask | resample_nearest(self.sinus, grid).array

    def taken(self, grid: Volume) -> np.ndarray:
        """Where something lies that a new lesion must leave alone, should its label overlap the organ's."""
        neighbours = () if self.tissue is Tissue.GALLBLADDER else (Tissue.GALLBLADDER,)
        return tissue_mask(self.segmentation, (*LESIONS, Tissue.BONE, *neighbours), grid)

    def room(self, grid: Volume, with_vessels: bool) -> np.ndarray:
        """Where a lesion may lie. A large one may have to encase the vessels that are labelled inside the organ."""
        room = self.organ(grid)
        if with_vessels:
            room |= tissue_mask(self.segmentation, VESSELS, grid)
        return room & ~self.taken(grid)


def lattice_of(segmentation: Segmentation, tissue: Tissue) -> Volume:
    """The layer that holds the organ."""
    return segmentation.layers[segments_of(segmentation, [tissue])[0].layer]


def grid_of_about(lattice: Volume, bounds_ras: np.ndarray, voxel_mm: float) -> Volume:
    """A grid of whole multiples or fractions of the lattice's voxels, no coarser than `voxel_mm`."""
    ratio = lattice.spacing_mm / (voxel_mm * 1.01)
    return lattice_over(lattice, bounds_ras, np.where(ratio > 1, np.ceil(ratio), 1 / np.maximum(1 // ratio, 1)))


def missing_organ(organ: str) -> InputError:
    return InputError(f"The labels have no {organ}: segment it, or give its segment a name that says what it is.")


def find_host(
    segmentation: Segmentation, organs: tuple[str, ...], at_ras: np.ndarray | None, rng: np.random.Generator
) -> Host:
    """The first of the organs ("liver", "left-kidney"...) that holds the point or, with no point, that exists."""
    tissues = [Tissue[organ.split("-")[-1].upper()] for organ in organs]
    labelled = [pair for pair in zip(organs, tissues, strict=True) if segments_of(segmentation, [pair[1]])]
    for organ, tissue in labelled:
        if tissue is Tissue.KIDNEY:
            host = _kidney(segmentation, organ, at_ras, rng)
        elif at_ras is None:
            whole = overview(segmentation, [tissue])
            host = None if whole is None else Host(segmentation, tissue, widened(whole.bounds_ras, OVERVIEW_MM + 2))
        else:
            host = Host(segmentation, tissue)
        if host is not None and (at_ras is None or _holds(host, at_ras)):
            return host
    names = " or ".join(organs).replace("-", " ")
    if at_ras is None or not labelled:
        raise missing_organ(names)
    raise InputError(f"The point {spoken(at_ras)} is outside the {names}: choose a point inside, or give none.")


def enclosed(organ: Volume) -> np.ndarray:
    """The organ and the narrow channels that vessels cut through it, but no vessel that only runs beside it."""
    window = 2 * np.ceil(12 / organ.spacing_mm[::-1]).astype(int) + 1
    return organ.array | (ndimage.uniform_filter(organ.array.astype(np.float32), window) > 0.55)


def _holds(host: Host, point_ras: np.ndarray) -> bool:
    grid = grid_of_about(host.lattice, around(point_ras, 16), 3.0)
    within = enclosed(grid.with_array(host.organ(grid))) & tissue_mask(host.segmentation, (*VESSELS, *LESIONS), grid)
    voxel = lattice_over(host.lattice, around(point_ras, host.lattice.spacing_mm.max()))
    return bool(values_at(voxel.with_array(host.organ(voxel)), point_ras)) or bool(
        values_at(grid.with_array(within), point_ras)
    )


def _kidney(segmentation: Segmentation, organ: str, at_ras: np.ndarray | None, rng: np.random.Generator) -> Host | None:
    parts = _ORGAN_PARTS[Tissue.KIDNEY]
    coarse = overview(segmentation, parts, None if at_ras is None else around(at_ras, _KIDNEY_REACH_MM))
    if coarse is None:
        return None
    pieces, count = ndimage.label(coarse.array, np.ones((3, 3, 3)))
    kidneys = [coarse.with_array(pieces == number).points_ras() for number in range(1, count + 1)]
    kidneys = [points for points in kidneys if len(points) * coarse.voxel_mm3 >= _SMALLEST_KIDNEY_MM3]
    if organ != "kidney":
        # Few labels give no true midline, so a lone kidney's name outranks its place.
        named = named_side(segments_of(segmentation, [Tissue.KIDNEY])) if len(kidneys) == 1 else 0
        midline = _midline(segmentation)
        kidneys = [
            points for points in kidneys if ((named or points[:, 0].mean() - midline) > 0) == (organ == "right-kidney")
        ]
    if not kidneys:
        return None
    if at_ras is None:
        points = kidneys[rng.integers(len(kidneys))]
    else:
        points = min(kidneys, key=lambda points: np.linalg.norm(points - at_ras, axis=1).min())
    bounds = widened(np.array([points.min(axis=0), points.max(axis=0)]), OVERVIEW_MM + 4)
    if at_ras is not None and not ((bounds[0] < at_ras) & (at_ras < bounds[1])).all():
        return None
    lattice = lattice_of(segmentation, Tissue.KIDNEY)
    grid = grid_of_about(lattice, bounds, max(_SINUS_VOXEL_MM, lattice.spacing_mm.max()))
    sinus = tissue_mask(segmentation, [Tissue.RENAL_SINUS], grid)
    if not sinus.any():
        sinus = renal_sinus(grid.with_array(tissue_mask(segmentation, parts, grid))).array
    return Host(segmentation, Tissue.KIDNEY, bounds, grid.with_array(sinus))


def _midline(segmentation: Segmentation) -> float:
    """The R that parts left from right: the aorta's or the skeleton's, or else the middle of the labels."""
    for tissue in (Tissue.AORTA, Tissue.BONE):
        if (mask := overview(segmentation, [tissue])) is not None:
            return float(np.median(mask.points_ras()[:, 0]))
    return float(lattice_of(segmentation, Tissue.KIDNEY).bounds_ras[:, 0].mean())
