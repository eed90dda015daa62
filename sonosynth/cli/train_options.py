"""What every command that trains a network takes, and how it runs the loop."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.case_options import add_seed_argument
from sonosynth.errors import require_seed
from sonosynth.optional import require

if TYPE_CHECKING:
    from sonosynth.training.task import Recipe

_PLAN_OPTIONS = (
    "steps",
    "minutes",
    "batch_size",
    "validate_every",
    "validation_images",
    "precision",
    "workers",
    "seed",
)


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--preset",
        type=str.lower,
        choices=("compact", "paper"),
        default="compact",
        help="compact trains on a CPU; paper has the published size and schedule; %(default)s by default",
    )
    parser.add_argument("--device", help="auto (the default), cpu, cuda or mps")
    parser.add_argument("--start-from", type=Path, metavar="FILE", help="weights to fine-tune, of the same preset")
    add_seed_argument(parser)
    plan = parser.add_argument_group("changes to the preset's plan")
    plan.add_argument("--steps", type=int, metavar="N", help="stop after this many steps")
    plan.add_argument("--minutes", type=float, metavar="M", help="stop after this long, if that comes first")
    plan.add_argument("--batch-size", type=int, metavar="N", help="over all processes together")
    plan.add_argument("--validate-every", type=int, metavar="STEPS")
    plan.add_argument("--validation-images", type=int, metavar="N", help="validate on this many, evenly spread")
    plan.add_argument("--precision", choices=("auto", "no", "bf16", "fp16"), help="auto: mixed on a CUDA GPU")
    plan.add_argument("--workers", type=int, metavar="N", help="processes that load the data")


def run_training(make_recipe: Callable[[], Recipe], arguments: argparse.Namespace, folder: Path) -> Path:
    """Train or resume in `folder`, and return the weights file. `make_recipe` may import torch."""
    require_seed(arguments.seed)
    require("torch", "safetensors", "accelerate", purpose="Training")
    if arguments.preset == "paper":
        require("monai", "einops", purpose="Training a paper preset")
    import torch

    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.training.loop import WEIGHTS_NAME, train

    torch.manual_seed(arguments.seed % 2**63)  # for the networks' first weights
    recipe = make_recipe()
    changes = {name: value for name in _PLAN_OPTIONS if (value := getattr(arguments, name)) is not None}
    recipe = replace(recipe, plan=replace(recipe.plan, **changes))
    if arguments.start_from:
        refuse_replacing(folder / WEIGHTS_NAME, [arguments.start_from])
        recipe = recipe.starting_from(arguments.start_from)
    try:
        return train(recipe, folder, arguments.device, report=lambda line: print(line, flush=True))
    except KeyboardInterrupt:
        raise SystemExit("Stopped. The same command goes on from the last checkpoint.") from None
