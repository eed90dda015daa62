"""Score the engines, the refiner, pseudo-CT, or simulated images against real ones."""

from __future__ import annotations

import argparse

from sonosynth.cli import evaluate_engines, evaluate_pseudo_ct, evaluate_realism, evaluate_refiner

_MEASURES = {
    "engines": evaluate_engines,
    "refiner": evaluate_refiner,
    "realism": evaluate_realism,
    "pseudo-ct": evaluate_pseudo_ct,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    measures = parser.add_subparsers(required=True, dest="measure")
    for name, module in _MEASURES.items():
        module.add_arguments(measures.add_parser(name, help=module.__doc__, description=module.__doc__))


def run(arguments: argparse.Namespace) -> None:
    _MEASURES[arguments.measure].run(arguments)
