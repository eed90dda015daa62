import json
import shutil

import numpy as np
import pytest
from blocks import ball, block_labels

from sonosynth import Anatomy, InputError, Probe, Simulator, Tissue
from sonosynth.anatomy.tissues import LESIONS, TUMORS
from sonosynth.cli.main import main
from sonosynth.images.writing import write_segmentation, write_volume
from sonosynth.scanning.label_pictures import render_labels
from sonosynth.synthesis.conditioning import with_geometry
from sonosynth.synthesis.weights_header import read_description
from sonosynth.training import dataset_scenes
from sonosynth.training.dataset import PairedFrames
from sonosynth.training.dataset_building import build_dataset
from sonosynth.training.dataset_cases import Case, cases_in


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    labels = block_labels((Tissue.SPLEEN, ball(60, 40)), spacing_mm=4.0)
    write_segmentation(labels, folder / "a" / "labels.seg.nrrd")
    write_volume(labels.layers[0], folder / "b" / "Labels.nii.gz")
    (folder / "b" / "labels.json").write_text(json.dumps({1: "liver", 2: "spleen"}))
    shutil.copytree(folder / "a", folder / "c")
    (folder / "notes").mkdir()
    (folder / "split.json").write_text(json.dumps({"Train": ["a"], "val": ["b"]}), encoding="utf-8-sig")
    return folder


@pytest.fixture(scope="module")
def data(cases):
    folder = cases.parent / "paired"
    assert main(["dataset", "--cases", cases, "--split", cases / "split.json", "--frames", 4, "-o", folder]) == 0
    return folder


def test_patients_stay_in_their_split(data):
    assert [record["patient"] for record in PairedFrames(data, "train").records] == ["a"] * 4
    assert [record["patient"] for record in PairedFrames(data, "val").records] == ["b"] * 4
    with pytest.raises(InputError, match="no test patients"):
        PairedFrames(data, "test")


def test_without_a_split_file_each_split_gets_a_patient(cases):
    assert sorted(case.split for case in cases_in(cases)) == ["test", "train", "val"]


def test_workers_and_other_patients_change_nothing(cases, data, tmp_path):
    assert main(["dataset", "--cases", cases, "--frames", 4, "--workers", 2, "-o", tmp_path]) == 0
    for name in ("a/image.npy", "b/noise.npy"):
        assert (tmp_path / name).read_bytes() == (data / name).read_bytes()


def test_a_stored_frame_is_what_the_scanner_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset_scenes, "_HEALTHY_SHARE", 1)
    monkeypatch.setattr(dataset_scenes, "_BREATHING_SHARE", 0)
    anatomy = Anatomy(block_labels((Tissue.SPLEEN, ball(60, 40)), spacing_mm=4.0))
    build_dataset([Case("a", "train", lambda _: anatomy)], tmp_path, frames_per_patient=5)
    frames = PairedFrames(tmp_path, "train")
    for number, record in enumerate(frames.records):
        probe = Probe(depth_mm=record["depth_mm"], focus_mm=record["focus_mm"])
        simulator, item = Simulator(anatomy, seed=record["seed"], probe=probe), frames[number]
        frame = simulator.render(record["pose"])
        np.testing.assert_array_equal([item["image"], item["labels"]], [frame.polar, frame.labels])
        noise = simulator.sample(record["pose"]).noise.clip(max=255)
        np.testing.assert_allclose(item["fields"], with_geometry(noise, probe.depth_mm), atol=0.004)


def test_shots_mix_lesions_breaths_and_depths_and_leave_the_patient_as_found(sample_case):
    anatomy, seen, depths_mm, breaths_mm = Anatomy(sample_case.labels), set(), set(), set()
    for shot in dataset_scenes.shots(anatomy, 64, np.random.default_rng(0)):
        seen |= set(np.unique(shot.simulator.sample(shot.probe_to_ras, motion=shot.motion).tissues))
        depths_mm.add(shot.simulator.probe.depth_mm)
        breaths_mm.add(shot.breath_mm)
    assert seen >= {*TUMORS, Tissue.STONE, Tissue.POLYP, Tissue.CYST, Tissue.BONE}
    assert min(len(depths_mm), len(breaths_mm)) > 3
    assert not any(anatomy.has(tissue) for tissue in LESIONS)


def test_strips_and_mirrors_keep_the_arrays_together(data):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    whole, strips = PairedFrames(data, "train")[0], PairedFrames(data, "train", strip_rays=64, mirror=True)
    places = set()
    for strip in (strips[0] for _ in range(24)):
        [(start, step)] = [
            (start, step)
            for start in range(97)
            for step in (1, -1)
            if np.array_equal(whole["fields"][..., start : start + 32][..., ::step], strip["fields"])
        ]
        for name in ("image", "tissues"):
            np.testing.assert_array_equal(whole[name][:, 2 * start : 2 * start + 64][:, ::step], strip[name])
        places.add((start, step))
    assert len(places) > 10
    assert {step for _, step in places} == {1, -1}


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ('{"train": ["a"], "test": ["a"]}', "both train and test"),
        ('{"train": ["z"]}', "'z', which is no case"),
        ('{"training": ["a"]}', "'training'"),
        ("train: a", "JSON"),
    ],
)
def test_a_faulty_split_is_refused(cases, split, words, tmp_path):
    (tmp_path / "split.json").write_text(split)
    with pytest.raises(InputError, match=words):
        cases_in(cases, tmp_path / "split.json")


def test_a_folder_in_use_is_left_alone(data, capsys):
    assert main(["dataset", "--phantoms", 1, "-o", data]) == 2
    assert "not an empty folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("dataset.json", lambda data: data.replace(b'"version": 1', b'"version": 9'), "version 9"),
        ("dataset.json", lambda data: data[:50], "damaged"),
        ("a/image.npy", lambda data: data[:5000], "image.npy"),
    ],
)
def test_a_damaged_data_set_is_refused(data, name, change, words, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(InputError, match=words):
        PairedFrames(copy, "train")


@pytest.mark.parametrize("model", ["pix2pix", "sdm", "segmenter"])
def test_each_compact_network_learns_a_batch(data, model):
    torch = pytest.importorskip("torch")
    pytest.importorskip("monai")
    from sonosynth.training.compact_tasks import recipe

    torch.manual_seed(0)
    made = recipe(model, data)
    batch, losses = torch.utils.data.default_collate([made.training[0], made.training[1]]), []
    name, optimiser = next(iter(made.task.optimisers().items()))
    for _ in range(12):
        torch.manual_seed(0)
        losses.append(sum(made.task.losses(name, batch).values()))
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.9 * losses[0]


def test_a_trained_pix2pix_names_its_patients_and_draws(data, tmp_path):
    pytest.importorskip("accelerate")
    pytest.importorskip("monai")
    assert main(["train", "pix2pix", "--data", data, "-o", tmp_path, "--steps", 10, "--batch-size", 1]) == 0
    assert "discriminator/real" in (tmp_path / "curves.csv").read_text()
    weights = tmp_path / "weights.safetensors"
    provenance = read_description(weights, "pix2pix")[1]
    assert (provenance["training_patients"], provenance["validation_patients"]) == (["a"], ["b"])
    assert 60 < render_labels(np.full((8, 8), 7), weights=weights).polar.mean() < 130
