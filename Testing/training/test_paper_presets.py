import csv
import json
from dataclasses import asdict

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("monai")

from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from sonosynth import Simulator, Tissue  # noqa: E402
from sonosynth.cli.main import main  # noqa: E402
from sonosynth.probe.geometry import Probe  # noqa: E402
from sonosynth.synthesis.paper import pix2pix, sdm, segmenter  # noqa: E402
from sonosynth.synthesis.patch_gan import patch_discriminator  # noqa: E402
from sonosynth.synthesis.segmenter import load_segmenter  # noqa: E402
from sonosynth.synthesis.weights import read_weights  # noqa: E402
from sonosynth.training import dataset, paper_tasks  # noqa: E402


@pytest.fixture(autouse=True)
def _no_metric_weights(monkeypatch):
    def mean_differences(images, reference):
        return [np.abs(image - reference.astype(float)).mean() for image in images]

    monkeypatch.setattr(paper_tasks, "lpips_distances", mean_differences)
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Random frames in the data set's format: scanning phantoms would take longer than the tests."""
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for split in ("train", "val"):
        (folder / split).mkdir()
        for name, (shape, dtype) in dataset.ARRAYS.items():
            np.save(folder / split / f"{name}.npy", rng.integers(len(Tissue), size=(2, *shape)).astype(dtype))
    patients = [{"name": split, "split": split, "frames": [{"depth_mm": 160}] * 2} for split in ("train", "val")]
    index = {"format": dataset.FORMAT, "version": dataset.VERSION, "probe": asdict(Probe()), "patients": patients}
    (folder / dataset.INDEX_NAME).write_text(json.dumps(index))
    return folder


@pytest.mark.parametrize(("model", "rate"), [("pix2pix", 2e-4), ("sdm", 1e-4), ("segmenter", 1e-4)])
def test_each_network_takes_a_training_step_at_its_published_size(model, rate, data, monkeypatch):
    monkeypatch.setitem(sdm.SETTINGS, "size", 32)  # the whole network, on pictures a quarter as wide
    recipe = paper_tasks.recipe(model, data)
    batch = torch.utils.data.default_collate([recipe.training[0]])
    for name, optimiser in recipe.task.optimisers().items():
        weights = optimiser.param_groups[0]["params"]
        last_bias = weights[-1].detach().clone()
        sum(recipe.task.losses(name, batch).values()).backward(inputs=weights)
        optimiser.step()
        assert all(weight.grad.isfinite().all() for weight in weights)
        # Adam's first step moves a weight by the learning rate.
        assert (weights[-1] - last_bias).abs().max().item() == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize("model", ["pix2pix", "sdm", "segmenter"])
@pytest.mark.parametrize(("device", "precision"), [("cpu", "no"), ("cuda", "bf16"), ("cuda", "fp16")])
def test_the_command_trains_weights_that_the_engines_take(
    model, device, precision, data, tmp_path, monkeypatch, sample_anatomy
):
    """With narrow networks: a checkpoint of the published ones is hundreds of megabytes."""
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    monkeypatch.setattr(pix2pix, "SETTINGS", pix2pix.SETTINGS | {"widths": [4] * 7})
    monkeypatch.setattr(segmenter, "SETTINGS", segmenter.SETTINGS | {"widths": [4] * 5})
    narrow = {"size": 16, "widths": [32, 64], "attention": [False, True], "blocks": 1, "sampling_steps": 3}
    monkeypatch.setattr(sdm, "SETTINGS", sdm.SETTINGS | narrow)
    monkeypatch.setattr(paper_tasks, "VALIDATION_SAMPLING_STEPS", 2)
    plan = ["--steps", "2", "--batch-size", "1", "--validation-images", "1"]
    plan += ["--device", device, "--precision", precision]
    assert main(["train", model, "--preset", "paper", "--data", data, "-o", tmp_path, *plan]) == 0

    path = tmp_path / "weights.safetensors"
    _, settings, provenance = read_weights(path, model)
    assert (settings["preset"], settings["probe"]["kind"], provenance["plan"]["steps"]) == ("paper", "convex", 2)
    curves = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    scores = {int(row["step"]): float(row["validation"]) for row in curves if row["validation"]}
    assert max(scores) == 2
    assert scores[provenance["step"]] == min(scores.values())
    if model == "segmenter":
        (classes,) = load_segmenter(path)(dataset.PairedFrames(data, "val")[0]["image"][None])
        assert classes.shape == (256, 256)
        assert 0 < classes.max() < 16
    else:
        simulator = Simulator(sample_anatomy, engine=model, weights=path)
        view = simulator.standard_view("liver")
        assert simulator.render(view).polar.std() > 0
        assert np.array_equal(simulator.render(view).polar, simulator.render(view).polar)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("pix2pix", {"steps": 2000, "batch_size": 64, "schedule": "constant", "ema_decay": 0}),
        ("sdm", {"steps": 460_000, "batch_size": 12, "schedule": "constant", "ema_decay": 0.9999}),
        ("segmenter", {"steps": 150, "batch_size": 16, "schedule": "plateau", "patience": 20, "validate_every": 1}),
    ],
)
def test_the_plans_are_the_paper_s(model, expected, data):
    with torch.device("meta"):
        plan = paper_tasks.recipe(model, data).plan  # an epoch of this data set is one step
    assert {name: getattr(plan, name) for name in expected} == expected


