"""NIfTI files. nibabel reads the header, as SimpleITK drops skewed affines and header extensions."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.volume_file import VolumeFile, damaged, shape_of, unoriented

EXTENSIONS_FIELD = "NIfTI extensions"
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**18
_NONSENSE = KeyError, ValueError, OverflowError
_MM_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}


def nifti_library(name: str, path: Path) -> Any:
    """Imported on first use, as Slicer bundles neither. isal inflates faster than Python's zlib and ITK's."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"{path} is NIfTI: run `pip install nibabel isal`, or use NRRD.") from error


def open_nifti(path: Path) -> VolumeFile:
    header = _read_header(path)
    if not 1 <= header["dim"][0] <= 7 or min(header.get_data_shape()) < 0:
        raise damaged(path)
    shape = shape_of(header.get_data_shape())
    stored = header.get_data_dtype()
    if stored.kind not in "iuf":
        raise InputError(f"{path} holds colours or complex numbers: give a volume with one number per voxel.")
    texts = (extension.content.decode("utf-8", "replace") for extension in header.extensions)
    return VolumeFile(
        path,
        shape,
        stored.itemsize,
        _ijk_to_ras(path, header),
        lambda: np.moveaxis(_read_values(path, header).reshape(-1, *shape[:3]), 0, -1),
        {EXTENSIONS_FIELD: "".join(texts)},
    )


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    igzip = nifti_library("isal.igzip", path)
    try:
        with path.open("rb") as file:
            yield igzip.IGzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except (OSError, EOFError, igzip.isal_zlib.error) as error:
        raise damaged(path) from error


def _read_header(path: Path) -> Any:
    nibabel = nifti_library("nibabel", path)
    with _opened(path) as stream:
        start = stream.read(348)
    with _opened(path) as stream:
        if start[344:] != b"n+1\0" and start[4:8] != b"n+2\0":
            raise InputError(f"{path} is not a NIfTI file, or is truncated: check it is the right file.")
        kind = nibabel.Nifti1Header if start[344:] == b"n+1\0" else nibabel.Nifti2Header
        try:
            header = kind.from_fileobj(stream, check=False)
            header.get_data_dtype(), header.get_slope_inter(), header.get_data_offset(), header.get_data_shape()
            header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # the standard reads 0 as 1; nibabel refuses it
            header.get_best_affine()
        except (nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError, *_NONSENSE) as error:
            raise damaged(path) from error
    return header


def _ijk_to_ras(path: Path, header: Any) -> np.ndarray:
    if header["sform_code"] <= 0 and header["qform_code"] <= 0:
        raise unoriented(path)
    ijk_to_ras = np.array(header.get_sform() if header["sform_code"] > 0 else header.get_qform(), float)
    ijk_to_ras[:3] *= _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    return ijk_to_ras


def nifti_planes(path: Path) -> Iterator[np.ndarray]:
    """The slices of a file that `open_nifti` accepts, one at a time, so that the whole is never in memory."""
    header = _read_header(path)
    _, rows, columns, _ = shape_of(header.get_data_shape())
    return (block.reshape(rows, columns) for block in _blocks(path, header, rows * columns))


def _read_values(path: Path, header: Any) -> np.ndarray:
    (values,) = _blocks(path, header, math.prod(header.get_data_shape()))
    return values


def _blocks(path: Path, header: Any, block_voxels: int) -> Iterator[np.ndarray]:
    slope, intercept = header.get_slope_inter()
    with _opened(path) as stream:
        stream.seek(max(header.get_data_offset(), header.single_vox_offset))
        for _ in range(math.prod(header.get_data_shape()) // block_voxels):
            values = np.empty(block_voxels, header.get_data_dtype())
            target = values.view(np.uint8).data
            for start in range(0, len(target), _CHUNK_BYTES):
                chunk = target[start : start + _CHUNK_BYTES]
                if stream.readinto(chunk) < len(chunk):
                    raise damaged(path)
            if not values.dtype.isnative:
                values = values.byteswap(inplace=True).view(values.dtype.newbyteorder())
            yield values if slope is None or (slope, intercept) == (1, 0) else _scaled(values, slope, intercept)
        stream.read(1)  # reaches the checksum


def _scaled(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Most scaled CTs only subtract 1024, which is done in place."""
    if values.dtype.kind in "iu" and values.itemsize == 2 and slope == 1 and intercept.is_integer():
        ends = intercept, int(values.min()) + intercept, int(values.max()) + intercept
        if all(-(2**15) <= end < 2**15 for end in ends):
            values = values.view(np.int16)
            values += np.int16(intercept)
            return values
    values = values.astype(np.float32, copy=False)
    values *= slope
    values += intercept
    return values
