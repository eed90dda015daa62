"""Simulate a 3D ultrasound volume: the fan, swung from side to side as a motorised probe does."""

from __future__ import annotations

import argparse
from pathlib import Path

from sonosynth.cli.case_options import add_case_arguments, check_case, input_paths, load_anatomy
from sonosynth.cli.scan_options import add_scan_arguments, chosen_probe, chosen_settings
from sonosynth.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--view", metavar="NAME", help="a standard view, such as right-kidney, for the middle frame")
    where.add_argument("--pose", type=Path, metavar="FILE", help="a transform file, or a poses.csv with one row")
    where.add_argument("--at", type=point, metavar="R,A,S", help="look at this point, such as an unlabelled kidney")
    parser.add_argument("--angle", type=float, default=60.0, metavar="DEG", help="from side to side; 60 by default")
    parser.add_argument("--spacing", type=float, default=1.0, metavar="MM", help="the voxels' size; 1 by default")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=".nrrd, .nii or .nii.gz")
    add_scan_arguments(parser)


def point(text: str) -> list[float]:
    right, anterior, superior = map(float, text.split(","))
    return [right, anterior, superior]


def check(arguments: argparse.Namespace) -> None:
    """Refuse bad options without reading an image."""
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.writing import require_ending
    from sonosynth.scanning.sweep import require_sweep
    from sonosynth.scanning.views import require_view

    require_ending(arguments.output, ".nii.gz", ".nii", ".nrrd")
    refuse_replacing(arguments.output, [*input_paths(arguments), arguments.pose])
    require_sweep(arguments.angle, arguments.spacing)
    check_case(arguments)
    chosen_probe(arguments)
    chosen_settings(arguments)
    if arguments.view is not None:
        require_view(arguments.view)


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.images.poses import read_poses
    from sonosynth.images.writing import write_volume
    from sonosynth.scanning.simulator import Simulator
    from sonosynth.scanning.sweep import sweep_volume

    check(arguments)
    probe, settings = chosen_probe(arguments), chosen_settings(arguments)
    poses = read_poses(arguments.pose) if arguments.pose else []
    if len(poses) > 1:
        raise InputError(f"{arguments.pose} holds {len(poses)} poses: keep the one of the sweep's middle frame.")
    simulator = Simulator(load_anatomy(arguments), seed=arguments.seed, probe=probe, settings=settings)
    if not poses:
        poses = [simulator.view_of(arguments.at) if arguments.at else simulator.standard_view(arguments.view)]
    volume = sweep_volume(simulator, poses[0], sweep_deg=arguments.angle, spacing_mm=arguments.spacing)
    write_volume(volume, arguments.output)
    print(f"Wrote {' x '.join(map(str, volume.array.shape[::-1]))} voxels to {arguments.output}")
