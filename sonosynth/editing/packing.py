"""Fewer layers for a file, in which each one takes the whole volume's room."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sonosynth.anatomy.label_map import lesion_segments, union_bounds
from sonosynth.editing.grids import lattice_over
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation


def with_lesions_packed(segmentation: Segmentation) -> Segmentation:
    """The layers that hold only lesions, joined into one on the finest of their grids unless they overlap."""
    lesions = [segment for segment, _ in lesion_segments(segmentation)]
    mixed = {segment.layer for segment in segmentation.segments if segment not in lesions}
    layers = {number: segmentation.layers[number] for number in sorted({each.layer for each in lesions} - mixed)}
    if len(layers) < 2:
        return segmentation
    finest = min(layers.values(), key=lambda layer: layer.voxel_mm3)
    grid = lattice_over(finest, union_bounds([layer.bounds_ras for layer in layers.values()]))
    pack = grid.with_array(np.zeros(grid.array.shape, np.min_scalar_type(len(lesions))))
    new_values: dict[tuple[int, int], int] = {}
    for number, layer in layers.items():
        block = pack.crop(pack.box_around(layer.bounds_ras))
        values = resample_nearest(layer, block).array
        if not block.array[values > 0].any():
            for segment in (each for each in lesions if each.layer == number):
                new_values[number, segment.value] = block.array[values == segment.value] = len(new_values) + 1
    packed = {number for number, _ in new_values}
    kept = [number for number in range(len(segmentation.layers)) if number not in packed]

    def moved(segment: Segment) -> Segment:
        if segment.layer in packed:
            return replace(segment, layer=len(kept), value=new_values[segment.layer, segment.value])
        return replace(segment, layer=kept.index(segment.layer))

    kept_layers = (segmentation.layers[number] for number in kept)
    return Segmentation((*kept_layers, pack), tuple(map(moved, segmentation.segments)))
