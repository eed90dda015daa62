"""A small picture of what a step wrote, read back from its output."""

from __future__ import annotations

import gzip
import re
from contextlib import closing
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from PIL import Image, ImageOps

from sonosynth.anatomy.naming import tissue_of
from sonosynth.editing.lesion_records import list_lesions
from sonosynth.editing.measuring import measure_lesion
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.reading import read_volume
from sonosynth.images.resampling import ras_grid, resample_nearest

TILE_SIZE = (320, 240)

_CT_WINDOW_HU = (-200, 300)


def preview(command: str, output: Path) -> np.ndarray | None:
    """RGB of `TILE_SIZE`, or None if the command writes no image."""
    match command:
        case "simulate":
            parts = [_first_frame(min(output.glob("images/[!.]*")) if output.is_dir() else output)]
        case "lesion":
            parts = [_coronal_labels(output)]
        case "breathe":
            states = len(list(output.glob("labels_*")))
            parts = [_coronal_labels(output / f"labels_{number}.seg.nrrd") for number in (0, states // 2)]
        case "sweep":
            parts = [_middle_slice(output)]
        case "prepare":
            parts = [_middle_slice(output / "us.nrrd"), _middle_slice(output / "ct.nrrd", _CT_WINDOW_HU)]
        case "pseudo-ct":
            parts = [_middle_slice(output, _CT_WINDOW_HU)]
        case _:
            return None
    size = TILE_SIZE[0] // len(parts), TILE_SIZE[1]
    return np.hstack([np.asarray(ImageOps.pad(part.convert("RGB"), size)) for part in parts])


def _first_frame(path: Path) -> Image.Image:
    match path.suffix.lower():
        case ".dcm":
            from pydicom.pixels import pixel_array

            return Image.fromarray(pixel_array(path, index=0))
        case ".mp4":
            from imageio_ffmpeg import read_frames

            with closing(read_frames(str(path.absolute()))) as frames:
                return Image.frombytes("RGB", next(frames)["size"], next(frames))
        case ".nrrd":
            with path.open("rb") as file:
                return _first_of_sequence(file)
        case ".mrb":
            with ZipFile(path) as bundle, bundle.open(bundle.namelist()[0]) as member:
                return _first_of_sequence(member)
    with Image.open(path) as picture:
        return picture.convert("RGB")


def _first_of_sequence(file: IO[bytes]) -> Image.Image:
    """A reader of volumes would load every frame."""
    header = b"".join(iter(file.readline, b"\n"))
    columns, rows = map(int, re.findall(rb"\nsizes: (\d+) (\d+)", header)[0])
    return Image.frombytes("L", (columns, rows), gzip.GzipFile(fileobj=file, mode="rb").read(columns * rows))


def _middle_slice(path: Path, window: tuple[float, float] | None = None) -> Image.Image:
    """The slice in the middle of those that hold anything, in its true proportions."""
    volume = read_volume(path)
    filled = np.flatnonzero(volume.array.max(axis=(1, 2)) > volume.array.min())
    values = volume.array[filled[len(filled) // 2] if filled.size else 0]
    picture = Image.fromarray(np.interp(values, window or (0, max(values.max(), 1e-9)), (0, 255)).astype(np.uint8))
    size_mm = volume.spacing_mm[:2] * picture.size
    return picture.resize(np.ceil(size_mm / size_mm.max() * TILE_SIZE[0]).astype(int).tolist())


def _coronal_labels(path: Path) -> Image.Image:
    """Through the newest lesion, or else through the middle of the case."""
    labels = read_segmentation(path)
    bounds_ras = labels.layers[0].bounds_ras
    size = next((measure_lesion(labels, lesion) for lesion in list_lesions(labels)[-1:]), None)
    through_ras = bounds_ras.mean(axis=0) if size is None else size.centre_ras
    grid = ras_grid(bounds_ras, np.ptp(bounds_ras, axis=0).max() / TILE_SIZE[0], through_ras)
    row = round(float((grid.ras_to_ijk @ [*through_ras, 1])[1]))
    plane = grid.crop((slice(0, grid.array.shape[0]), slice(row, row + 1), slice(0, grid.array.shape[2])))
    layers = [resample_nearest(layer, plane).array[::-1, 0, ::-1] for layer in labels.layers]
    colours = np.zeros((*layers[0].shape, 3), np.uint8)
    for segment in labels.segments:
        if (tissue := tissue_of(segment)) is not None:
            colours[layers[segment.layer] == segment.value] = tissue.color
    return Image.fromarray(colours)
