"""Make paired label maps and ray-cast images to train on, split by patient.

A case is a sub-folder with labels.nii.gz (or .seg.nrrd, and labels.json for a bare label map), ct.nii.gz or both.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.case_options import add_seed_argument
from sonosynth.errors import InputError, require_seed, require_within

if TYPE_CHECKING:
    from sonosynth.training.dataset_cases import Case


def add_patient_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", type=Path, metavar="DIR", help="a folder with a sub-folder for each patient")
    parser.add_argument(
        "--split",
        type=Path,
        metavar="FILE",
        help='{"train": [names], "val": [...], "test": [...]}; without it the cases are dealt out by the seed',
    )
    parser.add_argument("--phantoms", type=int, default=0, metavar="N", help="add phantoms; the last is for validation")


def chosen_cases(arguments: argparse.Namespace) -> list[Case]:
    """The cases of --cases, without the phantoms."""
    from sonosynth.training.dataset_cases import cases_in

    require_seed(arguments.seed)
    require_within("number of phantoms", arguments.phantoms, 0, 1000)
    if not (arguments.cases or arguments.phantoms):
        raise InputError("There is nobody to scan: give --cases, --phantoms or both.")
    if arguments.split and not arguments.cases:
        raise InputError("--split lists cases: give their folder with --cases.")
    return cases_in(arguments.cases, arguments.split, arguments.seed) if arguments.cases else []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_patient_arguments(parser)
    parser.add_argument(
        "--frames", type=int, default=240, metavar="N", help="per patient, and a third as many for a CT without labels"
    )
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes; the result is the same")
    add_seed_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.training.dataset_building import build_dataset
    from sonosynth.training.dataset_cases import phantom_cases

    cases = chosen_cases(arguments) + phantom_cases(arguments.phantoms)
    build_dataset(
        cases,
        arguments.output,
        frames_per_patient=arguments.frames,
        seed=arguments.seed,
        workers=arguments.workers,
        report=print,
    )
    print(f"Wrote {len(cases)} patient{'s' * (len(cases) > 1)} to {arguments.output}")
