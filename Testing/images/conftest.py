import numpy as np
import pytest

from sonosynth.errors import InputError
from sonosynth.images.volume import Volume


@pytest.fixture
def refused(capfd):
    """Check that a call raises a one-line InputError holding each of the words, and prints nothing."""

    def check(call, *words):
        with pytest.raises(InputError) as caught:
            call()
        message = str(caught.value)
        assert "\n" not in message
        assert all(str(word) in message for word in words), message
        assert capfd.readouterr() == ("", "")

    return check


@pytest.fixture
def a_ct():
    array = np.random.default_rng(0).integers(-1000, 1500, (9, 12, 14)).astype(np.int16)
    return Volume(array, np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]]))


@pytest.fixture
def a_label_map(a_ct):
    array = np.zeros(a_ct.array.shape, np.uint8)
    array[1:7, 2:9, 1:6] = 5
    array[2:4, 3:5, 8:11] = 2
    return a_ct.with_array(array)
