"""Bring a CT onto an ultrasound's grid, cropped to the kidney and masked by the field of view.

The folder that it writes is one pair for `sonosynth train pseudo-ct`.
"""

from __future__ import annotations

import argparse
import hashlib
import re
from dataclasses import replace
from pathlib import Path

from sonosynth.cli import landmark_options as options
from sonosynth.errors import InputError, require_within


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_landmark_arguments(parser, required=False)
    parser.add_argument("--transform", type=Path, metavar="FILE", help="ultrasound to CT, in place of landmarks")
    parser.add_argument("--roi", type=Path, metavar="FILE", help="crop to this Slicer ROI (.mrk.json), not to the mask")
    parser.add_argument("--margin", type=int, metavar="VOXELS", help="around the mask; 5 by default")
    grid = parser.add_mutually_exclusive_group()
    grid.add_argument("--size", type=shape_kji, metavar="I,J,K", help="resize; the paper's size is 256,128,128")
    grid.add_argument("--spacing", type=float, metavar="MM", help="resize to about this spacing")
    parser.add_argument("--patient", metavar="ID", help="by default, pairs that share a CT file are one patient")
    parser.add_argument("--split", type=str.lower, choices=("train", "val", "test"), default="")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def shape_kji(text: str) -> tuple[int, ...]:
    sizes = re.split(r"\s*[,x ]\s*", text.strip().lower())
    if len(sizes) != 3 or not all(size.isdecimal() and 2 <= int(size) <= 4096 for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not three sizes from 2 to 4096, such as 256,128,128")
    return tuple(map(int, sizes[::-1]))


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.images.markups_files import read_roi
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.transform_files import read_linear_transform
    from sonosynth.pseudoct.cropping import MARGIN_VOXELS, roi_box
    from sonosynth.pseudoct.landmark_checks import spacing_warning
    from sonosynth.pseudoct.pair_files import pair_paths, write_pair
    from sonosynth.pseudoct.preparation import dice, prepare_pair
    from sonosynth.pseudoct.probe_axes import find_depth_axis
    from sonosynth.pseudoct.resizing import resize_pair, shape_at

    check(arguments)
    for path in pair_paths(arguments.output):
        refuse_replacing(path, [*options.input_paths(arguments), arguments.transform, arguments.roi])
    roi = arguments.roi and read_roi(arguments.roi)
    fitted = None if arguments.transform else options.fit_landmarks(arguments)
    us_to_ct = fitted[0].us_to_ct if fitted else read_linear_transform(arguments.transform)
    if fitted and fitted[0].suggested_order and arguments.pair_by == "auto":
        raise InputError(
            f"The points in {arguments.us_landmarks} and {arguments.ct_landmarks} look shuffled, and would give a "
            "wrong pair: add --pair-by geometry to repair them, or --pair-by order or name to keep them."
        )
    images = options.read_images(arguments, hounsfield=True)
    assert images.us is not None
    assert images.ct is not None
    warnings = [*fitted[0].warnings, *options.check_against_images(arguments, *fitted[1:], images)] if fitted else []
    margin = MARGIN_VOXELS if arguments.margin is None else arguments.margin
    try:
        box = roi_box(images.us, *roi) if roi else None
        pair = prepare_pair(
            images.us,
            images.ct,
            us_to_ct,
            us_mask=images.us_mask,
            ct_mask=images.ct_mask,
            box=box,
            margin_voxels=margin,
        )
    except InputError as error:
        raise InputError(f"{arguments.us} with {arguments.roi or arguments.us_mask}: {error}") from error
    pair = replace(pair, notes=(*warnings, *filter(None, [spacing_warning(images.us)]), *pair.notes))
    details: dict[str, object] = {"depth_axis": find_depth_axis(images.us).name}
    details["registration"] = fitted and fitted[0].as_json()
    details |= {} if roi else {"margin_mm": margin * float(images.us.spacing_mm.mean())}
    if arguments.size or arguments.spacing:
        pair = resize_pair(pair, arguments.size or shape_at(pair.us, arguments.spacing))
    # A digest, since a file's name may hold the patient's.
    patient = arguments.patient or hashlib.sha256(bytes(arguments.ct.resolve())).hexdigest()[:12]
    write_pair(pair, arguments.output, patient=patient, split=arguments.split, details=details)
    if fitted:
        options.print_fit(fitted[0])
    if pair.us_mask and pair.ct_mask:
        print(f"The kidney masks overlap with Dice {dice(pair.us_mask, pair.ct_mask):.2f}")
    print(f"Wrote a pair of {' x '.join(map(str, pair.us.array.shape[::-1]))} voxels to {arguments.output}")
    options.print_warnings(pair.notes)


def check(arguments: argparse.Namespace) -> None:
    """What can be refused without opening a file."""
    landmarks = [arguments.us_landmarks, arguments.ct_landmarks]
    if any(landmarks) if arguments.transform else not all(landmarks):
        raise InputError("A pair needs one registration: give --us-landmarks and --ct-landmarks, or else --transform.")
    if arguments.transform and (arguments.rigid or arguments.exclude or arguments.pair_by != "auto"):
        raise InputError("--transform is used as it is: leave out --rigid, --exclude and --pair-by.")
    if not (arguments.us_mask or arguments.roi):
        raise InputError("There is nothing to crop to: give --us-mask or --roi.")
    if arguments.roi and arguments.margin is not None:
        raise InputError("An ROI takes no margin: leave out --margin, or make the ROI larger.")
    require_within("margin", arguments.margin or 0, 0, 1000, "voxels")
    if arguments.spacing is not None:
        require_within("spacing", arguments.spacing, 0.05, 10, "mm")
    if arguments.output.is_file():
        raise InputError(f"{arguments.output} is a file: give a folder for the pair.")
