import numpy as np
import pytest
from blocks import Block, ball, decibels, slab

from sonosynth import Probe, Simulator, Tissue
from sonosynth.acoustics.surface_profiles import ECHO_PER_REFLECTED_SHARE
from sonosynth.acoustics.tissue_table import MEDIA, reflected_share
from sonosynth.evaluation.speckle_size import speckle_size
from sonosynth.images.resampling import axes_ras, ras_grid

T = Tissue


@pytest.fixture(scope="module")
def liver():
    return Block()


@pytest.mark.parametrize("frequency_mhz", [2.5, 5.0])
def test_each_centimetre_costs_its_attenuation_there_and_back(frequency_mhz):
    probe = Probe(frequency_mhz=frequency_mhz)
    thin, thick = (Block((T.COLON, slab(40, bottom)), probe=probe) for bottom in (50, 70))
    lost_db = decibels(thin.central(thin.mean_power(), 85, 115) / thick.central(thick.mean_power(), 85, 115))
    assert lost_db == pytest.approx(2 * (1.2 - 0.55) * 2.0 * frequency_mhz, rel=0.05)


def test_uniform_liver_is_equally_bright_at_all_depths(liver):
    polars = np.mean([liver.frame(up_mm=up).polar for up in range(-24, 25, 4)], axis=0)
    greys = [liver.central(polars, top, top + 20, 40).mean() for top in range(20, 101, 20)]
    assert np.ptp(greys) < 0.08 * np.mean(greys)


def test_a_higher_frequency_does_not_reach_as_deep():
    low, high = (Block(probe=Probe(frequency_mhz=frequency)) for frequency in (3.5, 7))
    assert (
        high.central(high.frame().polar, 110, 135, 40).mean()
        < 0.5 * low.central(low.frame().polar, 110, 135, 40).mean()
    )


@pytest.mark.parametrize(
    ("other", "share"), [(T.KIDNEY, 0.0002), (T.VISCERAL_FAT, 0.0175), (T.BONE, 0.352), (T.GAS, 0.999)]
)
def test_reflected_shares_against_liver(other, share):
    assert reflected_share(MEDIA[T.LIVER].impedance_mrayl, MEDIA[other].impedance_mrayl) == pytest.approx(
        share, abs=5e-4
    )


def surface_echo(block, depth_mm):
    """The echo summed across a surface, in millimetres of the liver in front of it."""
    power = block.mean_power()
    summed = block.central(power, depth_mm - 4, depth_mm + 4).mean(axis=1).sum() * block.simulator.probe.step_mm
    return summed / block.central(power, depth_mm - 25, depth_mm - 8).mean()


def test_a_flat_interface_reflects_by_its_impedances_and_most_when_square_on():
    square, tilted = (surface_echo(Block((T.BONE, slab(70, 100, tilt))), 70) for tilt in (0, 45))
    share = ((6.7 - 1.71) / (6.7 + 1.71)) ** 2
    pulse_mm = 0.5 * np.sqrt(2 * np.pi)
    assert decibels(square / (ECHO_PER_REFLECTED_SHARE * share * pulse_mm)) == pytest.approx(0, abs=1.5)
    assert decibels(tilted / square) < -6


def test_speckle_has_a_rayleigh_envelope_before_smoothing(liver):
    envelope = np.sqrt(liver.simulator.echoes(liver.pose).speckle)
    assert envelope.mean() / envelope.std() == pytest.approx(1.91, abs=0.06)
    assert (20 * np.log10(envelope)).std() == pytest.approx(5.57, abs=0.25)


def grain(block, depth_mm):
    steps_mm = np.arange(16) * 0.3
    frames = [block.frame(up_mm=step) for step in steps_mm]
    row = int(np.linalg.solve(frames[0].image_to_ras, [0, -depth_mm, 0, 1])[1])
    return speckle_size(np.stack([f.image[row - 25 : row + 25, 280:360] for f in frames]), frames[0].pixel_mm, steps_mm)


def test_speckle_grows_with_depth_and_wavelength_and_away_from_the_focus(liver):
    usual = grain(liver, 40)
    assert usual.axial_mm < usual.lateral_mm < grain(liver, 115).lateral_mm
    coarse = grain(Block(probe=Probe(frequency_mhz=2)), 40)
    assert coarse.axial_mm > 1.15 * usual.axial_mm
    assert coarse.lateral_mm > 1.3 * usual.lateral_mm
    assert coarse.out_of_plane_mm > 1.3 * usual.out_of_plane_mm
    near, far = (grain(Block(probe=Probe(focus_mm=focus)), 90) for focus in (15, 110))
    assert near.lateral_mm > 1.08 * far.lateral_mm


def test_speckle_is_fixed_to_the_tissue(liver):
    still = liver.frame()
    np.testing.assert_array_equal(liver.frame().image, still.image)
    slid, lifted = liver.frame(right_mm=10 * still.pixel_mm).image, liver.frame(up_mm=5).image

    def alike(other, shift):
        a, b = still.image[150:220, 280:360], other[150:220, 280 + shift : 360 + shift]
        return np.corrcoef(np.diff(a.astype(float), axis=0).ravel(), np.diff(b.astype(float), axis=0).ravel())[0, 1]

    assert alike(slid, 10) > 0.5
    assert abs(alike(slid, 0)) < 0.2
    assert abs(alike(lifted, 0)) < 0.2


