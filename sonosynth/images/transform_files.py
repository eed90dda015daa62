"""Linear transforms as Slicer and ITK save them."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sonosynth.errors import InputError
from sonosynth.images.itk_files import itk_errors_as
from sonosynth.images.tables import read_text
from sonosynth.images.volume_file import LPS_TO_RAS

_BINARY_ENDINGS = (".h5", ".hdf5", ".mat")


def is_transform_file(path: Path) -> bool:
    ending = path.suffix.lower()
    return ending in (".tfm", *_BINARY_ENDINGS) or (ending == ".txt" and "FixedParameters" in read_text(path))


def read_linear_transform(path: Path) -> np.ndarray:
    """The to-parent RAS matrix that Slicer shows. The file holds its inverse, in LPS."""
    with itk_errors_as(InputError(f"{path} is not a readable transform: save it again from Slicer.")):
        transform = sitk.ReadTransform(str(path))
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(f"{path} is not a linear 3D transform: give one that only turns and moves the probe.")
    origin, *ends = (np.array(transform.TransformPoint(point)) for point in np.eye(4, 3, -1).tolist())
    from_parent_lps = np.eye(4)
    from_parent_lps[:3] = np.transpose([*(end - origin for end in ends), origin])
    return LPS_TO_RAS @ np.linalg.inv(from_parent_lps) @ LPS_TO_RAS
