import numpy as np
import pytest

from sonosynth import Anatomy, InputError
from sonosynth.anatomy.tissues import TUMORS
from sonosynth.evaluation.protocol import realism_frames
from sonosynth.evaluation.simulated import load_simulated_polar
from sonosynth.images.writing import write_picture


def test_200_of_the_233_frames_cross_a_tumour_and_the_patient_is_left_healthy(sample_case):
    anatomy = Anatomy(sample_case.labels, detail=False)
    with_tumor = [np.isin(frame.tissues, TUMORS).any() for frame in realism_frames([anatomy])]
    assert with_tumor == [False] * 33 + [True] * 200
    assert anatomy.segmentation is sample_case.labels


def test_polar_images_are_read_and_fans_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        load_simulated_polar([tmp_path])
    write_picture(np.full((256, 256), 7, np.uint8), tmp_path / "images" / "0000.png")
    np.testing.assert_array_equal(load_simulated_polar([tmp_path, tmp_path]), np.full((2, 256, 256), 7))
    write_picture(np.zeros((480, 640), np.uint8), tmp_path / "images" / "0001.png")
    with pytest.raises(InputError, match="--polar"):
        load_simulated_polar([tmp_path])
