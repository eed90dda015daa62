"""Score Pix2Pix and SDM against the ray-caster, and check their shadows, lesions and bile."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from sonosynth.cli.evaluate_options import add_judging_arguments, chosen_inputs, identity
from sonosynth.errors import InputError, require_within

_FEWEST_VIEWS, _MOST_VIEWS, _MOST_LESIONS = 8, 2000, 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_judging_arguments(parser)
    parser.add_argument("--segmenter", type=Path, metavar="FILE", help="its weights; the shipped ones by default")
    parser.add_argument("--views", type=int, default=128, metavar="N", help="random views, shared between the patients")
    parser.add_argument("--lesions", type=int, default=4, metavar="N", help="of each kind in each patient")
    parser.add_argument("--checks-only", action="store_true", help="skip the table, which needs VGG16 and Inception")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from sonosynth.evaluation.engine_report import EngineScores, as_text, write_report
    from sonosynth.evaluation.engine_table import require_judges, score_views
    from sonosynth.evaluation.fidelity import fidelity_checks, trial_views
    from sonosynth.evaluation.paired_views import Examination, PairedView, with_flat_grey
    from sonosynth.evaluation.report_files import PAGE_FILE

    require_within("number of views", arguments.views, _FEWEST_VIEWS, _MOST_VIEWS)
    require_within("number of lesions", arguments.lesions, 0, _MOST_LESIONS)
    engines, cases, inputs = chosen_inputs(arguments)
    inputs["views"] = str(arguments.views)
    if not arguments.checks_only:
        from sonosynth.synthesis.segmenter import load_segmenter

        inputs["segmenter"] = identity("segmenter", arguments.segmenter, cases)
        segmenter = load_segmenter(arguments.segmenter, arguments.device)
        require_judges()

    at_random: list[PairedView] = []
    at_lesions: list[PairedView] = []
    for case, share in zip(cases, np.array_split(range(arguments.views), len(cases)), strict=True):
        print(f"Scanning {case.name}", file=sys.stderr)
        anatomy = case.load(arguments.seed)
        try:
            patient = Examination(anatomy, engines, arguments.seed, arguments.device)
            at_random += patient.random_views(len(share))
            at_lesions += trial_views(patient, arguments.lesions)
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from None
    paired = [*at_random, *at_lesions]
    table = None
    if not arguments.checks_only:
        print(f"Scoring {len(at_random)} views", file=sys.stderr)
        table = score_views(with_flat_grey(at_random), segmenter, cache=arguments.cache)
    scores = EngineScores(inputs, fidelity_checks(paired), table)
    write_report(scores, paired, arguments.output)
    print(f"{as_text(scores)}\n\nWrote {arguments.output / PAGE_FILE}")
