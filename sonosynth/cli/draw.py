"""Draw one frame whose labels another process has sampled. Slicer runs SDM this way."""

from __future__ import annotations

import argparse
from pathlib import Path

from sonosynth.cli.scan_options import add_refiner_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", type=Path, help="an .npz from sonosynth.scanning.drawing_request.write_request")
    parser.add_argument("--engine", choices=("pix2pix", "sdm"), default="sdm", type=str.lower)
    parser.add_argument("--weights", type=Path, metavar="FILE", help="the shipped ones by default")
    parser.add_argument("--device", help="auto (default), cpu, cuda, cuda:N or mps")
    add_refiner_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the polar image, as .png")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.writing import require_ending, write_picture
    from sonosynth.scanning.drawing_request import read_request
    from sonosynth.scanning.simulator import require_engine
    from sonosynth.synthesis.engines import load_engine
    from sonosynth.synthesis.refiner import load_refiner

    require_engine(arguments.engine, arguments.refine, refiner_weights=arguments.refiner_weights)
    require_ending(arguments.output, ".png")
    refuse_replacing(arguments.output, [arguments.request, arguments.weights, arguments.refiner_weights])
    request = read_request(arguments.request)
    engine = load_engine(arguments.engine, arguments.weights, arguments.device)
    refiner = load_refiner(arguments.refiner_weights, arguments.device) if arguments.refine else None
    write_picture(request.drawn(engine, refiner, _report), arguments.output)


def _report(done: int, total: int) -> None:
    print(f"step {done} of {total}", flush=True)
