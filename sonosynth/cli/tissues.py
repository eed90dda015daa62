"""List the tissue that each segment of a segmentation is scanned as."""

from __future__ import annotations

import argparse

from sonosynth.cli.case_options import add_label_arguments, read_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_label_arguments(parser, required=True)


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.anatomy.naming import IGNORE, is_unknown, tissue_of
    from sonosynth.anatomy.tissues import SEGMENT_TISSUES

    segments = read_labels(arguments).segments
    for segment in segments:
        tissue = tissue_of(segment)
        print(f"{segment.name!r:40} {'UNKNOWN' if is_unknown(segment) else IGNORE if tissue is None else tissue.label}")
    choices = ", ".join(tissue.label for tissue in SEGMENT_TISSUES)
    print(f'\nTo change one, add --tissue "NAME=TISSUE" with one of: {choices}, {IGNORE}.')
