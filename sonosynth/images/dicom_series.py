"""A CT as a folder of DICOM slices."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.dicom_slices import DicomSlice, read_slice
from sonosynth.images.itk_files import open_itk_file
from sonosynth.images.volume_file import VolumeFile, is_dicom_file, visible_files

_EVEN_WITHIN_SLICES = 0.2


def open_dicom(path: Path) -> VolumeFile:
    """The one CT series of a folder, or the series that a file belongs to."""
    folder = path if path.is_dir() else path.parent
    series = defaultdict(list)
    for file in visible_files(folder):
        if is_dicom_file(file) and (found := read_slice(file)):
            series[found.series].append(found)
    if path.is_dir():
        slices = _only_series(folder, list(series.values()))
    else:
        slices = next((group for group in series.values() if any(found.path == path for found in group)), [])
        if not slices:
            raise InputError(f"{path} is DICOM, but no readable slice of a scan: give a CT slice or its folder.")
    return open_itk_file(slices[0].path, "GDCMImageIO") if len(slices) == 1 else _stack(path, slices)


def _only_series(folder: Path, series: list[list[DicomSlice]]) -> list[DicomSlice]:
    stacks = [group for group in series if len(group) * group[0].size[2] > 1]
    stacks = [group for group in stacks if group[0].is_ct] or stacks
    if not stacks:
        raise InputError(f"{folder} holds no DICOM series: give the folder that the slices lie in, or a volume file.")
    if len(stacks) > 1:
        listed = "; ".join(f"{group[0].title!r}, {len(group)} files, as {group[0].path.name}" for group in stacks[:8])
        raise InputError(f"{folder} holds {len(stacks)} series ({listed}): give one file of the series to use.")
    return stacks[0]


def _stack(path: Path, slices: list[DicomSlice]) -> VolumeFile:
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
        for found, target in zip(slices, array, strict=True):
            found.read_into(target[..., 0])
        return array

    return VolumeFile(path, (len(slices), rows, columns, 1), value_type.itemsize, ijk_to_ras, read_array)
