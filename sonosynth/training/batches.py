"""Batches that depend on the seed and the step alone, so that a resumed run sees what an unbroken one would."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from sonosynth.training.task import Batch, Plan

ORDER, ITEMS, LOSSES, VALIDATION, SCORES = range(5)
"""The streams of random numbers."""


def seed_of(plan: Plan, stream: int, *position: int) -> int:
    return int(np.random.SeedSequence([plan.seed, stream, *position]).generate_state(1)[0])


def training_batches(
    items: Dataset, plan: Plan, first_step: int, process: int, processes: int, *, for_cuda: bool = False
) -> Iterator[Batch]:
    """This process's share of each step's batch."""
    batches, steps = _Batches(items, plan, process, processes), range(first_step, plan.steps)
    return iter(DataLoader(batches, batch_size=None, sampler=steps, num_workers=plan.workers, pin_memory=for_cuda))


def validation_batches(items: Dataset, plan: Plan, process: int, processes: int) -> Iterator[tuple[int, Batch]]:
    """This process's share, each batch with its size. The random numbers repeat each time, so that scores compare."""
    size = plan.batch_size // processes
    for start in range(process * size, len(items), plan.batch_size):
        indices = range(len(items))[start : start + size]
        batch = default_collate([_seeded_item(items, index, seed_of(plan, VALIDATION, index)) for index in indices])
        torch.manual_seed(seed_of(plan, SCORES, start))
        yield len(indices), batch


class _Batches(Dataset):
    def __init__(self, items: Dataset, plan: Plan, process: int, processes: int) -> None:
        self.items, self.plan, self.process, self.processes = items, plan, process, processes

    def __getitem__(self, step: int) -> Batch:
        places = range(step * self.plan.batch_size, (step + 1) * self.plan.batch_size)
        return default_collate([self._item(place) for place in places[self.process :: self.processes]])

    def _item(self, place: int) -> Batch:
        epoch, index = divmod(place, len(self.items))
        order = _shuffled(len(self.items), seed_of(self.plan, ORDER, epoch))
        return _seeded_item(self.items, int(order[index]), seed_of(self.plan, ITEMS, place))


def _seeded_item(items: Dataset, index: int, seed: int) -> Batch:
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - a data set may augment with either global generator
    return items[index]


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
