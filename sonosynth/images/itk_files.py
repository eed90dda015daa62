"""NRRD and MetaImage files, through SimpleITK."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sonosynth.errors import InputError
from sonosynth.images.volume_file import LPS_TO_RAS, VolumeFile, damaged, shape_of, unoriented

_STDERR = 2


@contextmanager
def itk_errors_as(error: InputError) -> Iterator[None]:
    """Raise `error` for ITK's many-line exceptions, and drop what its C libraries print straight to the terminal."""
    with ExitStack() as undo:
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:  # a desktop application may have no stderr
            saved = os.dup(_STDERR)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STDERR)
            os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        except RuntimeError as cause:
            raise error from cause


class _ImageBuffer:
    """Lends an image's voxels to numpy and keeps them alive, which SimpleITK's own view does not."""

    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self.view = sitk.GetArrayViewFromImage(image)
        interface = self.view.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def array_of(image: sitk.Image) -> np.ndarray:
    """The voxels without a copy."""
    return np.asarray(_ImageBuffer(image))


def read_header(path: Path, image_io: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def ijk_to_ras_of(header: sitk.ImageFileReader) -> np.ndarray:
    dimension = header.GetDimension()
    axes = min(dimension, 3)
    steps = np.reshape(header.GetDirection(), (dimension, dimension)) * header.GetSpacing()
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:axes, :axes] = steps[:axes, :axes]
    ijk_to_lps[:axes, 3] = header.GetOrigin()[:axes]
    return LPS_TO_RAS @ ijk_to_lps


def open_itk_file(path: Path, image_io: str) -> VolumeFile:
    failure = damaged(path)
    if path.suffix.lower() in (".nhdr", ".mhd"):
        failure = InputError(f"{path} or its data file is missing, truncated or damaged: copy both again.")
    with itk_errors_as(failure):
        header = read_header(path, image_io)
    components = header.GetNumberOfComponents()
    shape = shape_of(header.GetSize(), components)

    def read_array() -> np.ndarray:
        with itk_errors_as(failure):
            array = array_of(header.Execute())
        return array.reshape(shape) if components > 1 else np.moveaxis(array.reshape(-1, *shape[:3]), 0, -1)

    value_bytes = sitk.Image([1, 1], header.GetPixelID()).GetSizeOfPixelComponent()
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
    is_anatomical = fields.get("NRRD_space", "").startswith(("left", "right"))
    if image_io == "NrrdImageIO" and header.GetDimension() == 3 and not is_anatomical:  # ITK names no space in 4D
        raise unoriented(path)
    return VolumeFile(path, shape, value_bytes, ijk_to_ras_of(header), read_array, fields)
