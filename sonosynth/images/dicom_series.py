"""A CT as a folder of DICOM slices."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sonosynth.errors import InputError
from sonosynth.images.itk_files import array_of, ijk_to_ras_of, itk_errors_as, open_itk_file, read_header
from sonosynth.images.volume_file import VolumeFile, damaged, unreadable, visible_files

_IMAGE_IO = "GDCMImageIO"
_SERIES_UID, _SERIES_NUMBER, _DESCRIPTION = "0020|000e", "0020|0011", "0008|103e"
_MODALITY, _IMAGE_TYPE, _POSITION = "0008|0060", "0008|0008", "0020|0032"
_CT_IMAGE_CLASS = b"1.2.840.10008.5.1.4.1.1.2\0"
_EVEN_WITHIN_SLICES = 0.2


@dataclass(frozen=True, eq=False)
class _Slice:
    path: Path
    series: tuple[object, ...]
    title: str
    is_ct: bool
    size: tuple[int, ...]
    ijk_to_ras: np.ndarray


def is_dicom_file(path: Path) -> bool:
    return _opening(path)[128:132] == b"DICM"


def _opening(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(512)
    except OSError as error:
        raise unreadable(path, error) from error


def open_dicom(path: Path) -> VolumeFile:
    """The one CT series of a folder, or the series that a file belongs to."""
    folder = path if path.is_dir() else path.parent
    series = defaultdict(list)
    for file in visible_files(folder):
        if is_dicom_file(file) and (found := _read_slice(file)):
            series[found.series].append(found)
    if path.is_dir():
        slices = _only_series(folder, list(series.values()))
    else:
        slices = next((group for group in series.values() if any(found.path == path for found in group)), [])
        if not slices:
            raise InputError(f"{path} is DICOM, but no readable slice of a scan: give a CT slice or its folder.")
    return open_itk_file(slices[0].path, _IMAGE_IO) if len(slices) == 1 else _stack(path, slices)


def _read_slice(path: Path) -> _Slice | None:
    """None for what has no place in the patient: reports, scouts, screenshots and directories."""
    try:
        with itk_errors_as(damaged(path)):
            header = read_header(path, _IMAGE_IO)
    except InputError:
        if _CT_IMAGE_CLASS in _opening(path):
            raise
        return None

    def tag(key: str) -> str:
        return header.GetMetaData(key).strip() if header.HasMetaDataKey(key) else ""

    size = header.GetSize()
    if "LOCALIZER" in tag(_IMAGE_TYPE) or header.GetNumberOfComponents() > 1 or not (tag(_POSITION) or size[2] > 1):
        return None
    ijk_to_ras = ijk_to_ras_of(header)
    series = tag(_SERIES_UID), size, *ijk_to_ras[:3, :2].round(3).ravel(), path if size[2] > 1 else None
    title = " ".join(f"{tag(_MODALITY)} {tag(_SERIES_NUMBER)} {tag(_DESCRIPTION)}".split())
    return _Slice(path, series, title, tag(_MODALITY) == "CT", size, ijk_to_ras)


def _only_series(folder: Path, series: list[list[_Slice]]) -> list[_Slice]:
    stacks = [group for group in series if len(group) * group[0].size[2] > 1]
    stacks = [group for group in stacks if group[0].is_ct] or stacks
    if not stacks:
        raise InputError(f"{folder} holds no DICOM series: give the folder that the slices lie in, or a volume file.")
    if len(stacks) > 1:
        listed = "; ".join(f"{group[0].title!r}, {len(group)} files, as {group[0].path.name}" for group in stacks[:8])
        raise InputError(f"{folder} holds {len(stacks)} series ({listed}): give one file of the series to use.")
    return stacks[0]


def _stack(path: Path, slices: list[_Slice]) -> VolumeFile:
    """The step between slices comes from their positions, so a tilted gantry gives a skewed grid."""
    normal = np.cross(*slices[0].ijk_to_ras[:3, :2].T)
    slices = sorted(slices, key=lambda found: found.ijk_to_ras[:3, 3] @ normal)
    positions = np.array([found.ijk_to_ras[:3, 3] for found in slices])
    ijk_to_ras = slices[0].ijk_to_ras.copy()
    ijk_to_ras[:3, 2] = step = (positions[-1] - positions[0]) / (len(slices) - 1)
    gaps_mm = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps_mm.min() < 1e-3:
        raise InputError(f"{path} has several slices at one position: keep one copy or phase in the folder.")
    strays_mm = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(slices)), axis=1)
    if strays_mm.max() > _EVEN_WITHIN_SLICES * np.linalg.norm(step):
        raise InputError(
            f"{path} has slices {gaps_mm.min():.3g} to {gaps_mm.max():.3g} mm apart: replace missing or damaged "
            "files, or load the series in Slicer and save it as NRRD."
        )
    columns, rows, _ = slices[0].size
    value_type = np.dtype(np.int16 if slices[0].is_ct else np.float32)

    def read_array() -> np.ndarray:
        array = np.empty((len(slices), rows, columns, 1), value_type)
        pixel_type = sitk.sitkInt16 if slices[0].is_ct else sitk.sitkFloat32
        for found, target in zip(slices, array, strict=True):
            with itk_errors_as(damaged(found.path)):
                target[..., 0] = array_of(sitk.ReadImage(str(found.path), pixel_type, _IMAGE_IO))[0]
        return array

    return VolumeFile(path, (len(slices), rows, columns, 1), value_type.itemsize, ijk_to_ras, read_array)
