"""What the training loop is given: a task, its data and a plan."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from sonosynth.errors import InputError, require_seed, require_within
from sonosynth.synthesis.eight_bit import eight_bit
from sonosynth.synthesis.weights import read_weights

Batch = dict[str, Tensor]

_PICTURE_ROWS = 4


class Task(ABC):
    """Networks and their losses. Randomness comes from torch's global generator, which the loop seeds at each step."""

    kind: str
    settings: dict[str, Any]
    """With `kind`, what the weights file says about the network."""
    network: nn.Module
    """The one that is averaged, validated and exported."""
    helpers: Mapping[str, nn.Module] = MappingProxyType({})
    """Networks that only training needs, such as a discriminator."""
    progress: float = 0.0
    """From 0 to 1, set by the loop before each step."""

    @abstractmethod
    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """Called once. Each takes a step on each batch, in this order."""

    @abstractmethod
    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:
        """The weighted terms whose sum that optimiser lowers. With none, it sits the step out."""

    @abstractmethod
    def score(self, network: nn.Module, batch: Batch) -> float:
        """How badly the averaged network does on a validation batch: lower is better."""

    @abstractmethod
    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        """A uint8 picture of what the averaged network makes of a validation batch."""


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    """Over all processes together."""
    minutes: float | None = None
    """The run ends at `steps` or `minutes`, and the learning rate follows whichever is further along."""
    seed: int = 0
    schedule: Literal["constant", "cosine", "linear", "plateau"] = "constant"
    """"linear" is constant for half the run, and then falls to zero."""
    warm_up: float = 0.0
    """The share of the run over which the learning rate rises from zero."""
    patience: int = 20
    """With "plateau", the learning rate halves after this many validations without a better score."""
    ema_decay: float = 0.999
    validate_every: int = 500
    validation_images: int | None = None
    """At most this many, evenly spread over the validation set."""
    clip_norm: float | None = None
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    """"auto" is mixed precision on a CUDA GPU, and none elsewhere."""
    workers: int = 0

    def __post_init__(self) -> None:
        require_within("number of steps", self.steps, 1, 1e9)
        require_within("batch size", self.batch_size, 1, 65536)
        require_within("number of steps between validations", self.validate_every, 1, 1e9)
        require_within("number of workers", self.workers, 0, 256)
        if self.minutes is not None:
            require_within("time limit", self.minutes, 0.001, 1e6, "minutes")
        if self.validation_images is not None:
            require_within("number of validation images", self.validation_images, 1, 1e9)
        require_seed(self.seed)

    def progress(self, steps_done: int, seconds: float) -> float:
        return min(1.0, max(steps_done / self.steps, seconds / 60 / self.minutes if self.minutes else 0.0))

    def rate_factor(self, progress: float, scores: list[float]) -> float:
        """What multiplies each optimiser's learning rate, given the validation scores so far."""
        factor = min(1.0, progress / self.warm_up) if self.warm_up else 1.0
        if self.schedule == "cosine":
            factor *= (1 + math.cos(math.pi * progress)) / 2
        if self.schedule == "linear":
            factor *= min(1.0, 2 * (1 - progress))
        if self.schedule == "plateau":
            best, waited = math.inf, 0
            for score in scores:
                best, waited = (score, 0) if score < best else (best, waited + 1)
                if waited == self.patience:
                    factor, waited = factor / 2, 0
        return factor

    def decay_at(self, steps_done: int) -> float:
        """The average's decay starts low, or a short run would export its random first weights."""
        return min(self.ema_decay, (1 + steps_done) / (10 + steps_done))


@dataclass(frozen=True)
class Recipe:
    task: Task
    training: Dataset
    validation: Dataset
    """The items of both are dicts of tensors."""
    plan: Plan
    provenance: dict[str, Any] = field(default_factory=dict)
    """What the weights file should say about the data."""

    def starting_from(self, path: str | Path) -> Recipe:
        """Fill the task's network from a weights file, and keep that file's provenance."""
        tensors, _, provenance = read_weights(path, self.task.kind)
        try:
            self.task.network.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(
                f"{path} does not fit the network to be trained: give weights of the same preset and version."
            ) from error
        return replace(self, provenance=self.provenance | {"started_from": provenance})


def side_by_side(*columns: Tensor) -> np.ndarray:
    """One grey picture of batches (n x channels x rows x columns, in [-1, 1]), a row for each of the first items."""
    return np.hstack([np.vstack(list(eight_bit(column[:_PICTURE_ROWS]))) for column in columns])
