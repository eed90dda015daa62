"""What the commands that fit landmarks take, and how they report."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonosynth.errors import InputError

if TYPE_CHECKING:
    from sonosynth.images.landmarks import Landmarks
    from sonosynth.images.volume import Volume
    from sonosynth.pseudoct.registration import Registration

_SIDES = {"us": "ultrasound", "ct": "CT"}


def add_landmark_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """`required` is for the landmarks. Where they are optional, the images are required, and the other way round."""
    frame: dict[str, Any] = {"type": str.lower, "choices": ("ras", "lps")}
    for side, name in _SIDES.items():
        group = parser.add_argument_group(f"the {name}")
        add = group.add_argument
        add(f"--{side}", type=Path, required=not required, metavar="FILE", help="the volume")
        add(f"--{side}-landmarks", type=Path, required=required, metavar="FILE", help=".mrk.json, .fcsv, .tag or text")
        add(f"--{side}-frame", **frame, help="the frame of those points")
        add(f"--{side}-mask", type=Path, metavar="FILE", help="the kidney's mask")
        add(f"--{side}-segment", metavar="NAME", help="the kidney's name or label value, if the mask holds several")
    add = parser.add_argument_group("the fit").add_argument
    add("--frame", **frame, help="the frame of any landmark file that declares none")
    add("--rigid", action="store_true", help="hold the scale at 1")
    add(
        "--pair-by",
        type=str.lower,
        choices=("auto", "name", "order", "geometry"),
        default="auto",
        help="auto: by name if the names correspond, else by order; geometry repairs a shuffled order",
    )
    add("--exclude", nargs="+", action="extend", default=[], metavar="PAIR", help="pairs to leave out, as listed")
    add("--tag-order", type=str.lower, choices=("ct-us", "us-ct"), default="ct-us", help="in a .tag of two volumes")
    add("--no-point-check", action="store_true", help="accept points that lie off their images or masks")


def input_paths(arguments: argparse.Namespace) -> list[Path | None]:
    return [getattr(arguments, f"{side}{ending}") for side in _SIDES for ending in ("", "_landmarks", "_mask")]


@dataclass(frozen=True)
class Images:
    us: Volume | None
    ct: Volume | None
    us_mask: Volume | None
    ct_mask: Volume | None


def read_images(arguments: argparse.Namespace, *, hounsfield: bool) -> Images:
    """The masks come first: in some formats one is read whole, and is then let go before the volumes need the room."""
    from sonosynth.images.reading import read_ct, read_volume
    from sonosynth.images.slicewise import read_mask, read_ultrasound

    us_mask = arguments.us_mask and read_mask(arguments.us_mask, arguments.us_segment)
    ct_mask = arguments.ct_mask and read_mask(arguments.ct_mask, arguments.ct_segment)
    ct = arguments.ct and (read_ct if hounsfield else read_volume)(arguments.ct)
    return Images(arguments.us and read_ultrasound(arguments.us), ct, us_mask, ct_mask)


def fit_landmarks(arguments: argparse.Namespace) -> tuple[Registration, Landmarks, Landmarks]:
    from sonosynth.pseudoct.registration import register

    us, ct = (_read(arguments, side) for side in _SIDES)
    if arguments.us_landmarks.samefile(arguments.ct_landmarks) and us.points_ras.tobytes() == ct.points_ras.tobytes():
        raise InputError(f"{us.source} is given for both volumes, but holds the points of one: give each its own file.")
    fit = register(us, ct, rigid=arguments.rigid, pairing=arguments.pair_by, exclude=arguments.exclude)
    names = [pair.name for pair in fit.pairs]
    if unknown := [name for name in arguments.exclude if name not in names]:
        raise InputError(f"There is no pair called {unknown[0]!r} to exclude: choose from {', '.join(names[:20])}.")
    return fit, us, ct


def check_against_images(arguments: argparse.Namespace, us: Landmarks, ct: Landmarks, images: Images) -> list[str]:
    from sonosynth.pseudoct.landmark_checks import check_points

    if arguments.no_point_check:
        return []
    try:
        return [*check_points(us, images.us, images.us_mask), *check_points(ct, images.ct, images.ct_mask)]
    except InputError as error:
        raise InputError(f"{error} If they are right as they are, add --no-point-check.") from error


def print_fit(fit: Registration) -> None:
    def millimetres(value: float | None) -> str:
        return "unknown" if value is None else f"{value:.2f} mm"

    names = ["".join(letter if letter.isprintable() else " " for letter in pair.name) for pair in fit.pairs]
    width = max(map(len, ["pair", *names]))
    print(f"{'pair':{width}}  {'residual':>10}  {'left out':>10}")
    for name, pair in zip(names, fit.pairs, strict=True):
        mark = "  excluded" if pair.excluded else "  outlier" if pair.outlier else ""
        print(f"{name:{width}}  {millimetres(pair.residual_mm):>10}  {millimetres(pair.leave_one_out_mm):>10}{mark}")
    print(
        f"RMS {millimetres(fit.rms_mm)}, leave-one-out RMS {millimetres(fit.leave_one_out_rms_mm)}, "
        f"scale {fit.scale:.4f}, paired by {fit.paired_by}"
    )


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"sonosynth: warning: {' '.join(warning.splitlines())}", file=sys.stderr)


def _read(arguments: argparse.Namespace, side: str) -> Landmarks:
    from sonosynth.images.landmark_files import UndeclaredFrame, read_landmarks

    path, volume = getattr(arguments, f"{side}_landmarks"), arguments.tag_order.split("-").index(side) + 1
    try:
        return read_landmarks(path, getattr(arguments, f"{side}_frame"), tag_volume=volume)
    except UndeclaredFrame as error:
        if arguments.frame is None:
            raise InputError(f"{error} The option is --{side}-frame, or --frame for both files.") from error
        return read_landmarks(path, arguments.frame)
