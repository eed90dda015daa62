"""How the refiner is trained: the recipes of both presets, and the compact one's losses."""

from __future__ import annotations

import math
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sonosynth.errors import InputError
from sonosynth.synthesis.compact import levels_of
from sonosynth.synthesis.refiner_network import LOOK_SIZE, CompactRefiner
from sonosynth.training import refiner_fidelity as fidelity
from sonosynth.training.refiner_critic import BACKBONE, Describer, Realism
from sonosynth.training.refiner_data import UnpairedFrames, patched, shown_of
from sonosynth.training.task import Batch, Plan, Recipe, Task, side_by_side

WEIGHTS = {
    "realism": 1.5,
    "contrast": 3.0,
    "grain": 0.3,
    "structure": 0.001,
    "fluid": 0.05,
    "gain": 1.0,
    "spots": 0.5,
    "flicker": 2.0,
}
LEARNING_RATE = 6e-3


def recipe(preset: str, data: str | Path, real: str | Path, segmenter: str | Path | None = None) -> Recipe:
    """`segmenter` is the weights of the paper preset's guide, by default the shipped ones."""
    if segmenter is not None and preset != "paper":
        raise InputError("The compact refiner is guided by the labels themselves: leave out --segmenter.")
    small_lesions = 0.0 if preset == "paper" else 0.6
    training, validation = (UnpairedFrames(data, real, split, small_lesions) for split in ("train", "val"))
    task: Task
    if preset == "paper":
        from sonosynth.training.refiner_paper_task import CycleGanTask

        epoch = math.ceil(len(training) / 4)
        task = CycleGanTask(validation, segmenter)
        plan = Plan(200 * epoch, 4, schedule="linear", ema_decay=0, validate_every=5 * epoch, validation_images=256)
    else:
        task = CompactRefinerTask(training, validation)
        plan = Plan(
            300,
            4,
            schedule="cosine",
            warm_up=0.02,
            ema_decay=0.97,
            validate_every=100,
            validation_images=32,
            clip_norm=1.0,
        )
    # The checksum keeps a run from being resumed with other pictures.
    task.settings = task.settings | {"probe": training.frames.probe_settings, "real_crc32": zlib.crc32(training.real)}
    provenance = {
        "training_patients": sorted({record["patient"] for record in training.frames.records}),
        "training_frames": len(training),
        "real_pictures": len(training.real),
        "features": BACKBONE,
    }
    return Recipe(task, training, validation, plan, provenance)


class CompactRefinerTask(Task):
    """One generator and no cycle: the refined picture is held to the simulated one directly.

    Liver views are made to look real, by their features. They and frames of every other kind must keep what they show.
    """

    kind = "refiner"

    def __init__(self, training: UnpairedFrames, validation: UnpairedFrames) -> None:
        self.settings = {"preset": "compact"}
        self.network, describer = CompactRefiner(), Describer()
        self.helpers = {"describer": describer}
        self._training, self._validation = Realism(describer, training), Realism(describer, validation)

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"refiner": torch.optim.Adam(self.network.parameters(), LEARNING_RATE, (0.8, 0.99))}

    def losses(self, _optimiser: str, batch: Batch) -> dict[str, Tensor]:
        return _terms(self.network, batch, self._training)

    def score(self, network: nn.Module, batch: Batch) -> float:
        return float(sum(_terms(network, batch, self._validation).values()))

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        """Simulated; refined with the middle look and two others; real, as the critics see it."""
        levels = levels_of(batch["liver_image"])
        refined = [network(levels, reach * _random_looks(levels)) for reach in (0, 1, 1)]
        real = patched(levels_of(batch["real"]), shown_of(batch, batch["liver_tissues"]))
        return side_by_side(*(2 * _greys(each) - 1 for each in (levels, *refined, real)))


def _terms(network: CompactRefiner, batch: Batch, realism: Realism) -> dict[str, Tensor]:
    refined, terms = _refined_and_faults(network, batch)
    terms["realism"] = realism.distance(refined, shown_of(batch, batch["liver_tissues"]))
    return {name: WEIGHTS[name] * term for name, term in terms.items()}


def _refined_and_faults(network: CompactRefiner, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
    """The refined liver views; and the faults in those and in a quarter of the other frames."""
    count = len(batch["image"])
    others = followed = math.ceil(count / 4)
    levels = levels_of(torch.cat([batch["liver_image"], batch["image"][:others]]))
    tissues, looks = torch.cat([batch["liver_tissues"], batch["tissues"][:others]]), _random_looks(levels)
    levels, looks = torch.cat([levels, fidelity.next_frames(levels[:followed])]), torch.cat([looks, looks[:followed]])
    regrained = network.regrained(levels, looks)
    with torch.autocast(levels.device.type, enabled=False):
        (before, next_before), (after, next_after), (regrained, _) = (
            _greys(each).split([len(tissues), followed])
            for each in (levels, network.displayed(regrained, looks), regrained)
        )
        return after[:count], {
            "contrast": fidelity.lost_contrast(before, after, tissues),
            "grain": fidelity.added_grain(before, regrained),
            "structure": fidelity.moved_structure(before, regrained),
            "fluid": fidelity.lit_fluid(before, after, tissues),
            "gain": fidelity.misjudged_gain(before[:count], after[:count], tissues[:count]),
            "spots": fidelity.added_spots(before[:count], after[:count], tissues[:count]),
            "flicker": fidelity.flicker(before[:followed], next_before, after[:followed], next_after),
        }


def _random_looks(levels: Tensor) -> Tensor:
    return 2 * torch.rand(len(levels), LOOK_SIZE, device=levels.device) - 1


def _greys(levels: Tensor) -> Tensor:
    return levels.clamp(0, 1).square()
