"""Training the refiner in both presets, what its critics may see, and its losses on pictures with known faults."""

import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from blocks import Block, ball
from PIL import Image

torch = pytest.importorskip("torch")
pytest.importorskip("monai")
timm = pytest.importorskip("timm")

from torch.utils.data import default_collate  # noqa: E402

from sonosynth import InputError, Probe, ScanSettings, Simulator, Tissue  # noqa: E402
from sonosynth.cli.main import main  # noqa: E402
from sonosynth.synthesis.paper import cyclegan  # noqa: E402
from sonosynth.synthesis.weights import read_weights  # noqa: E402
from sonosynth.training import dataset, refiner_critic, refiner_tasks  # noqa: E402
from sonosynth.training import refiner_fidelity as fidelity  # noqa: E402
from sonosynth.training.refiner_data import UnpairedFrames, patched, real_greys, shown_of  # noqa: E402
from sonosynth.training.refiner_paper_task import POOL_SIZE, Pool  # noqa: E402

T = Tissue
FAN = "id,split,fan_ok,apex_x,apex_y,left_deg,right_deg,r_inner,r_outer\n{0},train,1,{1}\n{0},val,1,{1}\n"


@pytest.fixture(autouse=True)
def _small_critic_without_a_download(monkeypatch):
    monkeypatch.setattr(refiner_critic, "pretrained", lambda backbone: timm.create_model(backbone).eval())
    monkeypatch.setattr(refiner_critic, "_DESCRIBED", (2, 2))
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def block():
    return Block((T.TUMOR_HYPOECHOIC, ball(50, 12, right_mm=-20)), (T.GALLBLADDER, ball(60, 30, right_mm=35)))


@pytest.fixture(scope="module")
def data(tmp_path_factory, block):
    folder, frames = tmp_path_factory.mktemp("data"), [block.frame(up_mm=mm) for mm in range(4)]
    arrays = {"tissues": [frame.tissues for frame in frames], "image": [frame.polar for frame in frames]}
    for split in ("train", "val"):
        (folder / split).mkdir()
        for name, (shape, dtype) in dataset.ARRAYS.items():
            np.save(folder / split / f"{name}.npy", np.asarray(arrays.get(name, np.zeros((4, *shape))), dtype))
    records = [{"depth_mm": 160, "aim": "liver"}] * 4
    patients = [{"name": split, "split": split, "frames": records} for split in ("train", "val")]
    index = {"format": dataset.FORMAT, "version": dataset.VERSION, "probe": asdict(Probe()), "patients": patients}
    (folder / dataset.INDEX_NAME).write_text(json.dumps(index))
    return folder


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """One picture with a raised black level, a white mass, and a white marker in a lower corner."""
    folder = tmp_path_factory.mktemp("real")
    picture, mask = np.random.default_rng(0).integers(40, 90, (300, 400), np.uint8), np.ones((300, 400), np.uint8)
    picture[120:160, 180:220], mask[116:164, 176:224] = 255, 3
    picture[235:250, 60:75] = 255
    for name, pixels in (("images/a.jpg", picture), ("masks/a.png", mask)):
        (folder / name).parent.mkdir()
        Image.fromarray(pixels).save(folder / name, quality=100)
    (folder / "index.csv").write_text(FAN.format("a", "200,-60,-30,30,80,350"))
    return folder


@pytest.fixture(scope="module")
def frame(block):
    """Greys in [0, 1] and tissues, as the losses take them."""
    frame = block.frame()
    return torch.tensor(frame.polar)[None, None] / 256, torch.tensor(frame.tissues)[None]


def test_critics_see_no_tumor_marker_or_raised_black(data, real):
    batch = default_collate([UnpairedFrames(data, real, "train")[0]])
    shown = shown_of(batch, batch["liver_tissues"])
    assert (batch["real"][0, -50:] == 255).any()
    assert (batch["real"][0, :150] == 255).any()
    seen = 256 * patched(real_greys(batch), shown)
    assert seen.max() < 80
    assert seen.quantile(0.01) < 8
    assert not shown[:, 0][batch["liver_tissues"] == T.TUMOR_HYPOECHOIC].any()
    assert shown.mean() > 0.7


def test_the_energy_distance_sees_a_shift_and_a_lack_of_variety():
    real = refiner_critic.RealDescriptions(5 + torch.randn(300, 20))
    same = 5 + torch.randn(200, 20)
    assert abs(real.distance(same)) < 0.003
    assert real.distance(same + 1) > 0.15
    assert real.distance(5 + 0.1 * (same - 5)) > 0.1


def test_each_fault_raises_its_loss(frame):
    greys, tissues = frame
    tumor, bile = (tissues == tissue for tissue in (T.TUMOR_HYPOECHOIC, T.GALLBLADDER))
    spot = torch.zeros_like(greys)
    spot[..., 180:200, 100:120] = 0.1
    grainy = greys + 0.04 * torch.randn_like(greys)
    for loss, faulty in (
        (lambda after: fidelity.lost_contrast(greys, after, tissues), greys + 0.1 * tumor),
        (lambda after: fidelity.lit_fluid(greys, after, tissues), greys + 0.03 * bile),
        (lambda after: fidelity.added_spots(greys, after, tissues), greys + spot),
        (lambda after: fidelity.misjudged_gain(greys, after, tissues), 0.2 * greys),
        (lambda after: fidelity.added_grain(greys, after), grainy),
        (lambda after: fidelity.moved_structure(greys, after), greys.roll(2, 2)),
        (lambda after: fidelity.flicker(greys, greys.roll(1, 3), greys, after.roll(1, 3)), grainy),
    ):
        assert loss(faulty) > 1.5 * loss(greys) + 0.03


