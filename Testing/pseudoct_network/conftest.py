import pytest

from sonosynth import Simulator
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.inference import load_model
from sonosynth.scanning.sweep import sweep_volume


@pytest.fixture(scope="session")
def a_sweep(sample_anatomy):
    simulator = Simulator(sample_anatomy)
    return sweep_volume(simulator, simulator.standard_view("right-kidney"), spacing_mm=1.2)


@pytest.fixture(scope="session")
def a_kidney_mask(sample_case, a_sweep) -> Volume:
    labels = sample_case.labels
    kidney = labels.mask(next(each for each in labels.segments if each.name == "kidney_right"))
    return resample_nearest(kidney, a_sweep)


@pytest.fixture(scope="session")
def the_model():
    return load_model(device="cpu")
