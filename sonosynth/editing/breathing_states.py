"""A breath as a series of whole cases, each of which scans like the live patient at that moment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.label_map import DRAWN_VOXEL_TAG, GENERATED_TAG, organ_segments
from sonosynth.anatomy.tissues import LESIONS, Tissue
from sonosynth.editing.breathing import DEFAULT_DEPTH_MM, Breathing, require_depth, require_model
from sonosynth.editing.grids import cropped_to_content, lattice_over, pasted, segments_of, tissue_mask, widened
from sonosynth.editing.lesion_records import LESION_TAG
from sonosynth.editing.pushing import PUSHED_TAG
from sonosynth.editing.refinement import drawn_voxel_tag
from sonosynth.editing.skeleton import SKELETON
from sonosynth.editing.small_organs import small_organs
from sonosynth.editing.warping import Displacement, moved_ct, moved_labels
from sonosynth.errors import require_within
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

DEFAULT_STATES = 8
MAX_STATES = 64

_ORGANS = (Tissue.SPLEEN, Tissue.KIDNEY, Tissue.GALLBLADDER, Tissue.PANCREAS, Tissue.ADRENAL, Tissue.DUODENUM, *LESIONS)


@dataclass(frozen=True, eq=False)
class BreathingState:
    """States that mirror each other, breathing in and out, share one segmentation and one CT."""

    phase: float
    segmentation: Segmentation
    ct: Volume | None


def require_cycle(count: int, depth_mm: float, model: str) -> None:
    require_within("number of breathing states", count, 2, MAX_STATES)
    require_depth(depth_mm)
    require_model(model)


def breathing_states(
    anatomy: Anatomy,
    count: int = DEFAULT_STATES,
    depth_mm: float = DEFAULT_DEPTH_MM,
    model: str = "diaphragm",
    *,
    with_ct: bool = True,
) -> Iterator[BreathingState]:
    """One cycle at even phases, starting from the input. Bad settings are refused at once; states come one by one.

    Each holds the input's segments followed by the anatomy's generated ones, so that those are not generated anew.
    """
    require_cycle(count, depth_mm, model)
    breathing = Breathing(anatomy, model)
    mover = CaseMover(with_generated(anatomy), anatomy.ct if with_ct else None, keep_volumes=model != "paper")

    def states() -> Iterator[BreathingState]:
        breathing_in = []
        for number in range(count // 2 + 1):
            breathing_in.append(mover.moved(breathing.displacement(number / count, depth_mm)))
            yield BreathingState(number / count, *breathing_in[-1])
        for number in range(count // 2 + 1, count):
            yield BreathingState(number / count, *breathing_in[count - number])

    return states()


class CaseMover:
    """Moves labels by nearest neighbour and a CT by interpolation. Bone and cartilage keep every voxel."""

    def __init__(self, segmentation: Segmentation, ct: Volume | None, *, keep_volumes: bool) -> None:
        self._segmentation, self._ct = segmentation, ct
        self._ct_bone = None if ct is None else tissue_mask(segmentation, SKELETON, ct)
        self._bones = self._values(SKELETON)
        organs = self._values(_ORGANS if keep_volumes else ())
        self._small_organs = list(map(small_organs, segmentation.layers, organs))

    def moved(self, displacement: Displacement) -> tuple[Segmentation, Volume | None]:
        if displacement.moving_ras is None:
            return self._segmentation, self._ct
        layers = []
        for layer, bones, organs in zip(self._segmentation.layers, self._bones, self._small_organs, strict=True):
            if (part := moved_labels(layer, displacement, bones)) is not None:
                layer = pasted(layer, part)
                for organ in organs:
                    layer = organ.evened_out(layer, displacement, bones)
            layers.append(layer)
        # How a lesion was made, and what it pushed aside, hold at rest only.
        segments = tuple(
            replace(
                segment, tags={key: text for key, text in segment.tags.items() if key not in (PUSHED_TAG, LESION_TAG)}
            )
            for segment in self._segmentation.segments
        )
        ct = None if self._ct is None else moved_ct(self._ct, displacement, self._ct_bone)
        return Segmentation(tuple(layers), segments), ct

    def _values(self, tissues: tuple[Tissue, ...]) -> list[list[int]]:
        segments = segments_of(self._segmentation, tissues)
        numbers = range(len(self._segmentation.layers))
        return [[segment.value for segment in segments if segment.layer == number] for number in numbers]


def with_generated(anatomy: Anatomy) -> Segmentation:
    """The anatomy's segmentation, with what was filled in or generated as a last layer."""
    given = anatomy.segmentation or Segmentation((), ())
    if any(GENERATED_TAG in segment.tags for segment in given.segments):
        return given
    generated = anatomy.generated_segments()
    layer = cropped_to_content(generated.layers[0]) or generated.layers[0]
    tags = {}
    if organs := organ_segments(given):
        layer = _fitted(layer, given.layers[organs[0][0].layer])
        tags = {DRAWN_VOXEL_TAG: drawn_voxel_tag(layer)}
    added = tuple(replace(each, layer=len(given.layers), tags={**each.tags, **tags}) for each in generated.segments)
    return Segmentation((*given.layers, layer), (*given.segments, *added))


def _fitted(layer: Volume, labels: Volume) -> Volume:
    """A file keeps all layers on one grid that covers them, which should be the input's wherever that can be."""
    voxel_mm = layer.spacing_mm.max()
    overhang_mm = (layer.bounds_ras - labels.bounds_ras) * [[-1], [1]]
    is_slight = (overhang_mm > 0.01) & (overhang_mm <= 1.01 * voxel_mm)
    if labels.voxel_mm3 < 0.99 * layer.voxel_mm3:
        return layer.crop(layer.box_around(np.where(is_slight, widened(layer.bounds_ras, -voxel_mm), layer.bounds_ras)))
    return resample_nearest(layer, lattice_over(labels, np.where(is_slight, labels.bounds_ras, layer.bounds_ras)))
