import csv
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonosynth.errors import InputError

torch = pytest.importorskip("torch")
pytest.importorskip("accelerate")

from training import toy_task  # noqa: E402
from training.toy_task import Doubling, ToyTask, toy_recipe  # noqa: E402

from sonosynth.synthesis.weights import read_weights  # noqa: E402
from sonosynth.training.batches import training_batches  # noqa: E402
from sonosynth.training.loop import CHECKPOINT_NAME, WEIGHTS_NAME, train  # noqa: E402
from sonosynth.training.task import Plan  # noqa: E402


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300)


def checkpoint(folder):
    return read_weights(folder / CHECKPOINT_NAME, "training checkpoint")


def curves(folder):
    with (folder / "curves.csv").open() as file:
        return [{name: float(value) for name, value in row.items() if value} for row in csv.DictReader(file)]


def test_a_run_learns_and_leaves_weights_curves_and_samples(tmp_path):
    lines = []
    path = train(toy_recipe(steps=65), tmp_path, "cpu", lines.append)
    _, settings, provenance = read_weights(path, "toy")
    scores = {row["step"]: row["validation"] for row in curves(tmp_path) if "validation" in row}
    assert list(scores) == [10, 20, 30, 40, 50, 60, 65]
    assert provenance["validation_score"] == min(scores.values()) < scores[10] / 4
    assert (settings, provenance["data"], provenance["plan"]["steps"]) == ({"preset": "tiny"}, "doubles", 65)
    assert Image.open(tmp_path / "samples" / "step-0000065.png").size == (8, 16)
    assert np.asarray(Image.open(tmp_path / "curves.png")).std() > 0
    assert lines[-2].startswith("step 65 (100%")


def test_the_weights_are_those_of_the_best_validation_not_the_last(tmp_path):
    class BestInTheMiddle(ToyTask):
        def score(self, _network, _batch):
            return abs(self.progress - 0.5)

    best = train(toy_recipe(BestInTheMiddle, schedule="constant"), tmp_path / "long", "cpu")
    half = train(toy_recipe(schedule="constant", steps=20, validate_every=20), tmp_path / "half", "cpu")
    torch.testing.assert_close(read_weights(best, "toy")[0], read_weights(half, "toy")[0], rtol=0, atol=0)


@pytest.mark.parametrize(("ema_decay", "kept"), [(0.9999, 0.1), (0.05, 0.05), (0, 0)])
def test_the_average_warms_up(tmp_path, ema_decay, kept):
    recipe = toy_recipe(steps=1, ema_decay=ema_decay)
    first = recipe.task.network[0].weight.detach().clone()
    exported = read_weights(train(recipe, tmp_path, "cpu"), "toy")[0]["0.weight"]
    torch.testing.assert_close(exported, kept * first + (1 - kept) * recipe.task.network[0].weight)
    assert recipe.plan.decay_at(10**6) == ema_decay


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(tmp_path):
    killed, unbroken, lines = tmp_path / "killed", tmp_path / "unbroken", []
    assert python(toy_task.__file__, killed, "killed").returncode == -signal.SIGKILL
    train(toy_recipe(first_weights=5), killed, "cpu", lines.append)
    train(toy_recipe(), unbroken, "cpu")
    assert lines[0].startswith("Resuming at step 20")
    torch.testing.assert_close(checkpoint(killed)[0], checkpoint(unbroken)[0], rtol=0, atol=0)
    assert [row | {"seconds": 0} for row in curves(killed)] == [row | {"seconds": 0} for row in curves(unbroken)]


