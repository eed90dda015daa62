"""One patient, ready to be scanned."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sonosynth.anatomy import assembly
from sonosynth.anatomy.ct_tissues import classify_ct, ct_on_grid
from sonosynth.anatomy.extent import scanning_grid
from sonosynth.anatomy.fields import distance_outside
from sonosynth.anatomy.label_map import (
    DRAWN_VOXEL_TAG,
    GENERATED_TAG,
    flatten,
    lesion_segments,
    mask_of,
    organ_segments,
    union_bounds,
)
from sonosynth.anatomy.local_edits import find_local_edit
from sonosynth.anatomy.naming import TISSUE_TAG, is_unknown, with_tissues
from sonosynth.anatomy.shapes import SPACING_MM, Shape, block_around
from sonosynth.anatomy.surface_map import SurfaceMap
from sonosynth.anatomy.tissues import LESIONS, SEGMENT_TISSUES, Tissue, membership
from sonosynth.anatomy.wall import Wall, find_wall
from sonosynth.errors import InputError, require_seed
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.reading import read_ct
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume


class Anatomy:
    """A segmentation, a CT or both, with what they lack filled in.

    `detail` adds structures that the input does not show (liver vessels, renal pyramids and sinus, organ walls, bowel
    gas), generated from `seed`.
    """

    segmentation: Segmentation | None
    wall: Wall
    surfaces: SurfaceMap
    _bone_distance_mm: Volume | None

    def __init__(
        self, segmentation: Segmentation | None = None, ct: Volume | None = None, *, detail: bool = True, seed: int = 0
    ) -> None:
        if segmentation is None and ct is None:
            raise InputError("There is nothing to scan: give a segmentation, a CT or both.")
        require_seed(seed)
        self.ct, self.detail, self.seed = ct, detail, seed
        self._build(segmentation)

    @classmethod
    def load(
        cls,
        labels: str | Path | None = None,
        ct: str | Path | None = None,
        names: str | Path | Mapping[int, str] | None = None,
        *,
        tissues: Mapping[str, Tissue | str] | None = None,
        detail: bool = True,
        seed: int = 0,
    ) -> Anatomy:
        """Read a case. `names` names a bare label map's values; `tissues` says what named segments are made of."""
        segmentation = None if labels is None else with_tissues(read_segmentation(labels, names), tissues or {})
        ct_volume = None if ct is None else read_ct(ct)
        try:
            return cls(segmentation, ct_volume, detail=detail, seed=seed)
        except InputError as error:
            files = " and ".join(str(path) for path in (labels, ct) if path is not None)
            raise InputError(f"{files}: {error}" if files else str(error)) from None

    @property
    def tissues(self) -> Volume:
        """The tissue of every 2 mm voxel, on axes that follow RAS."""
        return self.surfaces.tissues

    @property
    def unknown_segments(self) -> list[str]:
        """Names of the segments that are left out because their tissue is not known."""
        segments = () if self.segmentation is None else self.segmentation.segments
        return [segment.name for segment in segments if is_unknown(segment)]

    @property
    def bone_distance_mm(self) -> Volume:
        """How far the nearest bone is, on the wall's coarse grid."""
        if self._bone_distance_mm is None:
            self._bone_distance_mm = distance_outside(self.mask(Tissue.BONE), self.wall.skin_depth_mm)
        return self._bone_distance_mm

    def has(self, tissue: Tissue) -> bool:
        return any(shape.tissue is tissue and shape.depth.array.max() > 0 for shape in self._shapes())

    def mask(self, *tissues: Tissue) -> Volume | None:
        """The voxels of `self.tissues` that are one of these, in a block around them; None if there are none."""
        extents = [shape.depth.bounds_ras for shape in self._shapes() if shape.tissue in tissues]
        if not extents:
            return None
        block = block_around(union_bounds(extents), self.tissues, 0)
        mask = mask_of(block.array, tissues)
        return block.with_array(mask) if mask.any() else None

    def update(self, segmentation: Segmentation) -> None:
        """Take over an edited segmentation, repainting only what changed.

        A layer whose array is the same object as before counts as unchanged, so a lesion costs by its size.
        """
        changed_ras = []
        if self.segmentation is None or _organ_sources(segmentation) != _organ_sources(self.segmentation):
            edited = self._update_organs(segmentation)
            if edited is None:
                self._build(segmentation)
                return
            changed_ras += edited
        changed_ras += self._update_lesions(segmentation)
        self.segmentation = segmentation
        for number, (low_ras, high_ras) in enumerate(changed_ras):
            if not any((low <= low_ras).all() and (high >= high_ras).all() for low, high in changed_ras[:number]):
                self.surfaces.paint(self._shapes(), self.surfaces.grid.box_around([low_ras, high_ras]))

    def generated_segments(self) -> Segmentation:
        """What was filled in or generated, as segments. A segmentation that holds them is not filled in again."""
        labelled = self._labelled_on(self.surfaces.grid).array
        tissues = self.tissues.array
        values = np.where((tissues == labelled) | membership(*LESIONS)[tissues], 0, tissues).astype(np.uint8)
        present = np.bincount(values.ravel(), minlength=len(Tissue)) > 0
        tags = {GENERATED_TAG: "1", DRAWN_VOXEL_TAG: f"{SPACING_MM} {SPACING_MM} {SPACING_MM}"}
        segments = tuple(
            Segment(
                f"{tissue.label} (generated)",
                int(tissue),
                color=(tissue.color[0] / 255, tissue.color[1] / 255, tissue.color[2] / 255),
                tags={**tags, TISSUE_TAG: tissue.label},
            )
            for tissue in SEGMENT_TISSUES
            if present[tissue]
        )
        return Segmentation((self.tissues.with_array(values),), segments)

    def _build(self, segmentation: Segmentation | None) -> None:
        labels = None if segmentation is None else flatten(segmentation)
        grid = scanning_grid(segmentation, labels, self.ct)
        hu = None if self.ct is None else ct_on_grid(self.ct, grid)
        wall = find_wall(labels, hu, grid)
        if wall.skin_depth_mm.array.max() <= 0:
            raise InputError("The CT shows no body: check that it is a CT in Hounsfield units.")
        self.segmentation, self._labels, self.wall = segmentation, labels, wall
        self._bone_distance_mm = None
        self._wall_shapes = wall.shapes(grid)
        self._organs = {} if labels is None else assembly.labelled_shapes(labels, grid)
        self._from_ct: list[Shape] = []
        ct_detail_hu = enhancement_hu = None
        if hu is not None and self.ct is not None:
            found = classify_ct(hu, labels, wall)
            self._from_ct = assembly.ct_shapes(found, self.ct, grid)
            ct_detail_hu, enhancement_hu = found.detail_hu, hu.with_array(hu.array - np.int16(found.liver_hu))
        self._details: list[assembly.Detail] = []
        segments = () if segmentation is None else segmentation.segments
        if self.detail and not any(GENERATED_TAG in segment.tags for segment in segments):
            hosts = {shape.tissue: shape for shape in self._from_ct if shape.tissue is Tissue.LIVER} | self._organs
            self._details = assembly.generate_details(hosts, self._labelled_on(grid), enhancement_hu, grid, self.seed)
        self.surfaces = SurfaceMap(grid, ct_detail_hu)
        self._lesions: dict[tuple[object, ...], Shape | None] = {}
        if segmentation is not None:
            self._update_lesions(segmentation)
        self.surfaces.paint(self._shapes())

    def _shapes(self) -> list[Shape]:
        lesions = [shape for shape in self._lesions.values() if shape is not None]
        details = [detail.shape for detail in self._details]
        return assembly.painting_order(self._wall_shapes, [*self._from_ct, *self._organs.values(), *details, *lesions])

    def _labelled_on(self, grid: Volume) -> Volume:
        return grid if self._labels is None else resample_nearest(self._labels.tissues, grid)

    def _update_lesions(self, segmentation: Segmentation) -> list[np.ndarray]:
        """Returns the RAS boxes to repaint."""
        before, self._lesions = self._lesions, {}
        for segment, tissue in lesion_segments(segmentation):
            source = _source(segmentation, segment, tissue)
            self._lesions[source] = (
                before[source]
                if source in before
                else assembly.lesion_shape(segmentation, segment, tissue, self.surfaces.grid)
            )
        changed = ((before | self._lesions)[source] for source in before.keys() ^ self._lesions.keys())
        return [shape.depth.bounds_ras for shape in changed if shape is not None]

    def _update_organs(self, segmentation: Segmentation) -> list[np.ndarray] | None:
        """Returns the RAS boxes to repaint, or None if the edit is too large to be made in place."""
        if self._labels is None or self.segmentation is None:
            return None
        edit = find_local_edit(self._labels, self.segmentation, segmentation, self.wall, self.surfaces.grid)
        if edit is None:
            return None
        self._labels = edit.labels
        if not edit.tissues:
            return []
        if Tissue.BONE in edit.tissues:
            self._bone_distance_mm = None
        self._organs = edit.redraw(self._organs)
        self._details = [edit.trim(detail) for detail in self._details]
        return [edit.block.bounds_ras]


def _source(segmentation: Segmentation, segment: Segment, tissue: Tissue) -> tuple[object, ...]:
    """What a segment's shape depends on. The layer's array is kept alive by the segmentation, so its id is safe."""
    layer = segmentation.layers[segment.layer]
    return id(layer.array), layer.ijk_to_ras.tobytes(), segment.value, tissue


def _organ_sources(segmentation: Segmentation) -> set[tuple[object, ...]]:
    return {_source(segmentation, segment, tissue) for segment, tissue in organ_segments(segmentation)}
