"""What a label map's values are called: names files and TotalSegmentator's header."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sonosynth.errors import InputError
from sonosynth.images.label_schemes import SCHEMES
from sonosynth.images.segmentation import Segment
from sonosynth.images.tables import Row, read_table, read_text

TERMINOLOGY_TAG = "TerminologyEntry"

_VALUE_TITLES = ("Value", "Label_ID", "ID", "Index", "Number", "Label")
_NAME_TITLES = ("Name", "Label_Name", "Organ", "Structure", "Segment", "Label")
_COLOR_COLUMNS = ("Color_R", "Color_G", "Color_B")
_SLICER_LINE = re.compile(r"(?P<value>\d{1,9})[\s:=,;]+(?P<name>.+?)(?:(?P<color>(?:\s+\d+){3})\s+[\d.]+)?")
_SNAP_LINE = re.compile(r'(?P<value>\d{1,9})(?P<color>(?:\s+\d+){3})(?:\s+[\d.]+){3}\s+(?P<name>".*")')


def named_segments(names: str | Path | Mapping[int, str]) -> dict[int, Segment]:
    """Segments by label value, from a mapping, a scheme's name or a names file."""
    if isinstance(names, Mapping):
        return _by_value(_from_pairs(names.items(), "The names mapping"), "The names mapping")
    if scheme := scheme_named(names):
        return {value: Segment(name, value) for value, name in enumerate(scheme)}
    path = Path(names)
    if not path.suffix and not path.exists():
        raise InputError(f"{path} is neither a names file nor a scheme: give a file, {' or '.join(SCHEMES)}.")
    readers = {".json": _from_json, ".csv": _from_csv, ".tsv": _from_csv}
    return _by_value(readers.get(path.suffix.lower(), _from_color_table)(path), str(path))


def scheme_named(names: object) -> tuple[str, ...] | None:
    return SCHEMES.get(str(names).strip().casefold()) if isinstance(names, str | Path) else None


def segments_in_extension(extensions: str, path: Path) -> dict[int, Segment]:
    """The Caret label table that TotalSegmentator puts in a NIfTI header. Its twelve repeating colours are left."""
    table = re.search(r"<LabelTable>.*</LabelTable>", extensions, re.DOTALL)
    if not table:
        return {}
    try:
        labels = ElementTree.fromstring(table[0]).iter("Label")
    except ElementTree.ParseError as error:
        raise InputError(f"{path} has a damaged table of names in its header: give a names file.") from error
    return _by_value(_from_pairs(((label.get("Key"), label.text) for label in labels), str(path)), str(path))


def _by_value(segments: Iterable[Segment], source: str) -> dict[int, Segment]:
    by_value: dict[int, Segment] = {}
    for segment in segments:
        first = by_value.setdefault(segment.value, segment)
        if first.name != segment.name:
            raise InputError(
                f"{source} calls label {segment.value} both {first.name!r} and {segment.name!r}: keep one."
            )
    if not by_value:
        raise InputError(f"{source} names no label: give a value and a name for each, as in '5 liver'.")
    return by_value


def _label_value(cell: object) -> int | None:
    """A whole number, also as 5.0 or 5e+00; but 5.000 may be five thousand."""
    text = str(cell).strip().replace(",", ".")
    if not re.fullmatch(r"\d{1,9}(\.(?!\d{3}$)\d*)?([eE]\+?0*\d)?", text) or not float(text).is_integer():
        return None
    return int(float(text))


def _from_pairs(pairs: Iterable[tuple[object, object]], source: str) -> Iterator[Segment]:
    """Value and name, or name and value as nnU-Net has them."""
    for first, second in pairs:
        number, name = (second, first) if _label_value(first) is None else (first, second)
        value = _label_value(number)
        if value is None or not isinstance(name, str):
            raise InputError(
                f'{source} pairs {first!r:.40} with {second!r:.40}: give a value and a name, "5": "liver".'
            )
        if name.strip():
            yield Segment(name.strip(), value)


def _from_json(path: Path) -> Iterator[Segment]:
    try:
        # Objects are kept as tuples of pairs, so that a repeated value is seen.
        content: Any = json.loads(read_text(path), object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}): correct it.") from error
    if isinstance(content, tuple):
        content = next((value for key, value in content if key.casefold() == "labels"), content)
    if not isinstance(content, tuple):
        raise InputError(f'{path} does not pair values with names: write it as {{"5": "liver"}}.')
    return _from_pairs(content, str(path))


def _from_csv(path: Path) -> Iterator[Segment]:
    for row in read_table(path, ("LabelValue", "Name"), {"LabelValue": _VALUE_TITLES, "Name": _NAME_TITLES}):
        value = _label_value(row.text("LabelValue"))
        if value is None:
            raise row.error(f"the label value is {row.text('LabelValue')!r}: give a whole number")
        has_color = any(row.text(column) for column in _COLOR_COLUMNS)
        color = _color(row, [row.number(column) for column in _COLOR_COLUMNS]) if has_color else None
        if row.text("Name"):
            yield Segment(row.text("Name"), value, color=color, tags=_terminology_tags(row))


def _terminology_tags(row: Row) -> dict[str, str]:
    if not row.text("Type_CodeMeaning"):
        return {}
    category, kind, modifier, region, region_modifier = (
        "^".join(row.text(f"{code}_{part}") for part in ("CodingScheme", "CodeValue", "CodeMeaning"))
        for code in ("Category", "Type", "TypeModifier", "Region", "RegionModifier")
    )
    return {TERMINOLOGY_TAG: f"~{category}~{kind}~{modifier}~~{region}~{region_modifier}"}


def _color(row: Row, channels: list[float]) -> tuple[float, float, float]:
    if not all(0 <= channel <= 255 for channel in channels):
        raise row.error("the colour is out of range: give red, green and blue from 0 to 255")
    red, green, blue = (channel / 255 for channel in channels)
    return red, green, blue


def _from_color_table(path: Path) -> Iterator[Segment]:
    """Slicer's lines of `value name red green blue alpha`, with or without the colour, or ITK-SNAP's."""
    has_begun = False
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        entry = _SNAP_LINE.fullmatch(line) or _SLICER_LINE.fullmatch(line)
        row = Row(path, number, {})
        if entry:
            has_begun = True
            color = _color(row, [float(channel) for channel in entry["color"].split()]) if entry["color"] else None
            yield Segment(entry["name"].strip("'\""), int(entry["value"]), color=color)
        elif line and not line.startswith("#") and (has_begun or line[0] in "-0123456789"):  # not a title
            raise row.error(f"{line[:40]!r} is no entry of a colour table: write 'value name red green blue alpha'")
