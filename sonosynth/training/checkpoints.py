"""All that a run needs to go on after a kill, in one file of the weights format."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sonosynth.errors import InputError
from sonosynth.synthesis.weights import read_weights, save_tensors
from sonosynth.synthesis.weights_header import Json

_KIND = "training checkpoint"


@dataclass
class Record:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    scores: list[float] = field(default_factory=list)
    curves: list[dict[str, float]] = field(default_factory=list)
    loss_scaler: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    networks: nn.Module
    optimisers: dict[str, torch.optim.Optimizer]
    identity: Json
    """What must be the same for a run to count as this one."""

    def save(self, record: Record) -> None:
        tensors = {f"networks/{name}": tensor for name, tensor in self.networks.state_dict().items()}
        for name, optimiser in self.optimisers.items():
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimisers/{name}/{index}/{key}": value for key, value in state.items()}
        save_tensors(self.path, tensors, _KIND, self.identity, asdict(record))

    def restore(self) -> Record:
        """Fill the networks and optimisers from the file, if there is one."""
        if not self.path.exists():
            return Record()
        tensors, identity, record = read_weights(self.path, _KIND)
        for name, value in json.loads(json.dumps(self.identity)).items():
            if identity.get(name) != value:
                raise InputError(
                    f"{self.path} belongs to another run (its {name} is {identity.get(name)}, not {value}): "
                    "give the same options to resume it, or another output folder."
                )
        try:
            self.networks.load_state_dict(_under("networks/", tensors))
        except RuntimeError as error:
            raise InputError(f"{self.path} holds other networks than this run's: give another folder.") from error
        for name, optimiser in self.optimisers.items():
            states: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
            for place, value in _under(f"optimisers/{name}/", tensors).items():
                index, key = place.split("/")
                states[int(index)][key] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(states)})
        return Record(**record)


def _under(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
