"""The one training loop: on a CPU or a GPU, in one process or in those that torchrun starts."""

from __future__ import annotations

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast, send_to_device
from torch import Tensor, nn
from torch.utils.data import Subset

from sonosynth import __version__
from sonosynth.errors import InputError
from sonosynth.images.writing import write_picture
from sonosynth.synthesis.devices import choose_device
from sonosynth.synthesis.weights import save_weights
from sonosynth.training.batches import LOSSES, seed_of, training_batches, validation_batches
from sonosynth.training.checkpoints import Checkpoint
from sonosynth.training.curves import write_curves
from sonosynth.training.task import Batch, Plan, Recipe

WEIGHTS_NAME = "weights.safetensors"
CHECKPOINT_NAME = "checkpoint.safetensors"

_REPORT_SECONDS = 15.0
_CHECKPOINT_SECONDS = 120.0
_CURVE_POINTS_PER_VALIDATION = 10


def train(
    recipe: Recipe, folder: str | Path, device: str | None = None, report: Callable[[str], None] = lambda _line: None
) -> Path:
    """Train, or resume the run in `folder`, and return the file of the weights that did best on validation."""
    folder = Path(folder)
    if not len(recipe.training) or not len(recipe.validation):
        raise InputError("The data set lacks training or validation images: make it with patients in both splits.")
    if (folder / WEIGHTS_NAME).exists() and not (folder / CHECKPOINT_NAME).exists():
        raise InputError(f"{folder / WEIGHTS_NAME} exists and would be replaced: give another folder, or delete it.")
    try:
        accelerator = _accelerator(recipe.plan, device)
        _Run(recipe, folder, accelerator, report).finish()
        accelerator.wait_for_everyone()
        accelerator.end_training()
    finally:
        # accelerate keeps its device and precision for the whole process, and the next run may want others.
        AcceleratorState._reset_state(reset_partial_state=True)
    return folder / WEIGHTS_NAME


