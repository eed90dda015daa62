"""The options that name a patient's files."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.errors import InputError, require_seed

if TYPE_CHECKING:
    from sonosynth.anatomy.anatomy import Anatomy
    from sonosynth.images.segmentation import Segmentation
    from sonosynth.images.volume import Volume


def add_label_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--labels", type=Path, required=required, help="a .seg.nrrd, a label map, or a folder with a mask per organ"
    )
    parser.add_argument("--names", help="for a bare label map: a JSON file, a colour table, totalsegmentator or paper")
    parser.add_argument(
        "--tissue",
        action="append",
        default=[],
        type=_segment_and_tissue,
        metavar='"NAME=TISSUE"',
        help="what a segment is made of; may be repeated",
    )


def add_case_arguments(parser: argparse.ArgumentParser, labels_required: bool = False) -> None:
    add_label_arguments(parser, labels_required)
    parser.add_argument("--ct", type=Path, help="NIfTI, NRRD, MetaImage or a DICOM folder")
    add_seed_argument(parser)


def add_seed_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same output")


def read_labels(arguments: argparse.Namespace) -> Segmentation:
    from sonosynth.anatomy.naming import with_tissues
    from sonosynth.images.label_reading import read_segmentation

    return with_tissues(read_segmentation(arguments.labels, arguments.names), dict(arguments.tissue))


def read_case(arguments: argparse.Namespace) -> tuple[Segmentation | None, Volume | None]:
    from sonosynth.images.reading import read_ct

    check_case(arguments)
    return read_labels(arguments) if arguments.labels else None, read_ct(arguments.ct) if arguments.ct else None


def load_anatomy(arguments: argparse.Namespace, detail: bool = True) -> Anatomy:
    """The case, after a note on the segments that it leaves out."""
    from sonosynth.anatomy.anatomy import Anatomy

    check_case(arguments)
    tissues = dict(arguments.tissue)
    anatomy = Anatomy.load(
        arguments.labels, arguments.ct, arguments.names, tissues=tissues, detail=detail, seed=arguments.seed
    )
    if anatomy.unknown_segments:
        names = ", ".join(map(repr, anatomy.unknown_segments))
        print(f'sonosynth: left out the unknown segments {names}: add --tissue "NAME=TISSUE".', file=sys.stderr)
    return anatomy


def input_paths(arguments: argparse.Namespace) -> list[Path]:
    return [Path(path) for path in (arguments.labels, arguments.names, arguments.ct) if path]


def check_case(arguments: argparse.Namespace) -> None:
    require_seed(arguments.seed)
    if not (arguments.labels or arguments.ct):
        raise InputError("There is nothing to scan: give --labels, --ct or both.")
    if not arguments.labels and (arguments.names or arguments.tissue):
        raise InputError("--names and --tissue describe a segmentation: give it with --labels.")


def _segment_and_tissue(text: str) -> tuple[str, str]:
    name, _, tissue = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f'{text!r} is not of the form "NAME=TISSUE"')
    return name.strip(), tissue.strip()
