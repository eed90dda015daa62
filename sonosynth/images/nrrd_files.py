"""NRRD files. ITK reads every header, and the voxels of all but the usual layered segmentation."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sonosynth.images.compression import gzip_library
from sonosynth.images.itk_files import open_itk_file
from sonosynth.images.volume_file import VolumeFile, damaged

_BYTE_TYPES = ("uint8", "uint8_t", "uchar", "unsigned char")
_ELSEWHERE = {"datafile", "lineskip", "byteskip"}


def open_nrrd(path: Path) -> VolumeFile:
    """Layers of gzipped bytes, as Slicer saves them, are unpacked a slice at a time: most of such a file is zeros."""
    file = open_itk_file(path, "NrrdImageIO")
    if file.shape[3] == 1:
        return file
    layout, start = _layout(path)
    is_usual = (
        layout.get("type") in _BYTE_TYPES
        and layout.get("encoding") in ("gzip", "gz")
        and layout.get("spacedirections", "").startswith("none")
        and layout.get("sizes", "").split() == [str(size) for size in file.shape[::-1]]
        and not _ELSEWHERE & layout.keys()
    )
    return replace(file, stream_slices=partial(_unpacked_slices, path, start, file.shape)) if is_usual else file


def _layout(path: Path) -> tuple[dict[str, str], int]:
    """The header's fields that ITK keeps to itself, and where the voxels start."""
    layout = {}
    with path.open("rb") as stream:
        while line := stream.readline().strip():
            key, _, text = line[:200].decode("ascii", "replace").partition(": ")
            layout[key.replace(" ", "").lower()] = text.strip().lower()
        return layout, stream.tell()


def _unpacked_slices(path: Path, start: int, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    gzip = gzip_library()
    size = math.prod(shape[1:])
    with path.open("rb") as packed:
        packed.seek(start)
        try:
            stream = gzip.GzipFile(fileobj=packed)
            for _ in range(shape[0]):
                yield np.frombuffer(stream.read(size), np.uint8).reshape(shape[1:])
            if stream.read(1):  # reaches the checksum
                raise damaged(path)
        except (OSError, EOFError, ValueError, getattr(gzip, "isal_zlib", zlib).error) as error:
            raise damaged(path) from error