def _accelerator(plan: Plan, device_name: str | None) -> Accelerator:
    device = choose_device(device_name)
    if device.index is not None:
        raise InputError(f"Training cannot single out {device}: give cuda, and choose GPUs with CUDA_VISIBLE_DEVICES.")
    precision = plan.precision
    if precision == "auto":
        has_bf16 = device.type == "cuda" and torch.cuda.get_device_capability() >= (8, 0)
        precision = "bf16" if has_bf16 else "fp16" if device.type == "cuda" else "no"
    if precision == "fp16" and device.type != "cuda":
        raise InputError("The precision fp16 needs a CUDA GPU: give bf16, no or auto.")
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    if plan.batch_size % accelerator.num_processes:
        raise InputError(
            f"A batch of {plan.batch_size} cannot be shared evenly by {accelerator.num_processes} processes: "
            "give a batch size that is a multiple of their number."
        )
    return accelerator


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, accelerator: Accelerator, report: Callable[[str], None]) -> None:
        self.recipe, self.task, self.plan = recipe, recipe.task, recipe.plan
        self.folder, self.accelerator = folder, accelerator
        self.report = report if accelerator.is_main_process else lambda _line: None
        available = len(recipe.validation)
        count = min(available, self.plan.validation_images or available)
        self.validation = Subset(recipe.validation, [number * available // count for number in range(count)])
        self.average = copy.deepcopy(self.task.network).eval().requires_grad_(False)
        networks = nn.ModuleDict({"network": self.task.network, "average": self.average, **self.task.helpers})
        networks.to(accelerator.device)
        optimisers = self.task.optimisers()
        self.rates = {name: [group["lr"] for group in each.param_groups] for name, each in optimisers.items()}
        self.checkpoint = Checkpoint(folder / CHECKPOINT_NAME, networks, optimisers, self._identity())
        self.record = self.checkpoint.restore()
        if accelerator.scaler and self.record.loss_scaler:
            accelerator.scaler.load_state_dict(self.record.loss_scaler)
        self.optimisers = {name: accelerator.prepare(optimiser) for name, optimiser in optimisers.items()}
        self.recent_losses: dict[str, list[Tensor]] = defaultdict(list)
        if accelerator.num_processes > 1:
            self._start_from_the_same_place(networks)

    def finish(self) -> None:
        plan, record, accelerator = self.plan, self.record, self.accelerator
        self.report(
            f"{'Resuming at step ' + str(record.step) if record.step else 'Starting'} on {accelerator.device.type} "
            f"(processes: {accelerator.num_processes}, mixed precision: {accelerator.mixed_precision})"
        )
        if record.step:  # in case the kill fell between a checkpoint and its export
            self._export_if_best()
        elif accelerator.is_main_process:  # finds a folder that cannot be written before any work is lost
            write_curves([], self.folder)
        share, on_cuda = (accelerator.process_index, accelerator.num_processes), accelerator.device.type == "cuda"
        batches = training_batches(self.recipe.training, plan, record.step, *share, for_cuda=on_cuda)
        began = time.monotonic() - record.seconds
        reported = saved = record.seconds
        while self._progress() < 1:
            self._step(send_to_device(next(batches), accelerator.device, non_blocking=on_cuda))
            record.seconds = self._of_main_process(time.monotonic() - began)
            validates = record.step % plan.validate_every == 0 or self._progress() == 1
            reports = validates or record.seconds - reported > _REPORT_SECONDS
            if reports or record.step % math.ceil(plan.validate_every / _CURVE_POINTS_PER_VALIDATION) == 0:
                self._note_losses()
            if validates:
                self._validate()
            if reports:
                self.report(self._progress_line())
                reported = record.seconds
            if validates or (reports and record.seconds - saved > _CHECKPOINT_SECONDS):
                self._save()
                self._export_if_best()
                saved = record.seconds
        self.report(f"{self.folder / WEIGHTS_NAME} holds the weights that did best on validation")

    def _step(self, batch: Batch) -> None:
        torch.manual_seed(seed_of(self.plan, LOSSES, self.record.step, self.accelerator.process_index))
        self.task.progress = self._progress()
        factor = self._rate_factor()
        for name, optimiser in self.optimisers.items():
            with self.accelerator.autocast():
                losses = self.task.losses(name, batch)
            if not losses:
                continue
            weights = [weight for group in optimiser.param_groups for weight in group["params"] if weight.requires_grad]
            optimiser.zero_grad()
            # `inputs` spares a generator's step the gradients of the discriminator's weights.
            self.accelerator.backward(sum(losses.values()), inputs=weights)
            self._share_gradients(weights)
            if self.plan.clip_norm:
                self.accelerator.unscale_gradients(optimiser)
                nn.utils.clip_grad_norm_(weights, self.plan.clip_norm)
            for group, rate in zip(optimiser.param_groups, self.rates[name], strict=True):
                group["lr"] = rate * factor
            optimiser.step()
            for term, loss in losses.items():
                self.recent_losses[f"{name}/{term}"].append(loss.detach().float())
        self._update_average()
        self.record.step += 1

    def _share_gradients(self, weights: list[nn.Parameter]) -> None:
        """In place of DistributedDataParallel, whose one forward pass for each backward pass GANs do not keep to."""
        if self.accelerator.num_processes > 1:
            gradients = [weight.grad for weight in weights if weight.grad is not None]
            mean = self.accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "mean")
            for gradient, part in zip(gradients, mean.split([each.numel() for each in gradients]), strict=True):
                gradient.copy_(part.view(gradient.shape))

    @torch.no_grad()
    def _update_average(self) -> None:
        share = 1 - self.plan.decay_at(self.record.step)
        for average, weight in zip(self.average.parameters(), self.task.network.parameters(), strict=True):
            average.lerp_(weight, share)
        for average, buffer in zip(self.average.buffers(), self.task.network.buffers(), strict=True):
            average.copy_(buffer)

    def _note_losses(self) -> None:
        means = {
            name: self.accelerator.reduce(torch.stack(losses).mean(), "mean").item()
            for name, losses in self.recent_losses.items()
        }
        self.recent_losses.clear()
        self._require_finite(means)
        position = {"step": self.record.step, "seconds": round(self.record.seconds, 1)}
        self.record.curves.append(position | {"rate_factor": self._rate_factor()} | means)

    @torch.no_grad()
    def _validate(self) -> None:
        """In full precision, as the weights will be used."""
        accelerator, items, total = self.accelerator, self.validation, 0.0
        batches = validation_batches(items, self.plan, accelerator.process_index, accelerator.num_processes)
        for number, (size, loaded) in enumerate(batches):
            batch = send_to_device(loaded, accelerator.device)
            total += size * float(self.task.score(self.average, batch))
            if number == 0 and accelerator.is_main_process:
                picture = self.task.picture(self.average, batch)
                write_picture(picture, self.folder / "samples" / f"step-{self.record.step:07d}.png")
        score = accelerator.reduce(torch.tensor(total, device=accelerator.device), "sum").item() / len(items)
        self._require_finite({"validation score": score})
        self.record.scores.append(score)
        self.record.curves[-1]["validation"] = score

    def _save(self) -> None:
        if not self.accelerator.is_main_process:
            return
        if self.accelerator.scaler:
            self.record.loss_scaler = self.accelerator.scaler.state_dict()
        write_curves(self.record.curves, self.folder)
        self.checkpoint.save(self.record)

    def _export_if_best(self) -> None:
        score = self.record.curves[-1].get("validation")
        if self.accelerator.is_main_process and score is not None and score == min(self.record.scores):
            provenance = self.recipe.provenance | {
                "sonosynth": __version__,
                "torch": str(torch.__version__),
                "plan": asdict(self.plan),
                "step": self.record.step,
                "seconds": round(self.record.seconds, 1),
                "device": self.accelerator.device.type,
                "processes": self.accelerator.num_processes,
                "validation_score": score,
            }
            save_weights(self.folder / WEIGHTS_NAME, self.average, self.task.kind, self.task.settings, provenance)

    def _start_from_the_same_place(self, networks: nn.Module) -> None:
        steps = self.accelerator.gather(torch.tensor([self.record.step], device=self.accelerator.device))
        if steps.min() != steps.max():
            raise InputError(f"The processes found different checkpoints in {self.folder}: give a shared folder.")
        for tensor in networks.state_dict().values():
            tensor.copy_(broadcast(tensor.contiguous()))

    def _identity(self) -> dict[str, object]:
        return {
            "model": self.task.kind,
            "preset": self.task.settings.get("preset"),
            "network": self.task.settings,
            "seed": self.plan.seed,
            "batch size": self.plan.batch_size,
            "number of training and validation images": [len(self.recipe.training), len(self.validation)],
        }

    def _require_finite(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            if not math.isfinite(value):
                raise InputError(
                    f"Training diverged: {name} is {value} at step {self.record.step}. What {self.folder} holds is "
                    "from before that: resume with --precision no, or start again with another seed."
                )

    def _of_main_process(self, seconds: float) -> float:
        """Every process must stop, validate and save at the same step."""
        if self.accelerator.num_processes == 1:
            return seconds
        return float(broadcast(torch.tensor(seconds, device=self.accelerator.device)))

    def _progress(self) -> float:
        return self.plan.progress(self.record.step, self.record.seconds)

    def _rate_factor(self) -> float:
        return self.plan.rate_factor(self._progress(), self.record.scores)

    def _progress_line(self) -> str:
        row, progress = self.record.curves[-1], self._progress()
        minutes_left = self.record.seconds / 60 * (1 - progress) / progress
        losses = "  ".join(f"{name} {value:.4g}" for name, value in row.items() if "/" in name or name == "validation")
        return f"step {self.record.step} ({progress:.0%}, {minutes_left:.1f} min left)  {losses}"
