"""Text files and tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sonosynth.errors import InputError
from sonosynth.images.volume_file import unreadable

MAX_TEXT_BYTES = 64 * 2**20
_SEPARATORS = ",;\t| "
_HEADER_WITHIN_LINES = 50


def read_bytes(path: Path) -> bytes:
    """A small file, such as a table or a transform."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB: check it is the right file.")
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with every line ending as a line feed."""
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: check it is the right file, and save it as UTF-8.") from error
    if not text.strip():
        raise InputError(f"{path} is empty: save it again.")
    return text


def column_key(title: str) -> str:
    """A column's title without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", title).casefold()


@dataclass(frozen=True)
class Row:
    """One row's cells by `column_key`, and where it stands, for messages."""

    path: Path
    line: int
    cells: dict[str, str]
    separator: str = ","

    def text(self, column: str) -> str:
        return self.cells.get(column_key(column), "")

    def number(self, column: str) -> float:
        """The cell as a finite number, with a point or a comma as its decimal mark."""
        text = unicodedata.normalize("NFKC", self.text(column))
        if self.separator != ";" and re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", text):
            raise self.error(f"{column} is {text!r}, which may be thousands or decimals: write it without the comma")
        try:
            number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"{column} is {text!r}: give a number")
        return number

    def error(self, cause_and_remedy: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause_and_remedy}.")


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from taking a user's text for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def read_table(
    path: Path,
    columns: Collection[str],
    other_titles: Mapping[str, Sequence[str]] | None = None,
    *,
    any_of: Collection[str] = (),
) -> list[Row]:
    """The rows under the header that has all of `columns`, in any order, case and spelling of spaces.

    The separator is the one that splits the header. Titles above it, empty rows and `#` comments are passed over.
    `other_titles` lists, best first, what else a column may be called. The header must also have one of `any_of`.
    """
    lines = read_text(path).split("\n")
    header_index, separator, titles = _find_header(path, lines, columns, other_titles or {}, any_of)
    keys = _renamed(titles, other_titles or {})
    reader = csv.reader(
        io.StringIO("\n".join(lines[header_index + 1 :])), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, fewest_cells = [], len(columns) + bool(any_of)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            is_comment = bool(cells) and cells[0].startswith("#") and sum(map(bool, cells)) < fewest_cells
            if not any(cells) or is_comment or _keys(cells) == titles:
                continue
            row = Row(path, header_index + 1 + reader.line_num, dict(zip(keys, cells, strict=False)), separator)
            if any(cells[len(keys) :]):
                raise row.error(f"there are more cells than columns: put quotes round cells that hold {separator!r}")
            rows.append(row)
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}): check its quotes.") from error
    if not rows:
        raise InputError(f"{path} has no rows under its header: add some.")
    return rows


def _keys(titles: list[str]) -> list[str]:
    keys = [column_key(title) for title in titles]
    while keys and not keys[-1]:
        keys.pop()
    return keys


def _renamed(titles: list[str], other_titles: Mapping[str, Sequence[str]]) -> list[str]:
    for column, others in other_titles.items():
        found = next((key for key in map(column_key, (column, *others)) if key in titles), None)
        titles = [column_key(column) if title == found else title for title in titles]
    return titles


def _find_header(
    path: Path,
    lines: list[str],
    columns: Collection[str],
    other_titles: Mapping[str, Sequence[str]],
    any_of: Collection[str],
) -> tuple[int, str, list[str]]:
    missing = list(columns)
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            titles = _keys(next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))
            keys = _renamed(titles, other_titles)
            absent = [column for column in columns if column_key(column) not in keys]
            if not absent and (not any_of or set(keys) & set(map(column_key, any_of))):
                for column in (*columns, *any_of):
                    if keys.count(column_key(column)) > 1:
                        raise InputError(f"{path} has two columns called {column}: remove one.")
                return index, separator, titles
            missing = min(missing, absent, key=len)
    if not missing:
        raise InputError(f"{path} has no column that is of use: add one such as {', '.join(list(any_of)[:3])}.")
    raise InputError(f"{path} has no column {missing[0]}: its header must name {', '.join(columns)}.")
