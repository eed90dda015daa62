"""One file of a DICOM series. pydicom reads its header faster than ITK does; ITK unpacks compressed pixels."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from sonosynth.errors import InputError
from sonosynth.images.itk_files import array_of, itk_errors_as
from sonosynth.images.volume_file import LPS_TO_RAS, damaged, opening_bytes

_CT_IMAGE_CLASS = b"1.2.840.10008.5.1.4.1.1.2\0"
_TAGS = {
    keyword: Tag(keyword)
    for keyword in (
        *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "Modality", "ImageType"),
        *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleSlope", "RescaleIntercept"),
        *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "SpecificCharacterSet"),
        *("BitsAllocated", "BitsStored", "PixelRepresentation", "PixelData"),
    )
}
_LONGEST_HEADER_VALUE_BYTES = 256


@dataclass(frozen=True, eq=False)
class DicomSlice:
    """A slice, or a file that holds a whole volume. `size` is columns, rows and frames."""

    path: Path
    header: pydicom.Dataset
    series: tuple[object, ...]
    size: tuple[int, int, int]
    ijk_to_ras: np.ndarray

    @property
    def is_ct(self) -> bool:
        return _text(self.header, "Modality") == "CT"

    @property
    def title(self) -> str:
        with _pydicom_errors(self.path):
            parts = [str(self.header.get(key) or "") for key in ("Modality", "SeriesNumber", "SeriesDescription")]
        return " ".join(" ".join(parts).split())

    def read_into(self, plane: np.ndarray) -> None:
        """Fill rows x columns with the rescaled values."""
        with _pydicom_errors(self.path):
            values, slope, intercept = self._plain_values() or (self._values_by_itk(), 1.0, 0.0)
            if slope == 1 and intercept.is_integer() and values.dtype.kind != "f":
                plane[:] = values
                plane += plane.dtype.type(intercept)
            else:
                scaled = values * slope + intercept
                plane[:] = scaled if plane.dtype.kind == "f" else np.rint(scaled)

    def _plain_values(self) -> tuple[np.ndarray, float, float] | None:
        """The stored values, slope and intercept, if the file holds bare 16-bit words as most CTs do."""
        header = self.header
        is_bare = header.file_meta.TransferSyntaxUID in (ImplicitVRLittleEndian, ExplicitVRLittleEndian)
        if not (is_bare and _word(header, "BitsAllocated") == 16):
            return None
        columns, rows, _ = self.size
        start = header.get_item(_TAGS["PixelData"], keep_deferred=True).value_tell
        value_type = "<i2" if _word(header, "PixelRepresentation") else "<u2"
        values = np.fromfile(self.path, value_type, rows * columns, offset=start).reshape(rows, columns)
        if unused_bits := 16 - _word(header, "BitsStored"):  # they may hold anything
            values <<= unused_bits
            values >>= unused_bits
        return values, float(_text(header, "RescaleSlope") or 1), float(_text(header, "RescaleIntercept") or 0)

    def _values_by_itk(self) -> np.ndarray:
        with itk_errors_as(damaged(self.path)):
            return array_of(sitk.ReadImage(str(self.path), imageIO="GDCMImageIO"))[0]


def read_slice(path: Path) -> DicomSlice | None:
    """The header alone. None for what has no place in the patient: reports, scouts, screenshots and directories."""
    try:
        # Mapped, as pydicom seeks past each value, and each seek in a file is a call to the system.
        with _pydicom_errors(path), path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as mapped:
            header = pydicom.dcmread(mapped, defer_size=_LONGEST_HEADER_VALUE_BYTES, specific_tags=list(_TAGS.values()))
            if _TAGS["PixelData"] not in header:
                raise damaged(path)
            return _placed(path, header)
    except InputError:
        if _CT_IMAGE_CLASS in opening_bytes(path):
            raise
        return None


def _placed(path: Path, header: pydicom.Dataset) -> DicomSlice | None:
    size = _word(header, "Columns"), _word(header, "Rows"), int(_text(header, "NumberOfFrames") or 1)
    is_placed = size[2] > 1 or _text(header, "ImagePositionPatient")
    if "LOCALIZER" in _text(header, "ImageType") or _word(header, "SamplesPerPixel") > 1 or not is_placed:
        return None
    if size[2] > 1:
        return DicomSlice(path, header, (path,), size, np.eye(4))  # ITK places its frames
    position, axes, spacing_mm = (
        np.array(_text(header, key).split("\\"), float)
        for key in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :2] = axes.reshape(2, 3).T * spacing_mm[::-1]
    ijk_to_lps[:3, 3] = position
    series = _text(header, "SeriesInstanceUID"), size, *ijk_to_lps[:3, :2].round(3).ravel().tolist()
    return DicomSlice(path, header, series, size, LPS_TO_RAS @ ijk_to_lps)


def _text(header: pydicom.Dataset, keyword: str) -> str:
    """An ASCII value as it is stored: pydicom's checked conversion would take as long as reading the file."""
    element = header.get_item(_TAGS[keyword])
    value = "" if element is None else element.value or ""
    return (value.decode("ascii", "replace") if isinstance(value, bytes) else str(value)).strip(" \0")


def _word(header: pydicom.Dataset, keyword: str) -> int:
    element = header.get_item(_TAGS[keyword])
    return int.from_bytes(element.value, "little" if element.is_little_endian else "big")


@contextmanager
def _pydicom_errors(path: Path) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # about the small faults that scanners' files are full of
        try:
            yield
        except Exception as error:  # pydicom raises a dozen kinds for a damaged file
            raise damaged(path) from error
