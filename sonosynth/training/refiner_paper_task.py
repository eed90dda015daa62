"""The losses of the paper's SG-CycleGAN. Needs MONAI."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.synthesis.conditioning import POLAR_SIZE
from sonosynth.synthesis.paper import cyclegan
from sonosynth.synthesis.paper.u_net import start_as_published
from sonosynth.synthesis.patch_gan import patch_discriminator
from sonosynth.synthesis.segmenter import segmenter_network
from sonosynth.training.refiner_critic import Describer, Realism
from sonosynth.training.refiner_data import UnpairedFrames, patched, shown_of
from sonosynth.training.task import Batch, Task, side_by_side

CYCLE_WEIGHT = 10.0
IDENTITY_WEIGHT = 0.5 * CYCLE_WEIGHT
GUIDED_WEIGHT = 0.5
POOL_SIZE = 50


class CycleGanTask(Task):
    """As published, but that tumours and markers are patched over in all that the discriminators see."""

    kind = "refiner"
    _fakes: dict[str, Tensor]

    def __init__(self, validation: UnpairedFrames, segmenter: str | Path | None) -> None:
        self.settings = cyclegan.SETTINGS
        self.network, describer = cyclegan.build(self.settings), Describer()
        self.helpers = {"back": cyclegan.build(self.settings), "segmenter": segmenter_network(segmenter)}
        self.helpers["describer"] = describer
        for domain in ("real", "simulated"):
            self.helpers[domain], self.helpers[f"{domain} pool"] = patch_discriminator(1, norm="INSTANCE"), Pool()
            start_as_published(self.helpers[domain])
        self._validation = Realism(describer, validation)

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        pairs = {
            "generators": (self.network, self.helpers["back"]),
            "discriminators": (self.helpers["real"], self.helpers["simulated"]),
        }
        return {
            name: torch.optim.Adam(nn.ModuleList(pair).parameters(), 2e-4, (0.5, 0.999)) for name, pair in pairs.items()
        }

    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:
        shown = shown_of(batch, batch["tissues"])
        simulated, real = _centred(batch["image"]), patched(_centred(batch["real"]), shown)
        if optimiser == "discriminators":
            true = {"real": real, "simulated": patched(simulated, shown)}
            past = {domain: self.helpers[f"{domain} pool"](fakes.detach()) for domain, fakes in self._fakes.items()}
            return {
                domain: (self._judged(domain, true[domain], 1) + self._judged(domain, past[domain], 0)) / 2
                for domain in true
            }
        forth, back, segmenter = self.network, self.helpers["back"], self.helpers["segmenter"]
        refined, simplified = forth(simulated), back(real)
        cycled = back(refined)
        self._fakes = {"real": patched(refined, shown), "simulated": patched(simplified, shown)}
        return {
            "gan": sum(self._judged(domain, fakes, 1) for domain, fakes in self._fakes.items()),
            "cycle": CYCLE_WEIGHT * (_error(cycled, simulated) + _error(forth(simplified), real)),
            "identity": IDENTITY_WEIGHT * (_error(forth(real), real) + _error(back(simulated), simulated)),
            "guided": GUIDED_WEIGHT * functional.cross_entropy(segmenter(cycled), segmenter(simulated).argmax(1)),
        }

    def score(self, network: nn.Module, batch: Batch) -> float:
        """In place of the paper's FID, whose features must judge the result and so cannot choose it."""
        greys = (network(_centred(batch["liver_image"])) + 1) / 2
        return float(self._validation.distance(greys, shown_of(batch, batch["liver_tissues"])))

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        simulated = _centred(batch["image"])
        refined = network(simulated)
        return side_by_side(simulated, refined, self.helpers["back"](refined), _centred(batch["real"]))

    def _judged(self, domain: str, pictures: Tensor, wanted: float) -> Tensor:
        return (self.helpers[domain](pictures).float() - wanted).square().mean()


class Pool(nn.Module):
    """Past fakes, of which half take a new one's place. They are buffers, so a checkpoint keeps them."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("pictures", torch.zeros(POOL_SIZE, 1, POLAR_SIZE, POLAR_SIZE))
        self.register_buffer("count", torch.tensor(0))

    def forward(self, fakes: Tensor) -> Tensor:
        chosen = fakes.clone()
        for number, fake in enumerate(fakes):
            if self.count < POOL_SIZE:
                self.pictures[int(self.count)] = fake
                self.count.add_(1)
            elif (place := int(torch.randint(2 * POOL_SIZE, ()))) < POOL_SIZE:
                chosen[number] = self.pictures[place]
                self.pictures[place] = fake
        return chosen


def _centred(images: Tensor) -> Tensor:
    return images[:, None] / 127.5 - 1


def _error(pictures: Tensor, wanted: Tensor) -> Tensor:
    return functional.l1_loss(pictures.float(), wanted)
