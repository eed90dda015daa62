"""Train a network on what `sonosynth dataset` or `sonosynth pairs` made.

The same command resumes a run that was stopped. For several GPUs or machines, start it with
`torchrun ... -m sonosynth train ...`.
"""

from __future__ import annotations

import argparse
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.train_options import add_training_arguments, run_training
from sonosynth.errors import InputError

if TYPE_CHECKING:
    from sonosynth.training.task import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=str.lower,
        choices=("pix2pix", "sdm", "segmenter", "refiner", "pseudo-ct", "pseudo-ct-plain"),
        help="pseudo-ct-plain is the ablation without the transformer",
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="the data set")
    parser.add_argument("--real", type=Path, metavar="DIR", help="for the refiner: real pictures, with an index.csv")
    parser.add_argument(
        "--segmenter", type=Path, metavar="FILE", help="for the paper's refiner: the weights of its guide"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the run's folder")
    add_training_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if (arguments.model == "refiner") != (arguments.real is not None):
        raise InputError("The refiner needs real pictures, and no other model takes them: give --real for it alone.")
    if arguments.segmenter and arguments.model != "refiner":
        raise InputError("Only the refiner is guided by a segmenter: leave out --segmenter.")
    run_training(partial(_recipe, arguments), arguments, arguments.output)


def _recipe(arguments: argparse.Namespace) -> Recipe:
    model, preset, data = arguments.model, arguments.preset, arguments.data
    if model == "refiner":
        return import_module("sonosynth.training.refiner_tasks").recipe(
            preset, data, arguments.real, arguments.segmenter
        )
    if model.startswith("pseudo-ct"):
        return import_module("sonosynth.training.pseudoct_tasks").recipe(preset, data, transformer=model == "pseudo-ct")
    return import_module(f"sonosynth.training.{preset}_tasks").recipe(model, data)
