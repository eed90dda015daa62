"""Scan a patient from a standard view, from poses in a file or from random views; or draw a 2D label picture."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.case_options import add_case_arguments, check_case, input_paths, load_anatomy
from sonosynth.cli.export_options import (
    OUTPUT_HELP,
    add_clip_arguments,
    chosen_breaths,
    chosen_destination,
    frame_count,
)
from sonosynth.cli.scan_options import add_refiner_arguments, add_scan_arguments, chosen_probe, chosen_settings
from sonosynth.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from sonosynth.export.destination import Destination


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "--view",
        metavar="NAME",
        help="liver, right-kidney, left-kidney, spleen, gallbladder, pancreas, aorta-long or aorta-transverse",
    )
    where.add_argument("--pose", type=Path, metavar="FILE", help="a transform file or a poses.csv")
    where.add_argument("--random-views", type=int, metavar="N")
    where.add_argument(
        "--polar-labels", type=Path, metavar="FILE", help="in place of a patient: a polar PNG of the paper's 16 classes"
    )
    parser.add_argument("--through", metavar="ORGAN", help="what random views aim at: liver (default), tumor, ...")
    parser.add_argument(
        "--engine", type=str.lower, help="raycast, pix2pix or sdm; by default raycast, or pix2pix for --polar-labels"
    )
    parser.add_argument("--weights", type=Path, metavar="FILE", help="the network's, in place of the shipped ones")
    parser.add_argument("--device", type=str.lower, help="the network's: auto (the default), cpu, cuda or mps")
    add_refiner_arguments(parser)
    parser.add_argument("--polar", action="store_true", help="write 256x256 polar images in place of fans")
    parser.add_argument("--overlay", action="store_true", help="tint and name the organs")
    parser.add_argument("--no-detail", action="store_true", help="generate no vessels, pyramids, walls or gas")
    parser.add_argument("--pressure", type=float, default=0.0, metavar="MM", help="push the probe into the body")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PATH", help=OUTPUT_HELP)
    add_clip_arguments(parser)
    add_scan_arguments(parser)


def check(arguments: argparse.Namespace) -> tuple[list[np.ndarray], int, Destination]:
    """Refuse bad options without reading an image. Returns the file's poses, the number of frames and their place."""
    from sonosynth.editing.pressure import require_pressure
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.poses import read_poses
    from sonosynth.scanning.simulator import require_engine, require_view_count
    from sonosynth.scanning.views import require_organ, require_view
    from sonosynth.synthesis.engines import require_probe
    from sonosynth.synthesis.refiner import require_refiner_probe

    engine = _engine(arguments)
    require_engine(engine, arguments.refine, arguments.weights, arguments.device, arguments.refiner_weights)
    of_a_patient = (*input_paths(arguments), arguments.tissue, arguments.pressure, arguments.no_detail)
    if (chosen_breaths(arguments) or arguments.frames is not None) and arguments.polar_labels:
        raise InputError("--polar-labels is one still picture: leave out --frames and --breathing.")
    if not arguments.polar_labels:
        check_case(arguments)
    elif any(of_a_patient):
        raise InputError("--polar-labels takes the place of a patient: leave out --labels, --ct and their options.")
    if arguments.through and arguments.random_views is None:
        raise InputError("--through aims random views: give it with --random-views.")
    if arguments.view is not None:
        require_view(arguments.view)
    require_organ(arguments.through or "liver")
    require_pressure(arguments.pressure)
    chosen_settings(arguments)
    require_probe(engine, chosen_probe(arguments), arguments.weights)
    if arguments.refine:
        require_refiner_probe(chosen_probe(arguments), arguments.refiner_weights)
    poses = read_poses(arguments.pose) if arguments.pose else []
    count = frame_count(arguments, len(poses))
    require_view_count(count)
    files = chosen_destination(arguments, count)
    other_inputs = arguments.pose, arguments.polar_labels, arguments.weights, arguments.refiner_weights
    for path in files.existing_paths():
        refuse_replacing(path, [*input_paths(arguments), *other_inputs])
    return poses, count, files


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.export.clips import poses_along, scan_clip
    from sonosynth.scanning.label_pictures import read_label_picture, render_labels
    from sonosynth.scanning.simulator import Simulator
    from sonosynth.synthesis.engines import load_engine
    from sonosynth.synthesis.refiner import load_refiner

    poses, count, files = check(arguments)
    engine, probe, settings = _engine(arguments), chosen_probe(arguments), chosen_settings(arguments)
    network = {"weights": arguments.weights, "device": arguments.device}
    refining = {"refine": arguments.refine, "refiner_weights": arguments.refiner_weights}
    if arguments.polar_labels:
        labels = read_label_picture(arguments.polar_labels)
        files.write(
            [render_labels(labels, engine, arguments.seed, probe=probe, settings=settings, **network, **refining)]
        )
        print(f"Wrote 1 frame to {arguments.output}")
        return
    if engine != "raycast":
        load_engine(engine, **network)  # so that a missing package or a damaged file is refused before a long read
    if arguments.refine:
        load_refiner(arguments.refiner_weights, arguments.device)
    anatomy = load_anatomy(arguments, detail=not arguments.no_detail)
    simulator = Simulator(anatomy, engine, seed=arguments.seed, probe=probe, settings=settings, **network, **refining)
    if arguments.view is not None:
        poses = [simulator.standard_view(arguments.view)]
    elif arguments.random_views is not None:
        poses = simulator.random_views(count, arguments.through or "liver")
    timing = {"breaths": chosen_breaths(arguments), "frames_per_second": arguments.fps}
    empty = files.write(scan_clip(simulator, poses_along(poses, count), pressure_mm=arguments.pressure, **timing))
    if empty:
        print(
            f"sonosynth: in {empty} of {count} frames the fan hits nothing: put the probe on the skin.", file=sys.stderr
        )
    print(f"Wrote {count} frame{'s' * (count > 1)} to {arguments.output}")


def _engine(arguments: argparse.Namespace) -> str:
    return str(arguments.engine or ("pix2pix" if arguments.polar_labels else "raycast"))