@pytest.mark.parametrize("probe", [Probe(), Probe("phased", 12, 80), Probe("linear", width_mm=70, depth_mm=120)])
def test_a_cyst_has_its_true_size_and_place(probe):
    frame = Block((T.CYST, ball(66, 36, right_mm=8)), probe=probe).frame()
    rows, columns = np.nonzero(frame.fan_tissues == T.CYST)
    centre_ras = frame.image_to_ras @ [columns.mean(), rows.mean(), 0, 1]
    assert centre_ras[:3] == pytest.approx([8, -66, 0], abs=0.5)
    assert np.array([np.ptp(rows), np.ptp(columns)]) * frame.pixel_mm == pytest.approx(36, abs=1)
    around = np.s_[rows.min() - 8 : rows.max() + 8, columns.min() : columns.max()]
    black_mm2 = np.count_nonzero(frame.image[around] < 45) * frame.pixel_mm**2
    assert 2 * np.sqrt(black_mm2 / np.pi) == pytest.approx(36, abs=3)


def test_thick_voxels_leave_no_staircase():
    frame = Block((T.GALLBLADDER, ball(70, 60)), spacing_mm=np.array([3.0, 5.0, 3.0])).frame()
    inside = np.isin(frame.fan_tissues, [T.GALLBLADDER, T.GALLBLADDER_WALL])
    rows, columns = np.nonzero(inside[1:] != inside[:-1])
    points_ras = frame.image_to_ras @ [columns, rows + 0.5, 0 * rows, 0 * rows + 1]
    assert np.hypot(points_ras[0], points_ras[1] + 70).std() < 0.5 * 5 / np.sqrt(12)  # half the voxels' own


def test_tissues_keep_their_order_of_brightness(sample_anatomy):
    simulator, greys = Simulator(sample_anatomy), {}
    order = [T.GALLBLADDER, T.KIDNEY, T.LIVER, T.PANCREAS, T.RENAL_SINUS]
    for view in ("gallbladder", "right-kidney", "pancreas"):
        frame = simulator.render(simulator.standard_view(view))
        for tissue in order:
            greys.setdefault(tissue, []).extend(frame.polar[:, 48:-48][frame.tissues[:, 48:-48] == tissue])
    assert (np.diff([np.median(greys[tissue]) for tissue in order]) > 0).all()


def block_ct(liver_hu, spot_hu=0):
    grid = ras_grid([[-140, -200, -40], [140, 30, 40]], 2.0, 1.0)
    s, a, r = np.meshgrid(*axes_ras(grid), indexing="ij")
    beyond_mm = np.maximum(np.abs(r) - 110, np.abs(a + 85) - 85)
    hu = np.select([beyond_mm < 0, beyond_mm < 10, beyond_mm < 20], [liver_hu, 45, -100], -1000)
    return grid.with_array((hu + spot_hu * ball(70, 36)(r, -a, s)).astype(np.int16))


def test_the_liver_anchors_the_ct_whatever_the_contrast_phase():
    plain, enhanced = (Block(ct=block_ct(liver_hu)) for liver_hu in (50, 130))
    greys = [block.central(block.frame().polar, 40, 100, 40).mean() for block in (plain, enhanced)]
    assert greys[1] == pytest.approx(greys[0], rel=0.05)


def test_a_mass_that_only_the_ct_shows_is_darker_by_its_ct_value():
    even, spotted = Block(ct=block_ct(110)), Block(ct=block_ct(110, -50))
    ratio = spotted.simulator.echoes(spotted.pose).mean_power / even.simulator.echoes(even.pose).mean_power
    assert decibels(even.central(ratio, 60, 80)) == pytest.approx(-50 * 0.07, abs=0.7)


def test_contrast_agent_leaves_blood_black_and_bowel_without_a_bone_shadow():
    vein, bowel = (Block((tissue, ball(70, 38)), ct=block_ct(110, 400)) for tissue in (T.VEIN, T.SMALL_BOWEL))
    assert vein.central(vein.frame().polar, 60, 80).mean() < 25
    assert T.BONE not in bowel.frame().tissues
    assert bowel.central(bowel.frame().polar, 95, 120).mean() > 50


def test_the_seed_changes_the_speckle_and_not_the_anatomy(liver):
    other = Block(seed=1).frame()
    assert (other.polar != liver.frame().polar).mean() > 0.8
    np.testing.assert_array_equal(other.tissues, liver.frame().tissues)


def test_touching_labels_have_no_fat_between_them():
    block = Block((T.KIDNEY, slab(60, 90)))
    tissues = block.central(block.frame().tissues, 40, 110)
    assert set(np.unique(tissues)) == {T.LIVER, T.KIDNEY}
