"""Writing volumes, segmentations, pictures and clips. Each is written whole or not at all, and marked as synthetic."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from sonosynth.errors import InputError, require_within
from sonosynth.images.compression import FAST_COMPRESSION, packing_into
from sonosynth.images.nifti_files import nifti_library
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segment_fields import FORMAT_VERSION, VERSION_FIELD, fields_of_segment
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume, transform_points
from sonosynth.images.volume_file import LPS_TO_RAS, require_within_limit

_NRRD_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\n", "\0": ""})


def require_ending(path: str | Path, *endings: str) -> str:
    """Which of the endings the name has. Call it before long work, to refuse a wrong name early."""
    for ending in endings:
        if Path(path).name.lower().endswith(ending):
            return ending
    raise InputError(f"{path} has the wrong ending: end its name with {' or '.join(endings)}.")


def write_volume(volume: Volume, path: str | Path, note: str = SYNTHETIC_NOTE) -> None:
    """Write NIfTI or NRRD, by the name's ending. NIfTI keeps 80 characters of the note."""
    ending = require_ending(path, ".nii.gz", ".nii", ".nrrd")
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    array = array.astype(np.float32) if array.dtype == np.float16 else array
    if ending == ".nrrd":
        _write_nrrd(Path(path), [array], volume.ijk_to_ras, {"SonoSynth_Note": note})
        return
    image = nifti_library("nibabel", Path(path)).Nifti1Image(array.T, volume.ijk_to_ras, dtype=array.dtype)
    image.set_sform(volume.ijk_to_ras, "scanner")
    image.set_qform(volume.ijk_to_ras, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = note
    with (
        atomic_path(path) as partial,
        partial.open("wb") as file,
        packing_into(file) if ending == ".nii.gz" else file as stream,
    ):
        image.to_stream(stream)


def write_segmentation(segmentation: Segmentation, path: str | Path) -> None:
    """Write Slicer's .seg.nrrd. It has one grid, so all layers go on the finest one's, grown to cover them."""
    require_ending(path, ".nrrd")
    if not segmentation.segments:
        raise InputError(f"{path} would have no segments: add one before saving.")
    grid = _common_grid(segmentation.layers)
    require_within_limit(Path(path), (*grid.array.shape, len(segmentation.layers)), 1)
    fields = {
        VERSION_FIELD: FORMAT_VERSION,
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    boxes = [grid.box_around(layer.bounds_ras) for layer in segmentation.layers]
    for number, segment in enumerate(segmentation.segments):
        extent = " ".join(f"{side.start} {side.stop - 1}" for side in boxes[segment.layer][::-1])
        fields |= fields_of_segment(segment, number, extent)
    value_type = np.min_scalar_type(max(int(layer.array.max()) for layer in segmentation.layers))
    arrays = []
    for layer, box in zip(segmentation.layers, boxes, strict=True):
        arrays.append(np.zeros(grid.array.shape, value_type))  # pages that stay zero take no memory
        arrays[-1][box] = resample_nearest(layer, grid.crop(box)).array
    _write_nrrd(Path(path), arrays, grid.ijk_to_ras, fields)


def write_picture(array: np.ndarray, path: str | Path, pixel_mm: float | None = None) -> None:
    """Write a PNG from uint8 rows x columns, grey or with three colours."""
    require_ending(path, ".png")
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", SYNTHETIC_NOTE)
    scale = {} if pixel_mm is None else {"dpi": (25.4 / pixel_mm,) * 2}
    with atomic_path(path) as partial:
        _picture(array).save(partial, "PNG", pnginfo=notes, compress_level=FAST_COMPRESSION, **scale)


def write_clip(arrays: Iterable[np.ndarray], path: str | Path, frames_per_second: float) -> None:
    """Write a GIF that loops."""
    require_ending(path, ".gif")
    require_within("frame rate", frames_per_second, 0.1, 50, "frames per second")
    pictures = [_picture(array) for array in arrays]
    if len({picture.size for picture in pictures}) != 1:
        raise InputError(f"{path} would have no frames, or frames of different sizes: give frames of one size.")
    # GIF counts in hundredths of a second. Rounding the times, not the delays, keeps the clip's length.
    delays_ms = np.diff(np.rint(np.arange(len(pictures) + 1) * 100 / frames_per_second).astype(int)) * 10
    with atomic_path(path) as partial:
        pictures[0].save(
            partial,
            "GIF",
            save_all=True,
            append_images=pictures[1:],
            duration=delays_ms.tolist(),
            loop=0,
            comment=SYNTHETIC_NOTE,
            optimize=False,
        )


def _picture(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
        raise InputError(f"A picture cannot be {array.dtype} of shape {array.shape}: give uint8, grey or RGB.")
    return Image.fromarray(array)


def _common_grid(layers: tuple[Volume, ...]) -> Volume:
    # Rounded, so that the first of equally fine layers gives the lattice.
    finest = min(layers, key=lambda layer: float(f"{layer.voxel_mm3:.4g}"))
    corners_ijk = np.concatenate(
        [
            transform_points(
                finest.ras_to_ijk @ layer.ijk_to_ras,
                list(product(*((-0.5, size - 0.5) for size in layer.array.shape[::-1]))),
            )
            for layer in layers
        ]
    )
    first, last = np.floor(corners_ijk.min(axis=0) + 0.501), np.ceil(corners_ijk.max(axis=0) - 0.501)
    ijk_to_ras = finest.ijk_to_ras.astype(float)
    ijk_to_ras[:3, 3] = transform_points(finest.ijk_to_ras, first)
    return Volume(np.broadcast_to(np.uint8(0), tuple((last - first + 1).astype(int)[::-1])), ijk_to_ras)


def _write_nrrd(path: Path, layers: list[np.ndarray], ijk_to_ras: np.ndarray, fields: Mapping[str, str]) -> None:
    """Written here because SimpleITK would copy the voxels twice and call the layers a vector."""
    *steps, origin = (f"({x!r},{y!r},{z!r})" for x, y, z in (LPS_TO_RAS @ ijk_to_ras)[:3].T.tolist())
    axes = [(str(size), step, "domain") for size, step in zip(layers[0].shape[::-1], steps, strict=True)]
    if len(layers) > 1:
        axes.insert(0, (str(len(layers)), "none", "list"))
    sizes, directions, kinds = map(" ".join, zip(*axes, strict=True))
    value_type = layers[0].dtype
    lines = [
        "NRRD0004",
        f"type: { {'float32': 'float', 'float64': 'double'}.get(value_type.name, value_type.name) }",
        f"dimension: {len(axes)}",
        "space: left-posterior-superior",
        f"sizes: {sizes}",
        f"space directions: {directions}",
        f"kinds: {kinds}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
    ]
    for key, text in {"SonoSynth_Note": SYNTHETIC_NOTE, **fields}.items():
        lines.append(f"{key}:={text.translate(_NRRD_ESCAPES)}")
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write("\n".join([*lines, "\n"]).encode("utf-8", "surrogateescape"))
        with packing_into(file) as stream:
            for planes in zip(*layers, strict=True):
                stream.write(np.stack(planes, axis=-1).astype(value_type.newbyteorder("<"), copy=False).tobytes())
