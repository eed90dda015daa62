"""Write a procedural abdomen as labels.seg.nrrd and ct.nii.gz."""

from __future__ import annotations

import argparse
from pathlib import Path

from sonosynth.cli.case_options import add_seed_argument
from sonosynth.errors import InputError

_CASE = ("labels.seg.nrrd", "ct.nii.gz")
_ULTRASOUND = ("us.nrrd", "us_mask.nrrd", "ct_mask.nrrd", "us_landmarks.mrk.json", "ct_landmarks.mrk.json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seed_argument(parser)
    parser.add_argument("--spacing", type=float, default=2.0, metavar="MM", help="the voxel size")
    parser.add_argument(
        "--ultrasound",
        action="store_true",
        help="also write an unregistered 3D ultrasound of the right kidney, with masks and landmarks",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.anatomy.phantom import make_phantom
    from sonosynth.images.writing import write_segmentation, write_volume

    names = _CASE + _ULTRASOUND * arguments.ultrasound
    labels_path, ct_path, *ultrasound_paths = paths = [arguments.output / name for name in names]
    for path in paths:
        if path.exists():  # these are common names for a real patient's files
            raise InputError(f"{path} exists and would be replaced: give another folder, or delete it.")
    phantom = make_phantom(arguments.seed, arguments.spacing)
    write_segmentation(phantom.labels, labels_path)
    write_volume(phantom.ct, ct_path)
    if arguments.ultrasound:
        _write_ultrasound(arguments.seed, ultrasound_paths)
    print(f"Wrote {', '.join(names[:-1])} and {names[-1]} to {arguments.output}")


def _write_ultrasound(seed: int, paths: list[Path]) -> None:
    from sonosynth.images.landmark_files import write_landmarks
    from sonosynth.images.landmarks import Landmarks
    from sonosynth.images.writing import write_volume
    from sonosynth.pseudoct.sample import make_sample

    sample = make_sample(seed)
    for volume, path in zip((sample.us, sample.us_mask, sample.ct_mask), paths[:3], strict=True):
        write_volume(volume, path)
    for points_ras, path in zip((sample.us_points_ras, sample.ct_points_ras), paths[3:], strict=True):
        write_landmarks(Landmarks(points_ras, sample.names), path)
