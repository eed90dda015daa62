"""Draw one frame whose labels another process has sampled. Slicer runs SDM this way."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", type=Path, help="an .npz from sonosynth.scanning.drawing_request.write_request")
    parser.add_argument("--engine", choices=("pix2pix", "sdm"), default="sdm", type=str.lower)
    parser.add_argument("--weights", type=Path, metavar="FILE", help="the shipped ones by default")
    parser.add_argument("--device", help="auto (default), cpu, cuda, cuda:N or mps")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the polar image, as .png")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.writing import require_ending, write_picture
    from sonosynth.scanning.drawing_request import read_request
    from sonosynth.synthesis.engines import load_engine

    require_ending(arguments.output, ".png")
    refuse_replacing(arguments.output, [arguments.request, arguments.weights])
    request = read_request(arguments.request)
    engine = load_engine(arguments.engine, arguments.weights, arguments.device)
    polar = engine.draw(request.inputs, request.probe, request.settings, request.seed, on_step=_report)
    write_picture(polar, arguments.output)


def _report(done: int, total: int) -> None:
    print(f"step {done} of {total}", flush=True)
