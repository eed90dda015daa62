"""Measure how close simulated polar images are to real ones, by FID and KID."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--real", type=Path, required=True, metavar="DIR", help="holds index.csv and images/")
    parser.add_argument("--split", default="test", help="which rows of index.csv to use; several as train,val")
    parser.add_argument(
        "--simulated", type=Path, required=True, nargs="+", metavar="DIR", help="written by `simulate --polar`"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> None:
    import json
    from dataclasses import asdict

    from sonosynth.evaluation.features import BACKBONE, inception_features
    from sonosynth.evaluation.real_fans import load_real_polar
    from sonosynth.evaluation.realism import compare
    from sonosynth.evaluation.simulated import load_simulated_polar

    simulated = load_simulated_polar(arguments.simulated)
    real = load_real_polar(arguments.real, [split.strip() for split in arguments.split.split(",")])
    realism = compare(inception_features(simulated), inception_features(real))
    if arguments.json:
        print(json.dumps({**asdict(realism), "backbone": BACKBONE}))
        return
    print(f"{len(simulated)} simulated against {len(real)} real images, by {BACKBONE}, with 95% intervals")
    for name, estimate in (("FID", realism.fid), ("KID x1000", realism.kid)):
        print(f"{name:10} {estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})")
