"""Add a tumor, cyst, stone, polyp or aneurysm to a segmentation, or list or remove its lesions."""

from __future__ import annotations

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from sonosynth.cli.case_options import (
    add_case_arguments,
    add_label_arguments,
    check_case,
    input_paths,
    read_case,
    read_labels,
)
from sonosynth.errors import InputError

if TYPE_CHECKING:
    from sonosynth.editing.lesion_records import Lesion
    from sonosynth.editing.lesion_settings import LesionSettings
    from sonosynth.images.segmentation import Segmentation

_KIDNEYS = "kidney, left-kidney or right-kidney"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="KIND")

    def kind(name: str, summary: str, *aliases: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, aliases=aliases, help=summary, description=summary)
        command.set_defaults(action=_add, kind=name, count=1)
        add_case_arguments(command, labels_required=True)
        command.add_argument("--at", type=_point, metavar="R,A,S", help="where, in mm; by default a plausible spot")
        command.add_argument("--diameter", dest="diameter_mm", type=float, metavar="MM")
        command.add_argument("--name", help="of the new segment")
        if name != "aneurysm":
            command.add_argument("--count", type=int, default=1, metavar="N", help="add several, at plausible spots")
        _add_output(command)
        command.add_argument("--ct-output", type=Path, metavar="FILE", help="the matching CT; by default F_ct.nii.gz")
        return command

    tumor = kind("tumor", "a liver tumor", "tumour")
    tumor.add_argument("--appearance", type=str.lower, help="hypoechoic (default), isoechoic, hyperechoic or halo")
    tumor.add_argument("--lobulation", type=float, metavar="0..1", help="from a ball to deep lobes")
    kind("cyst", "a simple cyst").add_argument("--organ", type=str.lower, help=f"liver (default), {_KIDNEYS}")
    stone = kind("stone", "a kidney stone or gallstone")
    stone.add_argument("--organ", type=str.lower, help=f"gallbladder, or by default a {_KIDNEYS}")
    polyp = kind("polyp", "a gallbladder polyp")
    polyp.add_argument("--stalk", dest="stalk_mm", type=float, metavar="MM", help="its length; by default sessile")
    aneurysm = kind("aneurysm", "an aortic aneurysm")
    aneurysm.add_argument("--shape", type=str.lower, help="fusiform (default) or saccular")
    aneurysm.add_argument("--length", dest="length_mm", type=float, metavar="MM", help="along the aorta")
    aneurysm.add_argument("--thrombus", type=float, metavar="0..1", help="the share of the widening that clot fills")

    listing = actions.add_parser("list", help="measure the lesions")
    listing.set_defaults(action=_list)
    add_label_arguments(listing, required=True)
    removal = actions.add_parser("remove", help="take a lesion out of the labels")
    removal.set_defaults(action=_remove, ct=None)
    removal.add_argument("name", metavar="NAME", help="as `lesion list` shows it")
    add_label_arguments(removal, required=True)
    _add_output(removal)


def run(arguments: argparse.Namespace) -> None:
    arguments.action(arguments)


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="F.seg.nrrd")


def _point(text: str) -> tuple[float, ...]:
    try:
        r, a, s = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not three numbers, such as -40,12.5,80") from None
    return r, a, s


def check(arguments: argparse.Namespace) -> LesionSettings:
    """Refuse a new lesion's bad options without reading an image. Returns its settings."""
    from sonosynth.editing.lesion_settings import LESION_KINDS

    settings_class = LESION_KINDS[arguments.kind]
    given = {field.name: getattr(arguments, field.name) for field in fields(settings_class)}
    settings = settings_class(**{name: value for name, value in given.items() if value is not None})
    if arguments.count != 1 and (arguments.at or arguments.name):
        raise InputError("--at and --name are for one lesion: leave them out, or leave out --count.")
    _check_output(arguments)
    check_case(arguments)
    return settings


def _add(arguments: argparse.Namespace) -> None:
    from sonosynth.editing.lesion_ct import matching_ct
    from sonosynth.editing.lesions import add_lesion, add_lesions
    from sonosynth.editing.packing import with_lesions_packed
    from sonosynth.images.writing import write_segmentation, write_volume

    settings = check(arguments)
    ct_output = _ct_output(arguments)
    segmentation, ct = read_case(arguments)
    assert segmentation is not None
    try:
        if arguments.count == 1:
            edits = [add_lesion(segmentation, settings, arguments.at, seed=arguments.seed, name=arguments.name)]
        else:
            edits = add_lesions(segmentation, settings, arguments.count, seed=arguments.seed)
        edited, lesions = edits[-1].segmentation, [edit.lesion for edit in edits]
        matching = None if ct is None else matching_ct(ct, edited, lesions)
    except InputError as error:
        raise InputError(f"{arguments.labels}: {error}") from None
    write_segmentation(with_lesions_packed(edited), arguments.output)
    if matching is not None:
        write_volume(matching, ct_output)
    for note in dict.fromkeys(note for edit in edits for note in edit.notes):
        print(f"sonosynth: {note}", file=sys.stderr)
    _print_sizes(edited, lesions)
    print(f"Wrote {arguments.output}" + ("" if matching is None else f" and {ct_output}"))


def _list(arguments: argparse.Namespace) -> None:
    from sonosynth.editing.lesion_records import list_lesions

    segmentation = read_labels(arguments)
    if lesions := list_lesions(segmentation):
        _print_sizes(segmentation, lesions)
    else:
        print(f"{arguments.labels} has no lesions.")


def _remove(arguments: argparse.Namespace) -> None:
    from sonosynth.editing.lesions import remove_lesion
    from sonosynth.images.writing import write_segmentation

    _check_output(arguments)
    write_segmentation(remove_lesion(read_labels(arguments), arguments.name), arguments.output)
    print(f"Wrote {arguments.output}")


def _check_output(arguments: argparse.Namespace) -> None:
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.writing import require_ending

    require_ending(arguments.output, ".seg.nrrd")
    refuse_replacing(arguments.output, input_paths(arguments))


def _ct_output(arguments: argparse.Namespace) -> Path:
    from sonosynth.images.outputs import refuse_replacing
    from sonosynth.images.writing import require_ending

    if arguments.ct_output and not arguments.ct:
        raise InputError("--ct-output names the matching CT: give the original with --ct.")
    path = arguments.ct_output or arguments.output.with_name(arguments.output.name[: -len(".seg.nrrd")] + "_ct.nii.gz")
    if arguments.ct:
        require_ending(path, ".nii.gz", ".nii", ".nrrd")
        refuse_replacing(path, input_paths(arguments))
        if path.resolve() == arguments.output.resolve():
            raise InputError(f"{path} would hold both the labels and the CT: give --ct-output another name.")
    return path


def _print_sizes(segmentation: Segmentation, lesions: list[Lesion]) -> None:
    from sonosynth.editing.measuring import measure_lesion

    for lesion in lesions:
        size = measure_lesion(segmentation, lesion)
        name = lesion.name if lesion.name.isprintable() else repr(lesion.name)
        if size is None:
            print(f"{name}: empty")
            continue
        length = "" if size.length_mm == size.diameter_mm else f", {size.length_mm:.1f} mm long"
        point = ",".join(f"{value:.1f}" for value in size.centre_ras)
        print(f"{name}: {size.diameter_mm:.1f} mm across{length}, {size.volume_ml:.3g} ml, at {point}")