def test_the_paper_preset_takes_a_step_at_its_published_size_and_schedule(data, real):
    recipe = refiner_tasks.recipe("paper", data, real)
    plan, task = recipe.plan, recipe.task
    assert (plan.steps, plan.batch_size) == (200, 4)  # an epoch of this data set is one step
    assert [plan.rate_factor(epoch / 200, []) for epoch in (0, 100, 150, 200)] == [1, 1, 0.5, 0]
    assert (len(task.network.encoder), task.network.encoder[0].out_channels) == (8, 64)
    batch, terms = default_collate([recipe.training[0]]), {}
    for name, optimiser in task.optimisers().items():
        weights = optimiser.param_groups[0]["params"]
        last_bias, terms[name] = weights[-1].detach().clone(), task.losses(name, batch)
        sum(terms[name].values()).backward(inputs=weights)
        optimiser.step()
        # Adam's first step moves a weight by the learning rate.
        assert (weights[-1] - last_bias).abs().item() == pytest.approx(2e-4, rel=0.01)
    assert list(terms["generators"]) == ["gan", "cycle", "identity", "guided"]


def test_the_guided_loss_is_taken_after_the_whole_cycle(data, real, monkeypatch):
    monkeypatch.setattr(cyclegan, "SETTINGS", cyclegan.SETTINGS | {"widths": [4] * 8})
    recipe = refiner_tasks.recipe("paper", data, real)
    task, batch = recipe.task, default_collate([recipe.training[0]])
    image, segmenter = batch["image"][:, None] / 127.5 - 1, task.helpers["segmenter"]
    logits = segmenter(task.helpers["back"](task.network(image)))
    guided = task.losses("generators", batch)["guided"]
    assert guided.item() == pytest.approx(
        -0.5 * logits.log_softmax(1).gather(1, segmenter(image).argmax(1, True)).mean().item(), rel=1e-4
    )
    guided.backward()
    assert task.network.encoder[0].weight.grad.any()
    assert all(weight.grad is None for weight in segmenter.parameters())


def test_a_full_pool_answers_with_a_past_fake_half_the_time():
    pool, numbers = Pool(), torch.arange(250.0)
    answers = pool(numbers[:, None, None, None].expand(-1, 1, 256, 256))[:, 0, 0, 0]
    assert (answers == numbers)[:POOL_SIZE].all()
    assert (answers <= numbers).all()
    assert (answers < numbers)[POOL_SIZE:].float().mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("preset", ["compact", "paper"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_command_trains_weights_that_the_simulator_takes(preset, device, data, real, block, tmp_path, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    monkeypatch.setattr(cyclegan, "SETTINGS", cyclegan.SETTINGS | {"widths": [4] * 8})
    plan = ["--preset", preset, "--device", device, "--steps", "2", "--batch-size", "1", "--validation-images", "1"]
    assert main(["train", "refiner", "--data", data, "--real", real, "-o", tmp_path, *plan]) == 0
    simulator = Simulator(block.anatomy, refine=True, refiner_weights=tmp_path / "weights.safetensors")
    assert read_weights(tmp_path / "weights.safetensors", "refiner")[1]["preset"] == preset
    assert simulator.render(block.pose).polar.std() > 0


def test_adapting_to_a_dark_scanner_darkens_the_frames(data, block, tmp_path, capsys):
    (tmp_path / "scans").mkdir()
    dark = Simulator(block.anatomy, settings=ScanSettings(gain_db=-12))
    for number in range(3):
        Image.fromarray(dark.render(block.moved(up_mm=9 + number)).image).save(tmp_path / "scans" / f"{number}.png")
    command = ["adapt", tmp_path / "scans", "--data", data, "-o", tmp_path / "run"]
    command += ["--steps", "8", "--batch-size", "2", "--validation-images", "2"]
    assert main(command) == 0
    assert (tmp_path / "run" / "real" / "found.png").exists()
    weights = tmp_path / "run" / "weights.safetensors"
    assert "started_from" in read_weights(weights, "refiner")[2]
    shipped, adapted = (
        Simulator(block.anatomy, refine=True, refiner_weights=each).render(block.pose) for each in (None, weights)
    )
    assert adapted.polar.mean() < shipped.polar.mean()

    (tmp_path / "scans" / "0.png").unlink()
    assert main(command) == 2
    assert "belongs to another run" in capsys.readouterr().err


def test_data_without_liver_views_is_refused(data, real, tmp_path):
    for split in ("train", "val"):
        shutil.copytree(data / split, tmp_path / split)
    (tmp_path / dataset.INDEX_NAME).write_text((data / dataset.INDEX_NAME).read_text().replace('"liver"', '"aorta"'))
    with pytest.raises(InputError, match="no train view of a liver"):
        refiner_tasks.recipe("compact", tmp_path, real)
