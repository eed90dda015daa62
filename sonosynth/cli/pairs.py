"""Make pairs of simulated 3D ultrasound and CT around the kidneys, to train and test pseudo-CT on.

A case is a sub-folder with ct.nii.gz, and either labels that include the kidneys or an entry in --kidney-boxes.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from sonosynth.cli import dataset
from sonosynth.cli.case_options import add_seed_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    dataset.add_patient_arguments(parser)
    parser.add_argument("--kidney-boxes", type=Path, metavar="FILE", help="JSON, as scripts/kidney_boxes.json")
    parser.add_argument(
        "--sweeps", type=int, default=48, metavar="N", help="per training CT; 12 at most for any other patient"
    )
    parser.add_argument("--spacing", type=float, default=1.5, metavar="MM", help="the voxels' size; 1.5 by default")
    parser.add_argument(
        "--misregistration", type=float, default=3.0, metavar="MM", help="the CT's RMS displacement; 3 by default"
    )
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes; the result is the same")
    add_seed_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.training.pseudoct_pairs import PairSettings, build_pairs
    from sonosynth.training.pseudoct_patients import phantoms_with_ct, read_kidney_boxes

    settings = PairSettings(arguments.sweeps, arguments.spacing, arguments.misregistration, arguments.seed)
    cases = dataset.chosen_cases(arguments)
    boxes_ras = read_kidney_boxes(arguments.kidney_boxes) if arguments.kidney_boxes else {}
    phantoms, report = phantoms_with_ct(arguments.phantoms), partial(print, flush=True)
    count = build_pairs(
        cases, phantoms, boxes_ras, arguments.output, settings, workers=arguments.workers, report=report
    )
    print(f"Wrote {count} pair{'s' * (count > 1)} to {arguments.output}")
