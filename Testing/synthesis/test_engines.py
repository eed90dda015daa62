"""The shipped networks on a block of liver that none of them was trained on."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from blocks import Block, ball

from sonosynth import InputError, Probe, ScanSettings, Simulator, Tissue
from sonosynth.acoustics.raycaster import RayCaster
from sonosynth.probe.geometry import PROBES
from sonosynth.synthesis.engines import NETWORK_ENGINES, load_engine, require_probe
from sonosynth.synthesis.shipped import FOLDER, shipped_weights
from sonosynth.synthesis.weights_header import read_description

T = Tissue
TEST_PATIENTS = {"labelonly_totalseg_s0328", "diffdrr", "kits_00000", "crlm_1006", "acrin_flt_001"}


@pytest.fixture(scope="module")
def block():
    return Block((T.STONE, ball(40, 8)), (T.GALLBLADDER, ball(60, 30, right_mm=35)), detail=True)


@pytest.fixture(params=NETWORK_ENGINES)
def scan(request, block):
    pytest.importorskip("torch")

    def scan(pose=block.pose, **scanner):
        return Simulator(block.anatomy, request.param, **scanner).render(pose)

    return scan


def decibels(polar, dynamic_range_db=60):
    return np.sqrt((polar + 0.5) / 256) * dynamic_range_db


@pytest.mark.parametrize("depth_mm", [60, 160, 240])
def test_the_picture_is_near_the_ray_casters_at_any_depth(block, scan, depth_mm):
    probe = Probe(depth_mm=depth_mm, focus_mm=depth_mm / 2)
    drawn, cast = scan(probe=probe), Simulator(block.anatomy, probe=probe).render(block.pose)
    assert (drawn.polar.dtype, drawn.image.shape) == (np.uint8, (480, 640))
    np.testing.assert_array_equal(drawn.tissues, cast.tissues)
    assert np.abs(drawn.polar - cast.polar.astype(float)).mean() < 8


def test_a_stones_shadow_reaches_the_far_edge_and_bile_is_black(block, scan):
    polar = scan().polar
    for rows in (slice(block.row(50), block.row(70)), slice(-30, None)):
        assert polar[rows, 125:131].mean() < 0.5 * polar[rows, 150:170].mean()
    rows, rays = np.nonzero(scan().tissues == T.GALLBLADDER)
    row, ray = int(rows.mean()), int(rays.mean())
    assert polar[row - 8 : row + 8, ray - 8 : ray + 8].mean() < 25


def test_a_gpu_draws_what_the_cpu_does(scan):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    difference = np.abs(scan(device="cuda").polar.astype(int) - scan(device="cpu").polar)
    assert difference.max() <= 3
    assert difference.mean() < 0.1


def test_no_ray_is_cast(scan, monkeypatch):
    monkeypatch.delattr(RayCaster, "cast")
    assert scan().polar.std() > 10


def test_the_seed_decides_the_picture(scan):
    np.testing.assert_array_equal(scan(seed=3).polar, scan(seed=3).polar)
    assert np.abs(scan(seed=3).polar - scan(seed=4).polar.astype(float)).mean() > 5


def test_speckle_stays_with_the_tissue(block, scan):
    def liver(frame):
        grain = np.diff(frame.polar[90:160, 160:220].astype(float), axis=0)
        return grain.ravel()

    near, far = (np.corrcoef(liver(scan()), liver(scan(block.moved(up_mm=mm))))[0, 1] for mm in (0.1, 8))
    assert near > 0.7
    assert abs(far) < 0.2


def test_gain_tgc_and_dynamic_range_act_in_decibels(scan):
    liver = np.s_[:, 160:220]
    plain = decibels(scan().polar)[liver]
    assert np.median(decibels(scan(settings=ScanSettings(6)).polar)[liver] - plain) == pytest.approx(6, abs=0.2)
    by_depth = np.median(decibels(scan(settings=ScanSettings(0, (0, 10))).polar)[liver] - plain, axis=1)
    np.testing.assert_allclose(by_depth, np.linspace(0, 10, 256), atol=0.4)
    wide = decibels(scan(settings=ScanSettings(dynamic_range_db=90)).polar, 90)[liver]
    assert wide.std() == pytest.approx(plain.std(), rel=0.03)


def test_a_probe_in_the_air_shows_only_noise(block, scan):
    frame = scan(block.moved(out_mm=30))
    assert not frame.hits_tissue
    assert frame.polar[:128].mean() < 10


@pytest.mark.parametrize("engine", NETWORK_ENGINES)
@pytest.mark.parametrize(
    ("probe", "words"),
    [
        (PROBES["linear"], "linear probe"),
        (PROBES["phased"], "phased probe"),
        (Probe(frequency_mhz=5), "frequency in MHz is 5: make that 3.5"),
        (Probe(fan_deg=70), "fan in degrees is 70"),
        (Probe(samples=128), "samples is 128"),
    ],
)
def test_an_untrained_for_probe_is_refused_by_name(engine, probe, words):
    with pytest.raises(InputError, match=f"{engine}.*{words}"):
        require_probe(engine, probe)
    require_probe("raycast", probe)


def test_a_probe_swapped_in_later_is_refused_too(block):
    pytest.importorskip("torch")
    simulator = Simulator(block.anatomy, "pix2pix")
    simulator.probe = replace(simulator.probe, kind="phased")
    with pytest.raises(InputError, match="phased"):
        simulator.render(block.pose)


def test_own_weights_are_used_and_read_again_once_they_change(block, tmp_path):
    pytest.importorskip("torch")
    from sonosynth.synthesis.weights import read_weights, save_tensors

    own = shutil.copy(shipped_weights("pix2pix"), tmp_path / "own.safetensors")
    before = Simulator(block.anatomy, "pix2pix", weights=own, device="cpu").render(block.pose).polar
    tensors, settings, _ = read_weights(own, "pix2pix")
    tensors["traits"][T.LIVER, 0] += 3
    save_tensors(own, tensors, "pix2pix", settings, {})
    after = Simulator(block.anatomy, "pix2pix", weights=own, device="cpu").render(block.pose).polar
    assert after.mean() > before.mean() + 10
    with pytest.raises(InputError, match="is a pix2pix file"):
        load_engine("sdm", own)
    save_tensors(own, tensors, "pix2pix", {"preset": "compact"}, {})
    with pytest.raises(InputError, match="does not name its preset and its probe"):
        load_engine("pix2pix", own)


def test_the_ray_caster_refuses_weights(block):
    with pytest.raises(InputError, match="takes no weights"):
        Simulator(block.anatomy, weights=shipped_weights("pix2pix"))


def test_the_segmenter_finds_the_phantoms_liver(sample_anatomy):
    pytest.importorskip("torch")
    from sonosynth.synthesis.segmenter import load_segmenter

    simulator, segment = Simulator(sample_anatomy), load_segmenter()
    frames = [simulator.render(pose) for pose in simulator.random_views(4)]
    found = segment(np.stack([frame.polar for frame in frames])) == T.LIVER.paper_class
    truth = np.stack([frame.labels for frame in frames]) == T.LIVER.paper_class
    assert (found & truth).sum() / (found | truth).sum() > 0.75
    with pytest.raises(InputError, match="polar images"):
        segment(frames[0].image)


@pytest.mark.parametrize("kind", [*NETWORK_ENGINES, "segmenter"])
def test_shipped_weights_saw_no_test_patient_and_match_their_card(kind):
    provenance = read_description(shipped_weights(kind), kind)[1]
    assert not TEST_PATIENTS & {*provenance["training_patients"], *provenance["validation_patients"]}
    assert f"step {provenance['step']:,}" in (FOLDER / f"{kind}.md").read_text(encoding="utf-8")


def test_all_weights_together_stay_under_25_megabytes():
    assert 0 < sum(path.stat().st_size for path in FOLDER.glob("*.safetensors")) < 25e6
