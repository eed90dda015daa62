"""Reading segmentations: .seg.nrrd, named label maps and folders of masks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.label_names import named_segments, scheme_named, segments_in_extension
from sonosynth.images.label_schemes import SCHEMES
from sonosynth.images.label_values import checked_labels, cropped_if_sparse, separate_layers
from sonosynth.images.nifti_files import EXTENSIONS_FIELD
from sonosynth.images.reading import VOLUME_ENDINGS, open_volume, read_scalars
from sonosynth.images.segment_fields import segments_in_fields
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Box, Volume, bounding_box
from sonosynth.images.volume_file import MASKS_SUBFOLDER, VolumeFile, visible_files

Names = str | Path | Mapping[int, str] | None


def read_segmentation(path: str | Path, names: Names = None) -> Segmentation:
    """Read a .seg.nrrd, a label map, or a folder with one mask per organ.

    `names` says what a label map's values are: a names file, a scheme or a mapping. It replaces the names in a
    NIfTI header. In a .seg.nrrd it names only what Slicer called Segment_5 and so on, on loading a label map.
    """
    path = Path(path)
    if path.is_dir():
        return _from_masks(path)
    file = open_volume(path)
    segments = segments_in_fields(file.fields, file.shape[3], path)
    if not segments:
        return _from_label_map(file, names)
    if names is not None and file.shape[3] == 1:
        named = named_segments(names)
        segments = [named.get(own.value, own) if own.name == f"Segment_{own.value}" else own for own in segments]
    return _from_layers(file, segments)


def _from_layers(file: VolumeFile, segments: list[Segment]) -> Segmentation:
    layers, is_empty = [], True
    for layer in separate_layers(file):
        array, values = checked_labels(layer.array, str(file.path))
        layers.append(layer.with_array(array))
        is_empty &= not values
    if is_empty:
        raise InputError(f"{file.path} has only empty segments: paint an organ and save it again.")
    return Segmentation(tuple(layers), tuple(segments))


def _from_label_map(file: VolumeFile, names: Names) -> Segmentation:
    path = file.path
    named = (
        segments_in_extension(file.fields.get(EXTENSIONS_FIELD, ""), path) if names is None else named_segments(names)
    )
    array, values = checked_labels(read_scalars(file).array, str(path))
    if not values:
        raise InputError(f"{path} holds only zeros: give a label map with at least one organ.")
    if not named:
        beside = path.with_name(_stem(path) + ".json")
        raise InputError(
            f"{path} has numbers but no names: give --names a JSON file or colour table"
            f"{f' (perhaps {beside})' if beside.exists() else ''}, or a scheme: {' or '.join(SCHEMES)}."
        )
    unnamed = [value for value in values if value not in named]
    if len(unnamed) == len(values) or (unnamed and scheme_named(names)):
        source = names if isinstance(names, str | Path) else "the list of names"
        raise InputError(f"{path} has the label {unnamed[0]}, which {source} lacks: give the names it was made with.")
    segments = tuple(named.get(value) or Segment(f"label {value}", value) for value in values)
    return Segmentation((Volume(array, file.ijk_to_ras),), segments)


def _stem(path: Path) -> str:
    return re.sub(r"(\.seg)?\.\w+(\.gz)?$", "", path.name, flags=re.IGNORECASE)


def _from_masks(folder: Path) -> Segmentation:
    """Masks are read one at a time and share a layer unless they overlap."""
    if (folder / MASKS_SUBFOLDER).is_dir():
        folder /= MASKS_SUBFOLDER
    layers: list[Volume] = []
    segments: list[Segment] = []
    counts: Counter[int] = Counter()
    for path in visible_files(folder):
        if not path.name.lower().endswith(VOLUME_ENDINGS):
            continue
        mask = read_scalars(open_volume(path))
        box = bounding_box(mask.array)
        if box is None:
            continue
        inside = mask.array[box] != 0
        values = mask.array[box][inside]
        if values.min() != values.max():
            raise InputError(f"{path} is not a mask of one organ: give that file itself, or move it out of the folder.")
        free = (
            number for number, layer in enumerate(layers) if counts[number] < 255 and _fits(layer, mask, box, inside)
        )
        number = next(free, len(layers))
        if number == len(layers):
            layers.append(mask.with_array(np.zeros(mask.array.shape, np.uint8)))
        counts[number] += 1
        layers[number].array[box][inside] = counts[number]
        segments.append(Segment(_stem(path), counts[number], number))
        del mask
    if not segments:
        raise InputError(
            f"{folder} holds no mask with anything in it: give a folder of files such as liver.nii.gz, "
            "or a segmentation file."
        )
    return Segmentation((layers[0], *map(cropped_if_sparse, layers[1:])), tuple(segments))


def _fits(layer: Volume, mask: Volume, box: Box, inside: np.ndarray) -> bool:
    same_grid = layer.array.shape == mask.array.shape and np.allclose(layer.ijk_to_ras, mask.ijk_to_ras, atol=1e-4)
    return same_grid and not layer.array[box][inside].any()
