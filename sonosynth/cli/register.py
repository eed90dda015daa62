"""Fit an ultrasound's landmarks to a CT's, and report how well they agree.

Volumes and masks are optional. Given, they show whether the points are in the right frame, which the fit cannot.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path

from sonosynth.cli import landmark_options as options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_landmark_arguments(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the transform: .tfm, .h5 or .txt")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.transform_files import WRITTEN_ENDINGS, write_linear_transform
    from sonosynth.images.writing import require_ending
    from sonosynth.pseudoct.landmark_checks import spacing_warning

    if arguments.output:
        require_ending(arguments.output, *WRITTEN_ENDINGS)
        refuse_replacing(arguments.output, options.input_paths(arguments))
    fit, us, ct = options.fit_landmarks(arguments)
    images = options.read_images(arguments, hounsfield=False)
    warnings = options.check_against_images(arguments, us, ct, images)
    if images.us and (warning := spacing_warning(images.us)):
        warnings.append(warning)
    fit = replace(fit, warnings=(*fit.warnings, *warnings))
    if arguments.output:
        write_linear_transform(fit.us_to_ct, arguments.output)
    if arguments.json:
        print(json.dumps(fit.as_json()))
    else:
        options.print_fit(fit)
        print("Ultrasound to CT, in RAS millimetres:")
        for row in fit.us_to_ct.round(6) + 0.0:  # adding zero turns -0 into 0
            print("".join(f"{value:13.6f}" for value in row))
        if arguments.output:
            print(f"Wrote {arguments.output}")
    options.print_warnings(fit.warnings)
