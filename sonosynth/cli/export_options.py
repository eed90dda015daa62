"""The options that turn poses into a clip, and choose how frames are written."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from sonosynth.errors import InputError

if TYPE_CHECKING:
    from sonosynth.export.clips import Breaths
    from sonosynth.export.destination import Destination

OUTPUT_HELP = "a folder, or a .png, .gif, .mp4, .dcm, .seq.nrrd or .mrb (a Slicer scene)"


def add_clip_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("clips and formats")
    group.add_argument("--frames", type=int, metavar="N", help="hold the view, or move along the poses, for N frames")
    group.add_argument("--fps", type=float, default=20.0, metavar="N", help="frames per second; 20 by default")
    group.add_argument("--breathing", action="store_true", help="the patient breathes; a view is held for one breath")
    group.add_argument("--breath-depth", type=float, metavar="MM", help="15 by default")
    group.add_argument("--breath-rate", type=float, metavar="N", help="per minute; 15 by default")
    group.add_argument("--dicom", action="store_true", help="write a folder's images as DICOM in place of PNG")


def chosen_breaths(arguments: argparse.Namespace) -> Breaths | None:
    from sonosynth.export.clips import Breaths

    options = {"depth_mm": arguments.breath_depth, "per_minute": arguments.breath_rate}
    given = {name: value for name, value in options.items() if value is not None}
    if given and not arguments.breathing:
        raise InputError("--breath-depth and --breath-rate describe breathing: give them with --breathing.")
    return Breaths(**given) if arguments.breathing else None


def frame_count(arguments: argparse.Namespace, pose_count: int) -> int:
    if arguments.random_views is not None:
        if arguments.frames is not None:
            raise InputError("Random views are no path to move along: give --frames with --view or --pose.")
        return int(arguments.random_views)
    if arguments.frames is not None:
        return int(arguments.frames)
    if pose_count > 1:
        return pose_count
    breaths = chosen_breaths(arguments)
    return breaths.frames_in_one(arguments.fps) if breaths else 1


def chosen_destination(arguments: argparse.Namespace, count: int) -> Destination:
    from sonosynth.export.destination import Destination

    options = {name: getattr(arguments, name) for name in ("polar", "overlay", "dicom")}
    return Destination(arguments.output, count, frames_per_second=arguments.fps, **options)
