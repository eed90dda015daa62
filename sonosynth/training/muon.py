"""Muon (Jordan et al. 2024), with which a small network learns in fewer steps than with Adam. torch 2.2 lacks it."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_STEP_SIZE = 0.25  # the root mean square of Adam's usual step, so that one learning rate suits both


class Muon(torch.optim.Optimizer):
    """The layers' matrices move along their orthogonalised momentum, and everything else as with Adam."""

    def __init__(self, network: nn.Module, lr: float, decay: float = 0.0) -> None:
        kinds = nn.Conv2d | nn.Conv3d | nn.Linear
        matrices = [layer.weight for layer in network.modules() if isinstance(layer, kinds)]
        others = [weight for weight in network.parameters() if all(weight is not matrix for matrix in matrices)]
        groups = [{"params": matrices, "matrices": True}, {"params": others, "matrices": False}]
        super().__init__(groups, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # noqa: ARG002
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state["mean"], state["squares"] = torch.zeros_like(weight), torch.zeros_like(weight)
                mean = state["mean"].lerp_(weight.grad, 1 - _MOMENTUM)
                if group["matrices"]:
                    direction = orthogonalised(weight.grad.lerp(mean, _MOMENTUM).flatten(1))
                    direction = direction.view(weight.shape) * (_ADAM_STEP_SIZE * max(direction.shape) ** 0.5)
                    weight.mul_(1 - group["lr"] * group["decay"])
                else:
                    direction = mean / (state["squares"].lerp_(weight.grad**2, 1 - _SQUARES_MOMENTUM).sqrt() + 1e-10)
                weight.sub_(direction, alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
