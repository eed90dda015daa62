"""Run the pseudo-CT paper's experiment on your copy of the TRUSTED data set.

It prepares the pairs, splits them by patient, trains the network with and without its transformer, and scores both.
The same command goes on from where it was stopped.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.prepare import shape_kji
from sonosynth.cli.train_options import add_training_arguments, run_training
from sonosynth.errors import InputError
from sonosynth.optional import require

if TYPE_CHECKING:
    from sonosynth.pseudoct.trusted_pairs import PreparedSet

_PAIRS, _RUNS, _REPORT = "pairs", "runs", "report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="TRUSTED", help="the unpacked archive")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="gets pairs, runs and report")
    parser.add_argument("--fold", type=int, choices=range(1, 6), default=1, help="the fold to test on; 1 splits 47/12")
    parser.add_argument("--rigid", action="store_true", help="register without scaling")
    parser.add_argument("--size", type=shape_kji, metavar="I,J,K", help="of the pairs; 256,128,128 by default")
    parser.add_argument("--prepare-only", action="store_true", help="stop before training; needs no torch")
    parser.add_argument("--skip-faulty", action="store_true", help="go on without the kidneys that cannot be prepared")
    add_training_arguments(parser)
    parser.set_defaults(preset="paper")


def run(arguments: argparse.Namespace) -> None:
    if arguments.start_from:
        raise InputError(
            "The experiment trains two networks from scratch: leave out --start-from, or fine-tune with "
            f"`sonosynth train pseudo-ct` on {arguments.output / _PAIRS}."
        )
    prepared = _prepare(arguments)
    if not arguments.prepare_only:
        _train_and_score(arguments, prepared)


def _prepare(arguments: argparse.Namespace) -> PreparedSet:
    from sonosynth.pseudoct.resizing import PAPER_SHAPE
    from sonosynth.pseudoct.trusted_layout import find_kidneys
    from sonosynth.pseudoct.trusted_pairs import Experiment, prepare_kidneys

    kidneys = find_kidneys(arguments.folder)
    if arguments.output.is_file():
        raise InputError(f"{arguments.output} is a file: give a folder for the experiment.")
    _require_both_splits(arguments, [kidney.split(arguments.fold) for kidney in kidneys])
    if not arguments.prepare_only:  # now, not after an hour of preparing
        require("torch", "safetensors", "accelerate", "monai", "einops", purpose="The experiment")
    prepared = prepare_kidneys(
        kidneys,
        arguments.output / _PAIRS,
        Experiment(arguments.fold, arguments.rigid, arguments.size or PAPER_SHAPE),
        trained_on=any((arguments.output / _RUNS).rglob("*.safetensors")),
        report=partial(print, flush=True),
    )
    if prepared.faults and not arguments.skip_faulty:
        raise InputError(
            f"{', '.join(prepared.faults)} could not be prepared. {next(iter(prepared.faults.values()))} Then run "
            "the same command, or add --skip-faulty to go on without them."
        )
    splits = [record.split for record in prepared.records]
    _require_both_splits(arguments, splits)
    print(f"{splits.count('train')} training and {splits.count('test')} test pairs are in {arguments.output / _PAIRS}")
    return prepared


def _require_both_splits(arguments: argparse.Namespace, splits: list[str]) -> None:
    if not arguments.prepare_only and (lacking := {"train", "test"} - set(splits)):
        raise InputError(
            f"With fold {arguments.fold}, {arguments.folder} has no usable kidney to {max(lacking)} on: unpack the "
            "whole archive, or choose another --fold."
        )


def _train_and_score(arguments: argparse.Namespace, prepared: PreparedSet) -> None:
    from sonosynth.evaluation.pseudoct_report import score_pairs
    from sonosynth.evaluation.report_files import PAGE_FILE
    from sonosynth.evaluation.trusted_report import NETWORKS, write_trusted_report
    from sonosynth.pseudoct.model_description import KIND
    from sonosynth.synthesis.weights_header import read_description
    from sonosynth.training.pseudoct_tasks import recipe

    output, tests = arguments.output, [record for record in prepared.records if record.split == "test"]
    inputs = {
        "Data": f"TRUSTED, {len(prepared.records) - len(tests)} training and {len(tests)} test kidneys",
        "Test patients": f"the data set's fold {arguments.fold}",
        "Registration": "rigid" if arguments.rigid else "similarity",
    }
    scored = {}
    for network, transformer in NETWORKS.items():
        print(f"Training {network}", flush=True)
        make_recipe = partial(recipe, arguments.preset, output / _PAIRS, transformer=transformer)
        weights = run_training(make_recipe, arguments, output / _RUNS / network.lower())
        _, provenance = read_description(weights, KIND)
        inputs[network] = f"{arguments.preset} preset, the weights of step {provenance['step']}"
        scored[network] = score_pairs(weights, tests, arguments.device)
    print(write_trusted_report(scored, prepared, inputs, output / _REPORT))
    print(f"Wrote {output / _REPORT / PAGE_FILE}")
