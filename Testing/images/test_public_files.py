"""Every volume, names file and transform that Slicer and its tools wrote is read, or refused for what it is."""

import numpy as np
import SimpleITK as sitk

from sonosynth.images.label_names import named_segments
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.reading import read_ct
from sonosynth.images.transform_files import read_linear_transform

REFUSED = {
    "BSplineLinearCompositeTransform.h5": "linear",
    "Bspline-f-m.tfm": "several transforms",
    "TpsTransform.h5": "linear",
    "ColorTestInvalidColor.csv": "line",
    "ColorTestMissingName.csv": "no column Name",
    "rotationAndAffine.tfm": "several transforms",
}


def test_each_file_of_a_kind_that_we_take(real_data, refused):
    readers = {
        "*Color*": lambda path: len(named_segments(path)) > 1,
        "*.seg.nrrd": lambda path: len(read_segmentation(path).segments) >= 7,
        "CT*.nrrd": lambda path: read_ct(path).array.shape == sitk.ReadImage(path).GetSize()[::-1],
        "*.tfm": lambda path: np.linalg.det(read_linear_transform(path)) > 0,
        "*.h5": lambda path: np.linalg.det(read_linear_transform(path)) > 0,
    }
    for pattern, is_read in readers.items():
        paths = list(real_data.glob(f"formats/*/{pattern}"))
        assert paths
        for path in paths:
            if path.name in REFUSED:
                refused(lambda is_read=is_read, path=path: is_read(path), path, REFUSED[path.name])
            else:
                assert is_read(path), path
