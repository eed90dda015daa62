"""Taking segments out of a segmentation, and closing the hole that one leaves in an organ's label."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.label_map import organ_segments
from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.grids import edited, is_one_of, lattice_over, segment_mask, segments_of, widened
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

_SOLID_HOSTS = (Tissue.LIVER, Tissue.KIDNEY, Tissue.SPLEEN, Tissue.PANCREAS)
_LEAST_SHARE_OF_RIM = 0.5


def without_segments(segmentation: Segmentation, unwanted: Collection[Segment]) -> Segmentation:
    """A layer that held nothing else goes too, and the later ones are renumbered."""
    kept = [segment for segment in segmentation.segments if segment not in unwanted]
    layers: dict[int, Volume] = {}
    for number, layer in enumerate(segmentation.layers):
        values = [segment.value for segment in unwanted if segment.layer == number]
        if not values:
            layers[number] = layer
        elif any(segment.layer == number for segment in kept):
            layers[number] = layer.with_array(layer.array * ~is_one_of(layer.array, values))
    numbers = list(layers)
    segments = tuple(replace(segment, layer=numbers.index(segment.layer)) for segment in kept)
    return Segmentation(tuple(layers.values()), segments)


def heal_organ(segmentation: Segmentation, lesion: Volume, tissue: Tissue | None) -> Segmentation:
    """Give a removed lesion's unlabelled voxels to the organ that mostly surrounded it, if one did.

    A label map cuts a lesion out of its organ, and so does a brush that overwrites other segments.
    """
    # A kidney stone lies in the sinus, which is rightly unlabelled.
    hosts = (Tissue.GALLBLADDER,) if tissue in (Tissue.STONE, Tissue.POLYP) else _SOLID_HOSTS
    others = [segment for segment, kind in organ_segments(segmentation) if kind is not Tissue.BODY]
    for host in hosts:
        candidates = segments_of(segmentation, [host])
        for number in {segment.layer for segment in candidates}:
            layer = segmentation.layers[number]
            part = resample_nearest(layer, lattice_over(layer, widened(lesion.bounds_ras, 2 * layer.spacing_mm.max())))
            inside = resample_nearest(lesion, part).array
            rim = part.array[ndimage.binary_dilation(inside) & ~inside]
            counts = {each.value: np.count_nonzero(rim == each.value) for each in candidates if each.layer == number}
            hole = inside & (part.array == 0) & ~segment_mask(segmentation, others, part)
            if hole.any() and sum(counts.values()) >= _LEAST_SHARE_OF_RIM * len(rim):
                part.array[hole] = max(counts, key=counts.__getitem__)
                layers = (*segmentation.layers[:number], edited(layer, part), *segmentation.layers[number + 1 :])
                return replace(segmentation, layers=layers)
    return segmentation