def test_a_logit_of_the_patch_gan_sees_70_by_70_pixels():
    pictures = torch.randn(1, 4, 128, 128, requires_grad=True)
    patch_discriminator(4).eval()(pictures)[0, 0, 7, 7].backward()
    seen = pictures.grad[0].abs().sum(0) > 0
    assert (seen.any(0).sum(), seen.any(1).sum()) == (70, 70)


def test_the_pix2pix_generator_has_seven_levels_and_costs_22_gflop():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        generator = pix2pix.build(pix2pix.SETTINGS)
        assert generator(torch.zeros(1, 256, 256)).shape == (1, 3, 256, 256)
    assert [block[0].out_channels for block in generator.encoder] == [64, 128, 256, 512, 512, 512, 512]
    assert round(counter.get_total_flops() / 1e9) == 22


def test_the_pix2pix_losses_have_known_values():
    task = paper_tasks.Pix2PixTask({"widths": [4, 4]})
    for last_layer in (task.network.output[1], task.helpers["discriminator"][-1].conv):
        torch.nn.init.zeros_(last_layer.weight)
        torch.nn.init.zeros_(last_layer.bias)
    torch.nn.init.constant_(task.helpers["discriminator"][-1].conv.bias, np.log(3))  # "real" with a chance of 3/4
    batch = {"labels": torch.zeros(1, 32, 32, dtype=torch.uint8), "image": torch.full((1, 32, 32), 255).byte()}
    losses = task.losses("discriminator", batch) | task.losses("generator", batch)
    expected = {"real": np.log(4 / 3) / 2, "fake": np.log(4) / 2, "gan": np.log(4 / 3), "l1": 100}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(expected, rel=1e-5)


def test_sdm_attends_at_32_16_and_8_and_takes_labels_only_after_its_encoder():
    with torch.device("meta"):
        network, sizes = sdm.build(sdm.SETTINGS), set()
        for layer in network.modules():
            if isinstance(layer, sdm.SpatialAttentionBlock):
                layer.register_forward_hook(lambda _layer, _given, output: sizes.add(output.shape[1:3]))
        output = network(torch.zeros(1, 3, 128, 128), torch.zeros(1), torch.zeros(1, 16, 128, 128))
    assert output.shape == (1, 6, 128, 128)
    assert sizes == {(128, 32), (192, 16), (256, 8)}
    for part, has_spade in ((network.encoder, False), (network.middle, True), (network.decoder, True)):
        assert {norm.spade is not None for norm in part.modules() if isinstance(norm, sdm.Norm)} == {has_spade}


def test_spade_tells_apart_pictures_that_one_class_fills():
    norm, features = sdm.Norm(32, spade=True), torch.randn(1, 32, 8, 8)
    liver, spleen = (torch.eye(16)[number].view(1, 16, 1, 1).expand(1, 16, 8, 8) for number in (7, 8))
    assert (norm(features, liver) - norm(features, spleen)).mean((2, 3)).abs().mean() > 0.01


def test_the_segmenter_s_score_is_one_less_the_dice_of_the_classes_present():
    labels = torch.zeros(1, 4, 4, dtype=torch.uint8)
    labels[:, 2:] = 7
    all_liver = torch.eye(16)[7].view(1, 16, 1, 1).expand(1, 16, 4, 4)
    score = paper_tasks.SegmenterTask({}).score(lambda _image: all_liver, {"labels": labels, "image": labels})
    assert score == pytest.approx(1 - (0 + 2 / 3) / 2)
