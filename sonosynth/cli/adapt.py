"""Teach the refiner your own scanner's look, from a folder of its PNG, JPEG or DICOM pictures or clips.

The fan is found in each, the text around it is dropped, and the shipped weights are fine-tuned. Pictures of healthy
livers serve best. The same command resumes a run that was stopped.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonosynth.cli.train_options import add_training_arguments, run_training
from sonosynth.errors import InputError, require_seed

if TYPE_CHECKING:
    from sonosynth.training.task import Recipe

_PHANTOMS, _FRAMES_PER_PHANTOM = 3, 64
_FINE_TUNING: dict[str, Any] = {"steps": 150, "validate_every": 50, "validation_images": 24}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", type=Path, metavar="PICTURES", help="a folder, searched at any depth, or one file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the run's folder")
    parser.add_argument("--find-only", action="store_true", help="stop once real/found.png shows what was found")
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="simulated frames from `sonosynth dataset`; by default of phantoms"
    )
    add_training_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.evaluation.real_pictures import collect_fans
    from sonosynth.optional import require
    from sonosynth.synthesis.shipped import shipped_weights
    from sonosynth.synthesis.weights_header import read_description

    require_seed(arguments.seed)
    if arguments.output.resolve().is_relative_to(arguments.pictures.resolve()):
        raise InputError(f"{arguments.output} lies among the pictures, and would be read as such: give another folder.")
    if not arguments.find_only:
        require("torch", "safetensors", "accelerate", "timm", purpose="Adapting the refiner")
        arguments.start_from = arguments.start_from or shipped_weights("refiner")
        if (preset := read_description(arguments.start_from, "refiner")[0].get("preset")) != arguments.preset:
            raise InputError(
                f"{arguments.start_from} is of the {preset} preset: give --preset {preset}, or other weights with "
                "--start-from."
            )
    print(collect_fans(arguments.pictures, arguments.output / "real").summary(), flush=True)
    if not arguments.find_only:
        weights = run_training(partial(_recipe, arguments), arguments, arguments.output)
        print(f"Scan with --refine --refiner-weights {weights}")


def _recipe(arguments: argparse.Namespace) -> Recipe:
    from sonosynth.training.refiner_tasks import recipe

    data = arguments.data or _phantom_frames(arguments.output / "phantoms", arguments.seed)
    whole = recipe(arguments.preset, data, arguments.output / "real")
    return replace(whole, plan=replace(whole.plan, **_FINE_TUNING))


def _phantom_frames(folder: Path, seed: int) -> Path:
    """Made in a folder of their own and moved, so that a run stopped halfway leaves nothing in the next one's way."""
    from tempfile import TemporaryDirectory

    from sonosynth.training.dataset_building import build_dataset
    from sonosynth.training.dataset_cases import phantom_cases

    if not folder.exists():
        print(f"Scanning {_PHANTOMS} phantoms to practise on", flush=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch) / folder.name
            build_dataset(phantom_cases(_PHANTOMS), made, frames_per_patient=_FRAMES_PER_PHANTOM, seed=seed)
            made.rename(folder)
    return folder
