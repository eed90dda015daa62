"""A report's files: its scores as JSON, and a page of tables and pictures."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

import numpy as np

from sonosynth import __version__
from sonosynth.evaluation.realism import Estimate
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path
from sonosynth.images.writing import write_picture

SCORES_FILE, PAGE_FILE, PICTURES_FOLDER = "scores.json", "report.html", "pictures"

_STYLE = (
    "body {font-family: sans-serif; margin: 2em} p {max-width: 60em} img {max-width: 100%}"
    "table {border-collapse: collapse} td, th {border: 1px solid #bbb; padding: 0.3em 0.6em; text-align: left}"
)

Grid = list[list[str]]
"""A table's cells, headings first."""

Section = tuple[str, str, Grid]
"""A title, a note and a table."""


def write_report_files(
    folder: Path,
    title: str,
    inputs: Mapping[str, str],
    sections: Iterable[Section],
    pictures: Iterable[tuple[str, np.ndarray]],
    stored: Mapping[str, object],
) -> None:
    parts = [
        f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>',
        f"<h1>{title}</h1><p>{SYNTHETIC_NOTE}.</p>",
        _html([["Input", ""], *map(list, inputs.items())]),
    ]
    for heading, note, grid in sections:
        parts += [f"<h2>{escape(heading)}</h2><p>{escape(note)}</p>", _html(grid)]
    parts.append("<h2>Pictures</h2>")
    for number, (subject, picture) in enumerate(pictures):
        name = f"{PICTURES_FOLDER}/{number:02}.png"
        write_picture(picture, folder / name)
        parts.append(f'<h3>{escape(subject)}</h3><img src="{name}" alt="{escape(subject)}">')
    scores = json.dumps({**stored, "sonosynth": __version__}, indent=1)
    for name, text in ((SCORES_FILE, scores), (PAGE_FILE, "\n".join([*parts, "</html>"]))):
        with atomic_path(folder / name) as partial:
            partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def console_text(grids: Iterable[Grid]) -> str:
    """In ASCII, so that any console takes it."""
    blocks = []
    for grid in grids:
        grid = [[cell.replace("±", "+-").rstrip(" ↑↓") for cell in line] for line in grid]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        blocks.append("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in grid))
    return "\n\n".join(blocks)


def interval(estimate: Estimate, digits: int) -> str:
    return f"{estimate.value:.{digits}f} [{estimate.low:.{digits}f}, {estimate.high:.{digits}f}]"


def _html(grid: Grid) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", line(grid[0], "th"), *(line(cells, "td") for cells in grid[1:]), "</table>"])
