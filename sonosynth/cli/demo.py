"""Scan the built-in abdomen: the eight standard views and a short clip."""

from __future__ import annotations

import argparse
from pathlib import Path

from sonosynth.cli.case_options import add_seed_argument

_CLIP_FRAMES = 48
_CLIP_FRAMES_PER_SECOND = 16
_CLIP_FAN_DEG = 14.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seed_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from sonosynth import Anatomy, Simulator
    from sonosynth.anatomy.phantom import make_phantom
    from sonosynth.images.writing import write_clip, write_picture
    from sonosynth.scanning.gallery import gallery
    from sonosynth.scanning.probe_handling import move_probe

    phantom = make_phantom(arguments.seed)
    anatomy = Anatomy(phantom.labels, phantom.ct, seed=arguments.seed)
    simulator = Simulator(anatomy, seed=arguments.seed)
    frames = {name: simulator.render(simulator.standard_view(name)) for name in simulator.available_views()}
    for name, frame in frames.items():
        write_picture(frame.image, arguments.output / f"{name}.png", frame.pixel_mm)
    write_picture(gallery({name: frame.overlay() for name, frame in frames.items()}), arguments.output / "overview.png")

    start = frames["right-kidney"].probe_to_ras
    angles_deg = _CLIP_FAN_DEG * np.sin(np.linspace(0, 2 * np.pi, _CLIP_FRAMES, endpoint=False))
    clip = (simulator.render(move_probe(anatomy, start, fan_deg=angle)).image for angle in angles_deg)
    write_clip(clip, arguments.output / "kidney-sweep.gif", _CLIP_FRAMES_PER_SECOND)
    print(f"Wrote {len(frames)} views, overview.png and kidney-sweep.gif to {arguments.output}")
