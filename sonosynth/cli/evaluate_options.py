"""What the commands that judge engines share: patients, engines, and where the report goes."""

from __future__ import annotations

import argparse
import hashlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.case_options import add_seed_argument
from sonosynth.errors import InputError, require_seed

if TYPE_CHECKING:
    from sonosynth.training.dataset_cases import Case


def add_judging_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--cases", type=Path, metavar="DIR", help="a sub-folder for each labelled, held-out patient")
    where.add_argument("--phantom", action="store_true", help="use the built-in phantom")
    parser.add_argument("--patients", nargs="+", metavar="NAME", help="only these sub-folders")
    parser.add_argument(
        "--engines",
        nargs="*",
        default=["pix2pix", "sdm"],
        metavar="NAME[=WEIGHTS]",
        help="pix2pix and sdm by default; with none, only the ray-caster is scored",
    )
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the judging networks' results for the next run")
    parser.add_argument("--device", help="for SonoSynth's networks: auto (default), cpu, cuda, cuda:N or mps")
    add_seed_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="scores.json and report.html")


def chosen_inputs(arguments: argparse.Namespace) -> tuple[dict[str, Path | None], list[Case], dict[str, str]]:
    """The engines with their weights, the patients, and both in words for the report."""
    require_seed(arguments.seed)
    for folder in filter(None, (arguments.output, arguments.cache)):
        if any(place.is_file() for place in (folder, *folder.parents)):
            raise InputError(f"{folder} is not a folder: give a folder to write to.")
    engines, cases = _engines(arguments.engines), _cases(arguments)
    inputs = {"patients": ", ".join(case.name for case in cases), "seed": str(arguments.seed)}
    return engines, cases, inputs | {name: identity(name, weights, cases) for name, weights in engines.items()}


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


def identity(kind: str, weights: Path | None, cases: list[Case]) -> str:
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
