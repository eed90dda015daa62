"""Write the 233 polar frames of the realism measure, for `sonosynth evaluate realism`."""

from __future__ import annotations

import argparse
from pathlib import Path

from sonosynth import Anatomy
from sonosynth.evaluation.protocol import HEALTHY_FRAMES, TUMOR_FRAMES, realism_frames
from sonosynth.export.destination import Destination


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--patient", nargs="+", action="append", required=True, metavar="FILE", help="labels, names, and a CT if any"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    files = Destination(arguments.output, HEALTHY_FRAMES + TUMOR_FRAMES, polar=True)
    patients = [Anatomy.load(labels, next(iter(ct), None), names) for labels, names, *ct in arguments.patient]
    files.write(realism_frames(patients, arguments.seed))


if __name__ == "__main__":
    main()
