"""The options that set up the probe and the scanner."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sonosynth.acoustics.settings import ScanSettings
    from sonosynth.probe.geometry import Probe


def add_scan_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("probe and scanner")
    group.add_argument("--probe", type=str.lower, choices=("convex", "phased", "linear"), default="convex")
    group.add_argument("--depth", type=float, metavar="MM", help="160 by default; 50 for the linear probe")
    group.add_argument("--frequency", type=float, metavar="MHZ", help="3.5 convex, 3 phased, 7.5 linear by default")
    group.add_argument("--focus", type=float, metavar="MM", help="half the depth by default")
    group.add_argument("--gain", type=float, default=0.0, metavar="DB")
    group.add_argument("--tgc", type=numbers, default=(0.0,), metavar="DB,DB,...", help="gains from shallow to deep")
    group.add_argument("--dynamic-range", type=float, default=60.0, metavar="DB")


def add_refiner_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--refine", action="store_true", help="give the frames a real scanner's look; --seed picks one")
    parser.add_argument(
        "--refiner-weights", type=Path, metavar="FILE", help="from `sonosynth adapt`, in place of the shipped ones"
    )


def numbers(text: str) -> tuple[float, ...]:
    return tuple(float(part) for part in text.split(","))


def chosen_probe(arguments: argparse.Namespace) -> Probe:
    from sonosynth.probe.geometry import PROBES

    given = {"depth_mm": arguments.depth, "frequency_mhz": arguments.frequency}
    probe = replace(PROBES[arguments.probe], **{name: value for name, value in given.items() if value is not None})
    return replace(probe, focus_mm=probe.depth_mm / 2 if arguments.focus is None else arguments.focus)


def chosen_settings(arguments: argparse.Namespace) -> ScanSettings:
    from sonosynth.acoustics.settings import ScanSettings

    return ScanSettings(arguments.gain, arguments.tgc, arguments.dynamic_range)
