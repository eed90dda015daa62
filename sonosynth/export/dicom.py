"""DICOM ultrasound images and clips (PS3.3 A.6 and A.7), calibrated and marked as synthetic."""

from __future__ import annotations

import hashlib
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from sonosynth import __version__
from sonosynth.export.pictures import Picture, of_one_size
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path

_CENTIMETRES = 3
_FRAME_TIME_TAG = 0x00181063


@dataclass(frozen=True)
class _Layout:
    shape: tuple[int, ...]
    pixel_mm: float
    face_pixel: tuple[int, int]
    """The column and row of the centre of the probe's face."""


def write_dicom(pictures: Iterator[Picture], path: Path, frames_per_second: float) -> None:
    """One picture makes an Ultrasound Image, and more make an Ultrasound Multi-frame Image."""
    with atomic_path(path) as partial, tempfile.TemporaryFile(dir=partial.parent) as pixels:
        layouts, digest = _spool(of_one_size(pictures, path, and_scale=True), pixels)
        is_clip = len(layouts) > 1
        dataset = _dataset(layouts[0], f"{digest}/{frames_per_second if is_clip else ''}", 1, is_clip=is_clip)
        if is_clip:
            dataset.NumberOfFrames, dataset.FrameIncrementPointer = len(layouts), _FRAME_TIME_TAG
            dataset.FrameTime = format_number_as_ds(1000 / frames_per_second)
            dataset.CineRate = dataset.RecommendedDisplayFrameRate = max(round(frames_per_second), 1)
        pixels.write(b"\0" * (pixels.tell() % 2))
        pixels.seek(0)
        with open(pixels.fileno(), "rb", closefd=False) as stream:  # pydicom takes a true file object, on Windows too
            dataset.add_new("PixelData", "OB", stream)
            dataset.save_as(partial, enforce_file_format=True)


def write_dicom_series(pictures: Iterator[Picture], paths: Sequence[Path]) -> None:
    """An Ultrasound Image for each picture, all of one series."""
    with atomic_path(paths[0]) as first, tempfile.TemporaryFile(dir=first.parent) as pixels:
        layouts, digest = _spool(pictures, pixels)
        pixels.seek(0)
        for number, (layout, path) in enumerate(zip(layouts, paths, strict=True), 1):
            dataset = _dataset(layout, f"{digest}/series", number, is_clip=False)
            dataset.add_new("PixelData", "OB", pixels.read(int(np.prod(layout.shape))))
            if number == 1:
                dataset.save_as(first, enforce_file_format=True)
                continue
            with atomic_path(path) as partial:
                dataset.save_as(partial, enforce_file_format=True)


def _spool(pictures: Iterable[Picture], file: IO[bytes]) -> tuple[list[_Layout], str]:
    """The identifiers come from all the pixels, so those wait on disk until the last has been seen."""
    layouts, digest = [], hashlib.sha256()
    for picture in pictures:
        image_to_ras, pixel_mm = picture.placed()
        column, row = np.linalg.solve(image_to_ras, picture.probe_to_ras[:, 3])[:2].round(3)
        layouts.append(_Layout(picture.pixels.shape, pixel_mm, (round(column), round(row))))
        content = picture.pixels.tobytes()
        digest.update(repr(layouts[-1]).encode())
        digest.update(content)
        file.write(content)
    return layouts, digest.hexdigest()


def _uid(name: str) -> uid.UID:
    """Under 2.25, any UUID is a DICOM identifier (PS3.5 B.2). The same name gives the same one."""
    return uid.UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'sonosynth/{name}').int}")


def _dataset(layout: _Layout, series: str, number: int, *, is_clip: bool) -> Dataset:
    rows, columns, *colours = layout.shape
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.update(
        {
            "SOPClassUID": uid.UltrasoundMultiFrameImageStorage if is_clip else uid.UltrasoundImageStorage,
            "SOPInstanceUID": _uid(f"{series}/{number}"),
            "StudyInstanceUID": _uid(f"{series}/study"),
            "SeriesInstanceUID": _uid(series),
            # Nothing is taken from the input's header, and no clock is read.
            "PatientName": "SYNTHETIC^SonoSynth",
            "PatientID": "SONOSYNTH-SYNTHETIC",
            "PatientComments": SYNTHETIC_NOTE,
            "QualityControlSubject": "YES",
            **dict.fromkeys(("StudyDate", "ContentDate"), "20000101"),
            **dict.fromkeys(("StudyTime", "ContentTime"), "000000"),
            **dict.fromkeys(("PatientBirthDate", "PatientSex", "PatientOrientation"), ""),
            **dict.fromkeys(("ReferringPhysicianName", "AccessionNumber"), ""),
            **dict.fromkeys(("StudyDescription", "SeriesDescription"), "SYNTHETIC ultrasound, not for diagnosis"),
            **dict.fromkeys(("DerivationDescription", "ImageComments"), SYNTHETIC_NOTE),
            "StudyID": "SYNTHETIC",
            "SeriesNumber": 1,
            "InstanceNumber": number,
            "Modality": "US",
            "BodyPartExamined": "ABDOMEN",
            "Manufacturer": "SonoSynth",
            "SoftwareVersions": __version__,
            "ImageType": ["DERIVED", "SECONDARY", "ABDOMINAL", "0001"],
            "BurnedInAnnotation": "NO",
            "LossyImageCompression": "00",
            "Rows": rows,
            "Columns": columns,
            "SamplesPerPixel": 3 if colours else 1,
            "PhotometricInterpretation": "RGB" if colours else "MONOCHROME2",
            **({"PlanarConfiguration": 0} if colours else {"WindowCenter": 128, "WindowWidth": 256}),
            "BitsAllocated": 8,
            "BitsStored": 8,
            "HighBit": 7,
            "PixelRepresentation": 0,
            "SequenceOfUltrasoundRegions": [_region(layout)],
            # Ultrasound images need not have this, but ITK, and so Slicer, reads no region and would assume 1 mm.
            "PixelSpacing": [format_number_as_ds(layout.pixel_mm)] * 2,
        }
    )
    return dataset


def _region(layout: _Layout) -> Dataset:
    """The whole picture as one region of 2D tissue (PS3.3 C.8.5.5), which is what a viewer's ruler reads."""
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionFlags = 0
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = layout.shape[1] - 1, layout.shape[0] - 1
    region.ReferencePixelX0, region.ReferencePixelY0 = layout.face_pixel
    region.ReferencePixelPhysicalValueX = region.ReferencePixelPhysicalValueY = 0.0
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = _CENTIMETRES
    region.PhysicalDeltaX = region.PhysicalDeltaY = layout.pixel_mm / 10
    return region