def test_two_processes_under_torchrun_learn_what_one_does(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    result = python(*torchrun, toy_task.__file__, tmp_path / "two", "shared")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("processes: 2") == 1
    train(toy_recipe(lambda: ToyTask(dropout=0)), tmp_path / "one", "cpu")
    (two, _, two_record), (one, _, one_record) = checkpoint(tmp_path / "two"), checkpoint(tmp_path / "one")
    torch.testing.assert_close(two, one, rtol=1e-3, atol=1e-5)
    assert two_record["scores"] == pytest.approx(one_record["scores"], rel=1e-3)


def test_workers_and_processes_do_not_change_the_batches():
    def batches(process=0, processes=1, **changes):
        plan = Plan(steps=5, batch_size=4, **changes)
        return torch.stack([batch["given"] for batch in training_batches(Doubling(10), plan, 0, process, processes)])

    assert torch.equal(batches(), batches(workers=1))
    assert torch.equal(batches()[:, 1::2], batches(1, 2))
    assert not torch.equal(batches(), batches(seed=1))


def test_an_epoch_shows_each_item_once():
    seen = torch.cat([batch["n"] for batch in training_batches([{"n": n} for n in range(6)], Plan(3, 4), 0, 0, 1)])
    assert sorted(seen[:6].tolist()) == sorted(seen[6:].tolist()) == list(range(6))
    assert seen[:6].tolist() != seen[6:].tolist()


def test_mixed_precision_applies_to_the_losses_and_not_to_the_weights(tmp_path):
    recipe, types = toy_recipe(precision="bf16"), set()
    recipe.task.helpers["critic"].register_forward_hook(lambda _layer, _given, output: types.add(output.dtype))
    tensors, _, provenance = read_weights(train(recipe, tmp_path, "cpu"), "toy")
    assert (types, tensors["0.weight"].dtype) == ({torch.bfloat16}, torch.float32)
    assert provenance["validation_score"] < 0.1


def test_a_time_limit_ends_the_run_and_its_schedule(tmp_path):
    train(toy_recipe(steps=10**8, minutes=0.002), tmp_path, "cpu")
    assert curves(tmp_path)[-1]["rate_factor"] == 0
    assert "validation" in curves(tmp_path)[-1]


def test_the_schedules():
    cosine = Plan(100, 1, minutes=2, schedule="cosine", warm_up=0.5)
    assert (cosine.progress(10, 60), cosine.progress(75, 60)) == (0.5, 0.75)
    assert [cosine.rate_factor(at, []) for at in (0, 1 / 3, 0.5, 1)] == pytest.approx([0, 0.5, 0.5, 0])
    plateau, scores = Plan(100, 1, schedule="plateau", patience=2), [3, 4, 2, 2, 2, 5, 5, 1]
    assert [plateau.rate_factor(0.5, scores[:count]) for count in range(9)] == [1] * 5 + [0.5] * 2 + [0.25] * 2


def test_fine_tuning_starts_from_the_file_and_remembers_it(tmp_path):
    first = train(toy_recipe(), tmp_path, "cpu")
    recipe = toy_recipe(first_weights=1).starting_from(first)
    assert torch.equal(recipe.task.network[0].weight, read_weights(first, "toy")[0]["0.weight"])
    assert recipe.provenance["started_from"]["data"] == "doubles"
    recipe.task.network = torch.nn.Conv2d(1, 1, 1)
    with pytest.raises(InputError, match="does not fit"):
        recipe.starting_from(first)


def test_another_run_s_folder_is_left_as_it_is(tmp_path):
    before = train(toy_recipe(steps=2), tmp_path, "cpu").read_bytes()
    with pytest.raises(InputError, match="its seed is 0, not 1"):
        train(toy_recipe(seed=1), tmp_path, "cpu")
    with pytest.raises(InputError, match="another run"):
        train(replace(toy_recipe(), training=Doubling(11)), tmp_path, "cpu")
    (tmp_path / CHECKPOINT_NAME).write_bytes((tmp_path / CHECKPOINT_NAME).read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        train(toy_recipe(), tmp_path, "cpu")
    (tmp_path / CHECKPOINT_NAME).unlink()
    with pytest.raises(InputError, match="would be replaced"):
        train(toy_recipe(), tmp_path, "cpu")
    assert (tmp_path / WEIGHTS_NAME).read_bytes() == before


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(tmp_path):
    class Diverging(ToyTask):
        def losses(self, optimiser, batch):
            factor = float("nan") if self.progress > 0.6 else 1
            return {name: factor * loss for name, loss in super().losses(optimiser, batch).items()}

    with pytest.raises(InputError, match="diverged"):
        train(toy_recipe(Diverging), tmp_path, "cpu")
    tensors, _, record = checkpoint(tmp_path)
    assert record["step"] == 20
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_an_output_that_is_a_file_is_refused_before_any_step(tmp_path):
    (tmp_path / "run").touch()
    recipe = toy_recipe()
    with pytest.raises(InputError, match="cannot be written"):
        train(recipe, tmp_path / "run", "cpu")
    assert recipe.task.network[0].weight.grad is None


@pytest.mark.parametrize("change", [{"steps": 0}, {"batch_size": -1}, {"minutes": float("nan")}, {"precision": "fp16"}])
def test_impossible_plans_are_refused(tmp_path, change):
    with pytest.raises(InputError, match="give"):
        train(toy_recipe(**change), tmp_path, "cpu")
