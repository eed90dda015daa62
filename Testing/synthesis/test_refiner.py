"""Refining with the shipped weights, and what the compact refiner cannot do with any weights."""

import shutil

import numpy as np
import pytest
from blocks import Block, ball
from PIL import Image
from scipy import ndimage

torch = pytest.importorskip("torch")

from sonosynth import InputError, Probe, ScanSettings, Simulator, Tissue  # noqa: E402
from sonosynth.cli.main import main  # noqa: E402
from sonosynth.probe.geometry import PROBES  # noqa: E402
from sonosynth.scanning.drawing_request import DrawingRequest, write_request  # noqa: E402
from sonosynth.scanning.simulator import ENGINES  # noqa: E402
from sonosynth.synthesis.refiner import load_refiner  # noqa: E402
from sonosynth.synthesis.refiner_network import DARK_LEVEL, LARGEST_GRAIN, CompactRefiner, look_of, smoothed  # noqa: E402
from sonosynth.synthesis.shipped import FOLDER, shipped_weights  # noqa: E402
from sonosynth.synthesis.weights_header import read_description  # noqa: E402

T = Tissue


@pytest.fixture(scope="module")
def block():
    return Block((T.TUMOR_HYPOECHOIC, ball(50, 12, right_mm=-20)), (T.GALLBLADDER, ball(60, 30, right_mm=35)))


@pytest.fixture(params=range(3))
def wild(request):
    """A refiner with large random weights, and a look."""
    torch.manual_seed(request.param)
    network = CompactRefiner().requires_grad_(False)
    for weight in network.parameters():
        weight.normal_()
    return network, look_of(request.param)


def scan(block, engine="raycast", **scanner):
    return Simulator(block.anatomy, engine, refine=True, **scanner).render(block.pose)


@pytest.mark.parametrize("engine", ENGINES)
def test_any_engines_picture_is_refined_and_keeps_its_labels(block, engine):
    plain, refined = Simulator(block.anatomy, engine, seed=4).render(block.pose), scan(block, engine, seed=4)
    np.testing.assert_array_equal(refined.polar, load_refiner().refine(plain.polar, plain.probe, seed=4))
    np.testing.assert_array_equal(refined.tissues, plain.tissues)
    assert refined.image.shape == (480, 640)
    assert np.abs(refined.polar - plain.polar.astype(float)).mean() > 2


@pytest.mark.parametrize("seed", range(6))
def test_a_small_tumor_stays_as_plain_and_bile_as_dark(block, seed):
    plain, refined = Simulator(block.anatomy, seed=seed).render(block.pose), scan(block, seed=seed)
    tumor = plain.tissues == T.TUMOR_HYPOECHOIC
    ring = ndimage.binary_dilation(tumor, iterations=10) & ~ndimage.binary_dilation(tumor, iterations=2)
    before, after = (
        (polar[ring].mean() - polar[tumor].mean()) / np.hypot(polar[ring].std(), polar[tumor].std())
        for polar in (plain.polar, refined.polar)
    )
    assert after > 0.8 * before > 0.5
    bile = ndimage.binary_erosion(plain.tissues == T.GALLBLADDER, iterations=6)
    assert refined.polar[bile].mean() < plain.polar[bile].mean() + 3


def test_the_seed_picks_the_look(block):
    polar, refiner = block.frame().polar, load_refiner()
    looks = [refiner.refine(polar, Probe(), seed=seed) for seed in (1, 1, *range(2, 8))]
    np.testing.assert_array_equal(looks[0], looks[1])
    assert np.std([look.mean() for look in looks]) > 3


def test_gain_and_tgc_act_in_decibels_after_refining(block):
    def decibels(**knobs):
        return np.sqrt((scan(block, settings=ScanSettings(**knobs)).polar[:, 100:130] + 0.5) / 256) * 60

    usual = decibels()
    assert np.median(decibels(gain_db=6) - usual) == pytest.approx(6, abs=0.2)
    assert np.median(decibels(tgc_db=(0, 8)) - usual, axis=1)[[64, 192]] == pytest.approx([2, 6], abs=0.3)


@pytest.mark.parametrize("depth_mm", [20, 300])
def test_every_depth_is_refined(block, depth_mm):
    probe = Probe(depth_mm=depth_mm, focus_mm=depth_mm / 2)
    plain = Simulator(block.anatomy, probe=probe).render(block.pose).polar
    assert np.corrcoef(plain.ravel(), scan(block, probe=probe).polar.ravel())[0, 1] > 0.7


@pytest.mark.parametrize(
    ("probe", "words"), [(PROBES["linear"], "linear probe, whose kind"), (Probe(frequency_mhz=5), "in MHz is 5")]
)
def test_another_probe_is_refused_by_name_even_if_swapped_in_later(block, probe, words):
    with pytest.raises(InputError, match=f"The refiner was not trained .*{words}.*without refining"):
        Simulator(block.anatomy, refine=True, probe=probe)
    simulator = Simulator(block.anatomy, refine=True)
    simulator.probe = probe
    with pytest.raises(InputError, match=words):
        simulator.render(block.pose)


