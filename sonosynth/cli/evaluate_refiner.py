"""Score each engine against real images before and after refinement, and check that the findings survive it."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from sonosynth.cli.evaluate_options import add_judging_arguments, chosen_inputs, identity
from sonosynth.errors import InputError, require_within

_MOST_VIEWS = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_judging_arguments(parser)
    parser.add_argument("--refiner-weights", type=Path, metavar="FILE", help="the shipped ones by default")
    parser.add_argument("--real", type=Path, metavar="DIR", help="index.csv and images/; without it, only the checks")
    parser.add_argument("--split", default="test", help="which rows of index.csv to use; several as train,val")
    parser.add_argument("--frames", type=int, default=233, metavar="N", help="for FID and KID; 233 by default")
    parser.add_argument("--views", type=int, default=120, metavar="N", help="for each check; 120 by default")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.evaluation import features
    from sonosynth.evaluation.paired_views import PROBE
    from sonosynth.evaluation.protocol import HEALTHY_FRAMES, TUMOR_FRAMES
    from sonosynth.evaluation.real_fans import load_real_fans
    from sonosynth.evaluation.realism import FEWEST_IMAGES, MAX_IMAGES
    from sonosynth.evaluation.refiner_checks import refiner_checks
    from sonosynth.evaluation.refiner_report import RefinerScores, as_text, write_report
    from sonosynth.evaluation.refiner_table import score_refinement
    from sonosynth.evaluation.refiner_views import Scans
    from sonosynth.evaluation.report_files import PAGE_FILE
    from sonosynth.scanning.targets import holds
    from sonosynth.synthesis.refiner import load_refiner

    require_within("number of views", arguments.views, FEWEST_IMAGES, _MOST_VIEWS)
    require_within("number of frames", arguments.frames, FEWEST_IMAGES, _MOST_VIEWS)
    engines, cases, inputs = chosen_inputs(arguments)
    inputs["refiner"] = identity("refiner", arguments.refiner_weights, cases)
    refiner = load_refiner(arguments.refiner_weights, arguments.device)
    real, frames = None, 0
    if arguments.real is not None:
        real, frames = load_real_fans(arguments.real, arguments.split.replace(",", " ").split()), arguments.frames
        require_within(f"number of real images in the split {arguments.split}", len(real[0]), FEWEST_IMAGES, MAX_IMAGES)
        inputs["real images"] = f"{arguments.real.resolve().name}, {arguments.split}"
        features.inception_features(real[0][:1])  # missing weights are reported before the long work

    patients = [case.load(arguments.seed) for case in cases]
    for case, anatomy in zip(cases, patients, strict=True):
        if anatomy.segmentation is None or not holds(anatomy, "liver"):
            raise InputError(f"{case.name} has no labelled liver: give labels, or leave it out with --patients.")
    print(f"Scanning {inputs['patients']}", file=sys.stderr)
    healthy = round(frames * HEALTHY_FRAMES / (HEALTHY_FRAMES + TUMOR_FRAMES))
    unrefined = Scans(patients, engines, arguments.seed, arguments.device).gather(
        arguments.views, healthy, frames - healthy
    )
    print("Refining and measuring", file=sys.stderr)
    views = unrefined.refined(lambda polar, seed: refiner.refine(polar, PROBE, seed=seed))
    table = None if real is None else score_refinement(views, *real, cache=arguments.cache)
    scores = RefinerScores(inputs, refiner_checks(views), table)
    write_report(scores, views, arguments.output)
    print(f"{as_text(scores)}\n\nWrote {arguments.output / PAGE_FILE}")
