"""A GAN small enough to train in a moment. Run as a script, it trains into a folder, and can kill itself on the way."""

import os
import signal
import sys

import torch
from torch import nn

from sonosynth.training.loop import train
from sonosynth.training.task import Plan, Recipe, Task, side_by_side


class Doubling(torch.utils.data.Dataset):
    """Pictures and their doubles, with a random shift that stands for augmentation."""

    def __init__(self, count):
        self.pictures = torch.rand(count, 1, 4, 4, generator=torch.Generator().manual_seed(count)) - 0.5

    def __len__(self):
        return len(self.pictures)

    def __getitem__(self, index):
        picture = self.pictures[index] + torch.rand(()) / 10
        return {"given": picture, "wanted": 2 * picture}


class ToyTask(Task):
    kind = "toy"

    def __init__(self, dropout=0.1, kill_at=None):
        self.settings = {"preset": "tiny"}
        self.network = nn.Sequential(nn.Conv2d(1, 4, 1), nn.Dropout(dropout), nn.Conv2d(4, 1, 1))
        self.helpers = {"critic": nn.Conv2d(1, 1, 3)}
        self.kill_at = kill_at

    def optimisers(self):
        return {
            "generator": torch.optim.Adam(self.network.parameters(), 0.05),
            "critic": torch.optim.SGD(self.helpers["critic"].parameters(), 0.05, momentum=0.5),
        }

    def losses(self, optimiser, batch):
        if self.kill_at and self.progress >= self.kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        made, critic = self.network(batch["given"]), self.helpers["critic"]
        if optimiser == "critic":
            return {"fake": critic(made).square().mean(), "real": (critic(batch["wanted"]) - 1).square().mean()}
        return {"mse": (made - batch["wanted"]).square().mean(), "gan": (critic(made) - 1).square().mean() / 100}

    def score(self, network, batch):
        return (network(batch["given"]) - batch["wanted"]).abs().mean().item()

    def picture(self, network, batch):
        return side_by_side(batch["wanted"], network(batch["given"]))


def toy_recipe(task=ToyTask, first_weights=0, **changes):
    torch.manual_seed(first_weights)
    plan = {"steps": 40, "batch_size": 4, "validate_every": 10, "schedule": "cosine", "clip_norm": 1.0} | changes
    return Recipe(task(), Doubling(10), Doubling(7), Plan(**plan), {"data": "doubles"})


if __name__ == "__main__":
    if sys.argv[2] == "killed":
        train(toy_recipe(lambda: ToyTask(kill_at=0.6)), sys.argv[1], "cpu")
    else:
        # Each process starts from other weights, which the loop has to put right.
        train(toy_recipe(lambda: ToyTask(dropout=0), int(os.environ["RANK"])), sys.argv[1], "cpu", print)
