"""Write one breath as a series of segmentations, and of CTs if one is given."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
from pathlib import Path

from sonosynth.cli.case_options import add_case_arguments, check_case, input_paths, load_anatomy
from sonosynth.errors import InputError

_STATE_FILE = re.compile(r"labels_\d+\.seg\.nrrd|ct_\d+\.nii\.gz")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    parser.add_argument("--model", default="diaphragm", type=str.lower, help="diaphragm (default) or paper")
    parser.add_argument("--states", type=int, metavar="N", help="how many in one cycle; 8 by default")
    parser.add_argument("--breath-depth", type=float, metavar="MM", help="how far the breath goes; 15 by default")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def check(arguments: argparse.Namespace) -> tuple[int, float]:
    """Refuse bad options without reading an image. Returns the number of states and the breath's depth."""
    from sonosynth.editing.breathing import DEFAULT_DEPTH_MM
    from sonosynth.editing.breathing_states import DEFAULT_STATES, require_cycle

    count = DEFAULT_STATES if arguments.states is None else arguments.states
    depth_mm = DEFAULT_DEPTH_MM if arguments.breath_depth is None else arguments.breath_depth
    require_cycle(count, depth_mm, arguments.model)
    check_case(arguments)
    return count, depth_mm


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.editing.breathing_states import breathing_states
    from sonosynth.editing.packing import with_lesions_packed
    from sonosynth.images.outputs import atomic_path, refuse_replacing
    from sonosynth.images.writing import write_segmentation, write_volume

    folder, (count, depth_mm) = arguments.output, check(arguments)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder for the states.")
    paths = [
        [folder / f"labels_{number}.seg.nrrd", *([folder / f"ct_{number}.nii.gz"] if arguments.ct else [])]
        for number in range(count)
    ]
    wanted = {path for files in paths for path in files}
    for path in sorted(wanted):
        refuse_replacing(path, input_paths(arguments))

    for number, state in enumerate(breathing_states(load_anatomy(arguments), count, depth_mm, arguments.model)):
        if count - number < number:  # breathing out repeats the states of breathing in
            for source, path in zip(paths[count - number], paths[number], strict=True):
                with atomic_path(path) as partial:
                    shutil.copyfile(source, partial)
            continue
        write_segmentation(with_lesions_packed(state.segmentation), paths[number][0])
        if state.ct is not None:
            write_volume(state.ct, paths[number][1])
    if older := sorted(path.name for path in set(folder.iterdir()) - wanted if _STATE_FILE.fullmatch(path.name)):
        print(f"sonosynth: {folder} also holds {', '.join(older)}, which are not of this breath.", file=sys.stderr)
    print(f"Wrote {count} states to {folder}")
