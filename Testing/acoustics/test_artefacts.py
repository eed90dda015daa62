import numpy as np
import pytest
from blocks import Block, ball, decibels, slab

from sonosynth import Probe, ScanSettings, Tissue

T = Tissue


@pytest.fixture(scope="module")
def clear():
    return Block()


def change_db(block, clear):
    """Against the same place in plain liver, so that the texture cancels."""
    return 10 * np.log10(block.simulator.echoes(block.pose).mean_power / clear.simulator.echoes(clear.pose).mean_power)


def rod(depth_mm, width_mm, thickness_mm):
    return lambda r, depth, _: (2 * r / width_mm) ** 2 + (2 * (depth - depth_mm) / thickness_mm) ** 2 < 1


@pytest.mark.parametrize(("tissue", "shape"), [(T.BONE, rod(4, 14, 8)), (T.STONE, ball(50, 10))])
def test_a_rib_or_stone_is_bright_with_a_clean_shadow(clear, tissue, shape):
    block = Block((tissue, shape))
    change = change_db(block, clear)
    assert block.central(change, -2, 52, 2).max() > 15
    assert block.central(change, 70, 120, 2).max() < -10
    assert abs(block.central(change, 70, 120, 55)[:, :10].mean()) < 1.5


def test_gas_leaves_a_dirtier_shadow_than_bone(clear):
    gas, bone = (Block((tissue, slab(40, 60))) for tissue in (T.GAS, T.BONE))
    behind_gas, behind_bone = (decibels(block.central(block.mean_power(), 55, 75)) for block in (gas, bone))
    assert behind_gas > behind_bone + 12
    assert gas.central(change_db(gas, clear), 115, 130).mean() < -10


def test_air_near_the_probe_repeats_at_multiples_of_its_depth():
    block = Block((T.LUNG, slab(10, 160)))
    profile = block.mean_power()[:, 60:68].mean(axis=1)
    surface = profile.argmax()
    for repeat in (2 * surface, 3 * surface):
        assert profile[repeat - 12 : repeat + 13].argmax() == pytest.approx(12, abs=3)
        assert profile[repeat - 3 : repeat + 4].max() > 3 * profile[repeat - 12]


def test_fluid_enhances_what_lies_behind_it_and_casts_edge_shadows(clear):
    block = Block((T.CYST, ball(50, 30)))
    behind = block.central(change_db(block, clear), 80, 120, 30).mean(axis=0)
    spared_db = 2 * (0.55 - 0.05) * 3.0 * 3.5
    assert 0.6 * spared_db < behind[30] < spared_db
    assert behind[:30].min() < -0.7
    assert behind[30:].min() < -0.7


@pytest.mark.parametrize(("tissue", "shape"), [(T.KIDNEY, ball(50, 44)), (T.CARTILAGE, rod(10, 16, 8))])
def test_a_kidney_or_cartilage_casts_no_shadow(clear, tissue, shape):
    block = Block((tissue, shape))
    assert np.abs(block.central(change_db(block, clear), 85, 120, 40).mean(axis=0)).max() < 1.6


def test_the_diaphragm_mirrors_a_bright_tumour():
    lung = (T.LUNG, slab(80, 165))
    with_tumor, without = Block(lung, (T.TUMOR_HYPERECHOIC, ball(58, 16))), Block(lung)
    behind = with_tumor.central(change_db(with_tumor, without), 84, 130).mean(axis=1)
    brighter_rows = np.flatnonzero(behind > behind.max() / 2)
    assert behind.max() > 2
    assert 84 + brighter_rows.mean() * Probe().step_mm == pytest.approx(80 + 22, abs=3)


def test_noise_rises_with_depth_in_a_shadow():
    block = Block((T.BONE, slab(20, 50)), settings=ScanSettings(gain_db=10))
    polar = block.frame().polar
    assert block.central(polar, 120, 138, 30).mean() > block.central(polar, 55, 70, 30).mean() + 8


def test_the_slice_has_a_thickness():
    block = Block((T.STONE, lambda r, depth, s: (np.abs(depth - 70) < 10) & (np.abs(r) < 10) & (s > 0)))
    inside, beside, away = (block.central(block.frame(up_mm=up).polar, 59, 63).mean() for up in (4, -1, -8))
    assert inside > beside > away + 15


def test_the_wall_is_layered_and_follows_the_face(clear):
    frame = clear.frame()
    for column in (4, 128, 251):
        tissues = frame.tissues[:, column]
        layers = [T(value) for value in tissues[np.r_[True, tissues[1:] != tissues[:-1]]]]
        assert [layer for layer in layers if layer not in (T.AIR, T.VISCERAL_FAT)][:4] == [
            T.SKIN,
            T.SUBCUTANEOUS_FAT,
            T.MUSCLE,
            T.LIVER,
        ]
        assert (tissues[:20] == T.AIR).sum() <= 1
    assert frame.polar[60:120, [4, 251]].mean() > 25
