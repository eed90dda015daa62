import numpy as np
import pytest
from blocks import Block, ball

from sonosynth import InputError, ScanSettings, Tissue


@pytest.fixture(scope="module")
def scan():
    block = Block((Tissue.TUMOR_HYPERECHOIC, ball(60, 30)))

    def polar(**settings):
        block.simulator.settings = ScanSettings(**settings)
        return block.frame().polar[:, 64:192].astype(float)

    return polar


def as_decibels(polar, dynamic_range_db=60):
    return np.sqrt(polar + 0.5) / 16 * dynamic_range_db


def test_gain_is_in_decibels(scan):
    assert np.median(as_decibels(scan(gain_db=6)) - as_decibels(scan())) == pytest.approx(6, abs=0.2)


def test_tgc_changes_only_its_own_depths(scan):
    change = np.median(as_decibels(scan(tgc_db=(0, 0, 0, 8, 8))) - as_decibels(scan()), axis=1)
    assert change[:127] == pytest.approx(0, abs=0.1)
    assert change[192:] == pytest.approx(8, abs=0.3)


def test_halving_the_dynamic_range_doubles_the_contrast(scan):
    wide, narrow = (np.sqrt(scan(dynamic_range_db=range_db)[70:200]).std() for range_db in (100, 50))
    assert narrow / wide == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(
    "settings", [{"gain_db": np.nan}, {"gain_db": 99}, {"dynamic_range_db": 0}, {"tgc_db": ()}, {"tgc_db": (0, 99)}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match="give"):
        ScanSettings(**settings)
