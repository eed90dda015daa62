"""The table of results and the contact sheets. Neither depends on the order in which the cases ran."""

from __future__ import annotations

import csv
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sonosynth.batch.output_folder import RESULTS, SHEETS
from sonosynth.batch.previews import TILE_SIZE
from sonosynth.batch.records import PREVIEW
from sonosynth.batch.workers import Outcome
from sonosynth.images.outputs import atomic_path
from sonosynth.images.tables import as_text
from sonosynth.images.writing import write_picture

RESULTS_FORMAT = "sonosynth-synthetic-results-1"
CASES_PER_SHEET = 60

_TITLE_PIXELS, _GAP_PIXELS = 26, 4
_FIRST_ROW = 2  # as a spreadsheet counts, under the header


def write_report(outcomes: Sequence[Outcome], output: Path) -> None:
    for page, start in enumerate(range(0, len(outcomes), CASES_PER_SHEET), 1):
        sheet = _sheet(outcomes[start : start + CASES_PER_SHEET], start + _FIRST_ROW, output)
        write_picture(np.asarray(sheet), output / SHEETS / f"{page:03}.png")
    columns = list(dict.fromkeys(column for outcome in outcomes for column in outcome.results))
    # The byte-order mark makes Excel read accents rightly.
    with (
        atomic_path(output / RESULTS) as partial,
        partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["case", "status", "problem", *columns, "format"])
        for outcome in outcomes:
            cells = [outcome.case, "failed" if outcome.problem else "done", outcome.problem]
            cells += [outcome.results.get(column, "") for column in columns]
            writer.writerow([*map(as_text, cells), RESULTS_FORMAT])


def _sheet(outcomes: Sequence[Outcome], first_row: int, output: Path) -> Image.Image:
    columns = min(len(outcomes), 4 if len(outcomes) <= 16 else 6)
    width, height = TILE_SIZE[0] + _GAP_PIXELS, TILE_SIZE[1] + _TITLE_PIXELS + _GAP_PIXELS
    sheet = Image.new("RGB", (columns * width, -(-len(outcomes) // columns) * height), "#404040")
    for number, outcome in enumerate(outcomes):
        sheet.paste(_tile(outcome, first_row + number, output), (number % columns * width, number // columns * height))
    return sheet


def _tile(outcome: Outcome, row: int, output: Path) -> Image.Image:
    """The row in the table identifies a case whose name is too long for the tile, or not in Latin letters."""
    ground = "#500000" if outcome.problem else "black"
    tile = Image.new("RGB", (TILE_SIZE[0], TILE_SIZE[1] + _TITLE_PIXELS), ground)
    draw, preview = ImageDraw.Draw(tile), output / outcome.case / PREVIEW
    draw.text((6, 4), _drawable(outcome.case), "white", ImageFont.load_default(16))
    draw.rectangle((TILE_SIZE[0] - 72, 0, TILE_SIZE[0], _TITLE_PIXELS), ground)
    draw.text((TILE_SIZE[0] - 6, 7), f"row {row}", "#b0b0b0", ImageFont.load_default(13), "ra")
    if preview.exists() and not outcome.problem:
        with Image.open(preview) as picture:
            tile.paste(picture, (0, _TITLE_PIXELS))
        return tile
    paragraphs = [outcome.problem] if outcome.problem else [f"{key}: {text}" for key, text in outcome.results.items()]
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(_drawable(paragraph), 46)]
    draw.multiline_text((6, _TITLE_PIXELS + 4), "\n".join(lines[:13]), "#e0e0e0", ImageFont.load_default(13))
    return tile


def _drawable(text: str) -> str:
    """Pillow's own font has no accented letters."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return plain.encode("ascii", "replace").decode()
