"""Turn a 3D ultrasound volume into a CT-like volume on the same grid.

The shipped model has seen only simulated ultrasound, which flatters its scores. Values are not for measurement.
"""

from __future__ import annotations

import argparse
import math
import sys
from itertools import count
from pathlib import Path

from sonosynth.cli.scan_options import numbers
from sonosynth.errors import InputError

_STEPS = 5
_ENDINGS = (".nii.gz", ".nii", ".nrrd")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("us", type=Path, metavar="US", help="a B-mode volume that is zero outside its fan")
    region = parser.add_mutually_exclusive_group()
    region.add_argument("--mask", type=Path, metavar="FILE", help="of the kidney; without one, the whole fan is done")
    region.add_argument("--roi", type=numbers, metavar="R,A,S,R,A,S", help="two opposite corners, in millimetres")
    region.add_argument("--box", type=numbers, metavar="I,J,K,I,J,K", help="the first and the last voxel, from 0")
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="in place of the shipped one, which saw only simulated ultrasound"
    )
    parser.add_argument(
        "--depth-axis",
        type=str.lower,
        choices=("+i", "-i", "+j", "-j", "+k", "-k"),
        help="the voxel axis that runs away from the probe, as in --depth-axis=-k; found from the volume by default",
    )
    parser.add_argument("--device", type=str.lower, help="auto (the default), cpu, cuda or mps")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=".nrrd, .nii or .nii.gz; by default beside US, under a name that says what the model was trained on",
    )


def check(arguments: argparse.Namespace) -> None:
    """Refuse bad options without reading an image."""
    from sonosynth.images.writing import require_ending
    from sonosynth.pseudoct.model_description import describe_model

    describe_model(arguments.model)
    if arguments.output:
        require_ending(arguments.output, *_ENDINGS)
    if arguments.roi and (len(arguments.roi) != 6 or not all(map(math.isfinite, arguments.roi))):
        raise InputError("--roi is not two corners: give six numbers, R,A,S,R,A,S, in millimetres.")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.reading import read_volume
    from sonosynth.images.writing import write_volume
    from sonosynth.pseudoct.cropping import roi_box
    from sonosynth.pseudoct.inference import load_model, pseudo_ct
    from sonosynth.pseudoct.model_description import describe_model
    from sonosynth.pseudoct.probe_axes import DepthAxis, find_depth_axis

    steps = count()

    def progress() -> None:
        print(f"step {next(steps)} of {_STEPS}", flush=True)

    check(arguments)
    description, source = describe_model(arguments.model), arguments.us.absolute()
    output = (
        arguments.output
        or source.parent / f"{description.output_name(Path(source.name.removesuffix('.gz')).stem)}.nrrd"
    )
    refuse_replacing(output, [arguments.us, arguments.mask, description.path])
    progress()
    us, mask, box = read_volume(arguments.us), arguments.mask and read_volume(arguments.mask), None
    try:
        if arguments.roi:
            corners_ras, roi_to_ras = np.reshape(arguments.roi, (2, 3)), np.eye(4)
            roi_to_ras[:3, 3] = corners_ras.mean(axis=0)
            box = roi_box(us, roi_to_ras, np.ptp(corners_ras, axis=0))
        if arguments.box:
            box = _box(arguments.box, us.array.shape)
        axis = DepthAxis(arguments.depth_axis, "as given") if arguments.depth_axis else find_depth_axis(us)
    except InputError as error:
        raise InputError(f"{arguments.us}: {error}") from None
    progress()
    model = load_model(arguments.model, arguments.device)
    progress()
    try:
        result = pseudo_ct(us, model, mask, box=box, depth_axis=axis.name, progress=progress)
    except InputError as error:
        raise InputError(
            f"{' and '.join(str(path) for path in (arguments.us, arguments.mask) if path)}: {error}"
        ) from None
    write_volume(result, output, description.header_note)
    progress()
    print(f"Depth runs along {axis.name} ({axis.evidence}). If that is wrong, give --depth-axis.")
    print(f"Wrote {output}")
    print(f"sonosynth: {description.notice}", file=sys.stderr)


def _box(corners_ijk: tuple[float, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    sides = list(zip(corners_ijk[:3], corners_ijk[3:], shape[::-1], strict=False))
    if len(corners_ijk) != 6 or not all(0 <= first <= last < size for first, last, size in sides):
        raise InputError(f"--box is not a first and a last voxel: give six numbers within the size {shape[::-1]}.")
    return tuple(slice(int(first), int(last) + 1) for first, last, _ in sides[::-1])
