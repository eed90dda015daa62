"""Write a procedural abdomen as labels.seg.nrrd and ct.nii.gz."""

from __future__ import annotations

import argparse
from pathlib import Path

from sonosynth.cli.case_options import add_seed_argument
from sonosynth.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seed_argument(parser)
    parser.add_argument("--spacing", type=float, default=2.0, metavar="MM", help="the voxel size")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.anatomy.phantom import make_phantom
    from sonosynth.images.writing import write_segmentation, write_volume

    labels_path, ct_path = arguments.output / "labels.seg.nrrd", arguments.output / "ct.nii.gz"
    for path in (labels_path, ct_path):
        if path.exists():  # these are common names for a real patient's files
            raise InputError(f"{path} exists and would be replaced: give another folder, or delete it.")
    phantom = make_phantom(arguments.seed, arguments.spacing)
    write_segmentation(phantom.labels, labels_path)
    write_volume(phantom.ct, ct_path)
    print(f"Wrote {labels_path} and {ct_path}")
