"""Reading volumes and CTs."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.itk_files import open_itk_file
from sonosynth.images.nifti_files import open_nifti
from sonosynth.images.nrrd_files import open_nrrd
from sonosynth.images.volume import Volume
from sonosynth.images.volume_file import VolumeFile, is_dicom_file

NIFTI_ENDINGS = (".nii", ".nii.gz")
NRRD_ENDINGS = (".nrrd", ".nhdr")
METAIMAGE_ENDINGS = (".mha", ".mhd")
VOLUME_ENDINGS = (*NIFTI_ENDINGS, *NRRD_ENDINGS, *METAIMAGE_ENDINGS)

_FAT_OR_AIR_BELOW_HU = -30


def read_volume(path: str | Path) -> Volume:
    """A 3D volume with one finite number per voxel, from NIfTI, NRRD, MetaImage or DICOM."""
    return read_scalars(open_volume(path))


def read_ct(path: str | Path) -> Volume:
    """A volume in Hounsfield units."""
    file = open_volume(path)
    if "Segment0_ID" in file.fields:
        raise InputError(f"{path} is a segmentation, not a CT: give it as the labels.")
    volume = read_scalars(file)
    require_hounsfield(volume, str(path))
    return volume


def require_hounsfield(volume: Volume, source: str) -> None:
    """Refuse a volume with neither fat nor air on the Hounsfield scale. `source` opens the message."""
    if not any(plane.min() < _FAT_OR_AIR_BELOW_HU for plane in volume.array):
        raise InputError(
            f"{source} is not a CT in Hounsfield units (its values run from {volume.array.min():g} to "
            f"{volume.array.max():g}, and air is -1000): give the original CT, or give a label map as the labels."
        )


def open_volume(path: str | Path) -> VolumeFile:
    """Read and check the header alone."""
    path = Path(path)
    if path.is_dir():
        return _open_dicom(path)
    is_dicom = is_dicom_file(path)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty: copy or export it again.")
    name = path.name.lower()
    if name.endswith(NIFTI_ENDINGS):
        return open_nifti(path)
    if name.endswith(NRRD_ENDINGS):
        return open_nrrd(path)
    if name.endswith(METAIMAGE_ENDINGS):
        return open_itk_file(path, "MetaImageIO")
    if is_dicom:
        return _open_dicom(path)
    raise InputError(f"{path} is not a volume file: give one of {', '.join(VOLUME_ENDINGS)} or a DICOM folder.")


def _open_dicom(path: Path) -> VolumeFile:
    from sonosynth.images.dicom_series import open_dicom  # pydicom takes a tenth of a second to import

    return open_dicom(path)


def read_scalars(file: VolumeFile) -> Volume:
    if min(file.shape[:3]) == 1:
        raise InputError(f"{file.path} is a 2D image: give a 3D volume.")
    if file.shape[3] > 1:
        raise InputError(
            f"{file.path} has {file.shape[3]} values per voxel (colours, vectors, complex numbers or time points): "
            "give a single 3D volume."
        )
    array = file.read_array()[..., 0]
    if array.dtype.kind == "f" and not all(np.isfinite(plane).all() for plane in array):
        raise InputError(f"{file.path} holds NaN or infinity: set those voxels to -1000 in a CT, or 0 in labels.")
    return Volume(array, file.ijk_to_ras)
