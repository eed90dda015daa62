"""Score Pix2Pix and SDM against the ray-caster, and check their shadows, lesions and bile."""

from __future__ import annotations

import argparse
import hashlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.case_options import add_seed_argument
from sonosynth.errors import InputError, require_seed, require_within

if TYPE_CHECKING:
    from sonosynth.training.dataset_cases import Case

_FEWEST_VIEWS, _MOST_VIEWS, _MOST_LESIONS = 8, 2000, 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--cases", type=Path, metavar="DIR", help="a sub-folder for each labelled, held-out patient")
    where.add_argument("--phantom", action="store_true", help="use the built-in phantom")
    parser.add_argument("--patients", nargs="+", metavar="NAME", help="only these sub-folders")
    parser.add_argument(
        "--engines",
        nargs="*",
        default=["pix2pix", "sdm"],
        metavar="NAME[=WEIGHTS]",
        help="pix2pix and sdm by default; with none, only the reference rows are scored",
    )
    parser.add_argument("--segmenter", type=Path, metavar="FILE", help="its weights; the shipped ones by default")
    parser.add_argument("--views", type=int, default=128, metavar="N", help="random views, shared between the patients")
    parser.add_argument("--lesions", type=int, default=4, metavar="N", help="of each kind in each patient")
    parser.add_argument("--checks-only", action="store_true", help="skip the table, which needs VGG16 and Inception")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep LPIPS and Inception results for the next run")
    parser.add_argument("--device", help="for the engines and the segmenter: auto (default), cpu, cuda, cuda:N or mps")
    add_seed_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="scores.json and report.html")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from sonosynth.evaluation.engine_report import PAGE_FILE, EngineScores, as_text, write_report
    from sonosynth.evaluation.engine_table import require_judges, score_views
    from sonosynth.evaluation.fidelity import fidelity_checks, trial_views
    from sonosynth.evaluation.paired_views import Examination, with_flat_grey

    require_seed(arguments.seed)
    require_within("number of views", arguments.views, _FEWEST_VIEWS, _MOST_VIEWS)
    require_within("number of lesions", arguments.lesions, 0, _MOST_LESIONS)
    for folder in filter(None, (arguments.output, arguments.cache)):
        if any(place.is_file() for place in (folder, *folder.parents)):
            raise InputError(f"{folder} is not a folder: give a folder to write to.")
    engines, cases = _engines(arguments.engines), _cases(arguments)
    inputs = {"patients": ", ".join(case.name for case in cases), "views": str(arguments.views)}
    inputs["seed"] = str(arguments.seed)
    inputs |= {name: _identity(name, weights, cases) for name, weights in engines.items()}
    if not arguments.checks_only:
        from sonosynth.synthesis.segmenter import load_segmenter

        inputs["segmenter"] = _identity("segmenter", arguments.segmenter, cases)
        segmenter = load_segmenter(arguments.segmenter, arguments.device)
        require_judges()

    at_random, at_lesions = [], []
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


def _engines(choices: list[str]) -> dict[str, Path | None]:
    from sonosynth.synthesis.engines import NETWORK_ENGINES

    engines: dict[str, Path | None] = {}
    for choice in choices:
        name, _, weights = choice.partition("=")
        name = name.strip().lower()
        if name not in NETWORK_ENGINES or name in engines:
            raise InputError(f"--engines has {choice!r}: give {' and '.join(NETWORK_ENGINES)}, each at most once.")
        engines[name] = Path(weights).expanduser() if weights else None
    return engines


def _cases(arguments: argparse.Namespace) -> list[Case]:
    from sonosynth.anatomy.anatomy import Anatomy
    from sonosynth.anatomy.phantom import make_phantom
    from sonosynth.training.dataset_cases import Case, cases_in

    if arguments.phantom:
        if arguments.patients:
            raise InputError("--patients names sub-folders: give it with --cases.")
        return [Case("phantom", "test", lambda seed: Anatomy(make_phantom().labels, seed=seed))]
    cases = {case.name: case for case in cases_in(arguments.cases)}
    for name in set(arguments.patients or ()) - cases.keys():
        raise InputError(f"{arguments.cases} holds no case {name!r}: choose from {', '.join(cases)}.")
    return [cases[name] for name in dict.fromkeys(arguments.patients or cases)]


def _identity(kind: str, weights: Path | None, cases: list[Case]) -> str:
    """The file's name and digest, so that a report can be matched to its weights, and any patient that they know."""
    from sonosynth.synthesis.shipped import weights_or_shipped
    from sonosynth.synthesis.weights_header import read_description

    path = weights_or_shipped(kind, weights)
    provenance = read_description(path, kind)[1]
    known = [*provenance.get("training_patients", ()), *provenance.get("validation_patients", ())]
    seen = ", ".join(case.name for case in cases if case.name in known)
    warning = f"trained or validated on {seen}, so its scores flatter it"
    if seen:
        print(f"sonosynth: {kind} was {warning}.", file=sys.stderr)
    with path.open("rb") as file:
        identity = f"{path.name}, SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    return f"{identity}; {warning}" if seen else identity