def test_a_fan_is_not_taken_for_a_polar_image(block):
    with pytest.raises(InputError, match="polar image of 256x256"):
        load_refiner().refine(block.frame().image, Probe())


def test_the_child_command_draws_what_the_simulator_does(block, tmp_path):
    knobs = {"seed": 3, "probe": Probe(), "settings": ScanSettings(gain_db=4)}
    write_request(DrawingRequest(Simulator(block.anatomy, **knobs).sample(block.pose), **knobs), tmp_path / "in.npz")
    assert main(["draw", tmp_path / "in.npz", "--refine", "-o", tmp_path / "polar.png"]) == 0
    np.testing.assert_array_equal(Image.open(tmp_path / "polar.png"), scan(block, "sdm", **knobs).polar)


def test_the_command_refines_a_label_picture_with_own_weights_and_refuses_wrong_ones(tmp_path, capsys):
    Image.fromarray(np.full((64, 64), 7, np.uint8)).save(tmp_path / "liver.png")
    own = shutil.copy(shipped_weights("refiner"), tmp_path / "own.safetensors")
    command = ["simulate", "--polar-labels", tmp_path / "liver.png", "--polar", "-o"]
    assert main([*command, tmp_path / "plain.png"]) == 0
    assert main([*command, tmp_path / "refined.png", "--refine", "--refiner-weights", own]) == 0
    expected = load_refiner().refine(np.asarray(Image.open(tmp_path / "plain.png")), Probe())
    np.testing.assert_array_equal(Image.open(tmp_path / "refined.png"), expected)

    assert main([*command, tmp_path / "no.png", "--refiner-weights", own]) == 2
    assert main([*command, tmp_path / "no.png", "--refine", "--refiner-weights", shipped_weights("sdm")]) == 2
    unused, wrong = capsys.readouterr().err.splitlines()
    assert ("--refine" in unused, "give a refiner file" in wrong) == (True, True)


def test_with_any_weights_new_grain_is_bounded_and_leaves_a_patchs_mean(wild):
    network, look = wild
    levels = torch.rand(1, 1, 256, 256)
    change = network.regrained(levels, look) - levels
    assert change.abs().max() < 2.5 * LARGEST_GRAIN
    assert np.abs(ndimage.gaussian_filter(change[0, 0].numpy(), 16)[32:-32, 32:-32]).max() < 0.1 * LARGEST_GRAIN


def test_evening_the_mottle_costs_a_small_spot_under_a_tenth_of_its_contrast():
    levels = torch.full((1, 1, 256, 256), 0.6)
    levels[..., 120:136, 120:136] = 0.4
    evened = CompactRefiner().requires_grad_(False).regrained(levels, look_of(0))  # a new network adds no grain
    assert 0.18 < evened[..., 112:116, 120:136].mean() - evened[..., 124:132, 124:132].mean() < 0.195


def test_with_any_weights_the_grey_curve_rises_and_lifts_no_dark(wild):
    network, look = wild
    levels = torch.linspace(0, 1, 26)[:, None, None, None].expand(-1, 1, 256, 256)
    shown = network.displayed(levels, look.expand(26, -1))
    assert (shown.diff(dim=0) > 0).all()
    assert (shown <= levels + 1e-6)[levels <= DARK_LEVEL].all()


def test_with_any_weights_shading_has_no_dark_band(wild):
    network, look = wild
    shown = network.displayed(torch.full((1, 1, 256, 256), 0.6), look)[0, 0]
    for picture in (shown, shown.T):
        banks = torch.minimum(picture.cummax(0).values, picture.flip(0).cummax(0).values.flip(0))
        assert (banks - picture).max() < 1e-6


def test_the_quick_blur_is_a_gaussian():
    planes = torch.rand(1, 1, 256, 256, generator=torch.Generator().manual_seed(0))
    expected = ndimage.gaussian_filter(planes[0, 0].numpy(), 6)
    np.testing.assert_allclose(smoothed(planes, 6.0)[0, 0, 32:-32, 32:-32], expected[32:-32, 32:-32], atol=0.005)


def test_the_shipped_weights_are_small_saw_no_test_patient_and_match_their_card():
    provenance = read_description(shipped_weights("refiner"), "refiner")[1]
    assert not {"labelonly_totalseg_s0328", "diffdrr"} & set(provenance["training_patients"])
    assert f"step {provenance['step']:,}" in (FOLDER / "refiner.md").read_text(encoding="utf-8")
    assert shipped_weights("refiner").stat().st_size < 3e6
