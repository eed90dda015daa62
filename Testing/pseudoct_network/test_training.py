"""From a CT to pairs, to a fine-tuned model and its scores."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from sonosynth.cli.main import main
from sonosynth.errors import InputError
from sonosynth.images.resampling import resample_linear
from sonosynth.images.volume import transform_points
from sonosynth.images.writing import write_volume
from sonosynth.pseudoct.model_description import PRESETS, describe_model
from sonosynth.pseudoct.network import ResUNet3D
from sonosynth.pseudoct.pair_files import list_pairs, read_pair, write_pair
from sonosynth.pseudoct.simulated_pairs import misregistration
from sonosynth.training.dataset_cases import Case
from sonosynth.training.pseudoct_pairs import PairSettings, build_pairs
from sonosynth.training.pseudoct_patients import patient_of, read_kidney_boxes, varied
from sonosynth.training.pseudoct_tasks import PaperTask, recipe


@pytest.fixture(scope="module")
def some_pairs(sample_anatomy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    cases = [Case(split, split, lambda _seed: sample_anatomy) for split in ("train", "test")]
    assert build_pairs(cases, [], {}, folder, PairSettings(sweeps=1, spacing_mm=3)) == 3
    return folder


def test_a_pair_holds_the_kidney_and_the_ct_that_its_record_says(some_pairs, sample_case):
    pair = read_pair(some_pairs / "test" / "test" / "0000-kidney")
    moved = replace(pair.us, ijk_to_ras=pair.us_to_ct @ pair.us.ijk_to_ras)
    errors_hu = resample_linear(sample_case.ct, moved, -1000).array - pair.ct.array
    assert np.quantile(np.abs(errors_hu[pair.fov.array]), 0.99) <= 1
    assert not np.allclose(pair.us_to_ct, np.eye(4))
    kidneys = [sample_case.labels.mask(each) for each in sample_case.labels.segments if each.name.startswith("kidney")]
    centre_ras = pair.us.bounds_ras.mean(axis=0)
    assert min(np.linalg.norm(kidney.bounds_ras.mean(axis=0) - centre_ras) for kidney in kidneys) < 15


def test_misregistration_moves_a_kidney_by_what_was_asked():
    rng, centre_ras = np.random.default_rng(0), np.array([80.0, -200, 500])
    points = centre_ras + rng.normal(0, 40 / 3**0.5, (200, 3))
    moves = [transform_points(misregistration(centre_ras, 3, rng), points) - points for _ in range(300)]
    assert np.sqrt(np.square(moves).sum(axis=-1).mean()) == pytest.approx(3, rel=0.1)


def test_a_varied_patient_s_kidneys_move_with_its_ct(sample_anatomy):
    patient = patient_of(sample_anatomy, [])
    other = varied(patient, np.random.default_rng(0))
    before, after = (transform_points(each.ct.ras_to_ijk, each.kidneys_ras[1]) for each in (patient, other))
    assert np.allclose(before, after)
    assert not np.allclose(other.ct.spacing_mm, patient.ct.spacing_mm)
    assert not np.array_equal(other.ct.array, patient.ct.array)


def test_fine_tuning_on_real_pairs_is_one_command_and_lifts_the_notice(some_pairs, tmp_path, capsys):
    for record in list_pairs(some_pairs):
        write_pair(
            read_pair(record.folder), tmp_path / "real" / record.name, patient=record.patient, split=record.split
        )
    options = ["--data", str(tmp_path / "real"), "--device", "cpu"]
    tuning = [
        "--start-from",
        str(describe_model().path),
        "--steps",
        "2",
        "--batch-size",
        "1",
        "-o",
        str(tmp_path / "run"),
    ]
    assert main(["train", "pseudo-ct", *options, *tuning]) == 0
    tuned = describe_model(tmp_path / "run" / "weights.safetensors")
    assert (describe_model().simulated_only, tuned.simulated_only) == (True, False)
    assert (tuned.margin_mm, tuned.spacing_mm) == (15, (2.5, 2.5, 2.5))
    assert tuned.patients == describe_model().patients | {"train"}
    capsys.readouterr()
    assert main(["evaluate", "pseudo-ct", *options, "--model", str(tuned.path), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert list(report["patients"]) == ["test"]
    assert report["mean"]["psnr_db"] > report["mean"]["constant_psnr_db"]


def test_the_paper_preset_has_the_published_settings(some_pairs):
    with torch.device("meta"):
        made = recipe("paper", some_pairs)
    network, layers = made.task.network, made.task.network.bottleneck.layers[:-1]
    assert (network.head.in_channels, len(layers)) == (32, 4)
    assert (layers[0].self_attn.embed_dim, layers[0].self_attn.num_heads) == (256, 8)
    assert (made.plan.steps, made.plan.batch_size) == (50 * 2, 1)
    assert {(each.defaults["lr"], each.defaults["betas"]) for each in made.task.optimisers().values()} == {
        (1e-4, (0.5, 0.999))
    }
    assert made.training[0]["volumes"].shape == (2, 128, 128, 256)


def test_the_paper_s_losses_are_weighted_and_its_discriminator_sees_the_ultrasound():
    torch.manual_seed(0)
    task = PaperTask(PRESETS["paper"] | {"widths": [4, 8], "transformer": None})
    volumes = torch.randint(1, 256, (1, 2, 32, 32, 32), dtype=torch.uint8)
    real = task.losses("discriminator", {"volumes": volumes})["real"]
    losses = task.losses("generator", {"volumes": volumes})
    greys, wanted = (volumes[:, 0] - 1) / 254, volumes[:, 1] / 255
    made = task.network(greys, greys >= 0)
    logits = task.helpers["discriminator"](2 * torch.stack([greys, made], dim=1) - 1)
    assert logits.shape == (1, 1, 2, 2, 2)
    assert losses["l1"].item() == pytest.approx(50 * 2 * (made - wanted).abs().mean().item(), rel=1e-4)
    assert losses["gan"].item() == pytest.approx(-5 * logits.sigmoid().log().mean().item(), rel=1e-4)
    volumes[:, 0] = volumes[:, 0].flip(1)
    assert task.losses("discriminator", {"volumes": volumes})["real"] != real


@pytest.mark.parametrize("transformer", [PRESETS["compact"]["transformer"], None])
def test_only_the_transformer_carries_a_change_to_the_far_end(transformer):
    torch.manual_seed(0)
    network = ResUNet3D(PRESETS["compact"] | {"widths": [8, 8], "transformer": transformer}).eval()
    greys = torch.zeros(2, 7, 9, 150)
    greys[1, ..., :30] = 1
    far = network(greys, greys >= 0)[..., -10:]
    assert far.shape == (2, 7, 9, 10)
    assert ((far[0] - far[1]).abs().max() > 1e-6) == bool(transformer)


def test_the_recorded_boxes_are_read_and_faulty_ones_are_refused(tmp_path):
    recorded = Path(__file__).parents[2] / "scripts" / "kidney_boxes.json"
    assert {len(boxes) for boxes in read_kidney_boxes(recorded).values()} == {2}
    assert json.loads(recorded.read_text())["note"].startswith("Model-labelled")
    path = tmp_path / "boxes.json"
    for box, cause in (([[0, 0, 0], [5, 6, 11]], "millimetres"), ([1, 2, 3], "not a list of kidney boxes")):
        path.write_text(json.dumps({"format": "sonosynth-kidney-boxes-1", "boxes": {"a": {"left": box}}}))
        with pytest.raises(InputError, match=cause):
            read_kidney_boxes(path)


def test_the_command_sweeps_an_unlabelled_ct_through_the_box_that_it_is_given(sample_case, tmp_path, capsys):
    write_volume(sample_case.ct, tmp_path / "cases" / "one" / "ct.nrrd")
    labels, boxes = sample_case.labels, tmp_path / "boxes.json"
    box_ras = labels.mask(next(each for each in labels.segments if each.name == "kidney_left")).points_ras()
    box_ras = [box_ras.min(axis=0).tolist(), box_ras.max(axis=0).tolist()]
    boxes.write_text(json.dumps({"format": "sonosynth-kidney-boxes-1", "boxes": {"one": {"left": box_ras}}}))
    command = [
        "pairs",
        "--cases",
        str(tmp_path / "cases"),
        "--sweeps",
        "1",
        "--spacing",
        "4",
        "-o",
        str(tmp_path / "o"),
    ]
    assert main(command) == 2
    assert "--kidney-boxes" in capsys.readouterr().err
    assert main([*command, "--kidney-boxes", str(boxes)]) == 0
    pair = read_pair(tmp_path / "o" / "train" / "one" / "0000-kidney")
    assert np.linalg.norm(pair.us.bounds_ras.mean(axis=0) - np.mean(box_ras, axis=0)) < 15


def test_the_shipped_model_is_small_and_saw_no_test_patient_nor_the_sample():
    description, scripts = describe_model(), Path(__file__).parents[2] / "scripts"
    listed = json.loads((scripts / "pseudo_ct_patients.json").read_text())["train"]
    assert description.patients == {*listed, "phantom_1", "phantom_2"}
    assert description.patients.isdisjoint(json.loads((scripts / "pseudo_ct_test_patients.json").read_text())["test"])
    assert description.path.stat().st_size < 8e6
    assert "only simulated ultrasound" in description.path.with_suffix(".md").read_text("utf-8")
