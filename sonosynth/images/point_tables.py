"""Points in rows: Slicer's .fcsv and table exports, CSV, and bare columns of numbers."""

from __future__ import annotations

import csv
import math
import re
from pathlib import Path

from sonosynth.errors import InputError
from sonosynth.images.landmarks import MAX_LANDMARKS, StoredPoints
from sonosynth.images.tables import Row, column_key, read_text

_SEPARATORS = ";\t|, "
_MOST_LINES = 5 * MAX_LANDMARKS
_LONGEST_LINE = 10_000
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_AXIS_TITLE = re.compile(
    r"(?:pos|position|coord|coordinate)?(ras|lps)?([xyzrasl]|p)(?:coord|coordinate)?(ras|lps)?(?:mm)?"
)
_LIKE_AN_AXIS = re.compile(r"(?<![a-z'])[xyzijkrasl](?![a-z])", re.IGNORECASE)
_NAME_TITLES = ("label", "name", "landmark", "landmarkname", "point", "pointname", "id")
_DECLARATION = re.compile(r"(?:coordinate[ _]?system|frame)\s*[:=][\s\",;]*(\w+)", re.IGNORECASE)
_FCSV_FRAMES = {"0": "ras", "1": "lps", "2": "ijk"}
_FCSV_TITLES = ("id", "x", "y", "z", "ow", "ox", "oy", "oz", "vis", "sel", "lock", "label", "desc", "associatednodeid")
_FCSV_PLACED = ("", "2", "2.0", "2,0")
_SUMMARY_NAMES = ("total", "totals", "sum", "mean", "average")
_EMPTY_LINE = re.compile(r'[\s,;|"]*|```\w*\s*')
_UNCLOSED_QUOTE = re.compile(r'(^|[\s,;|])"[^"]*$')
_ASK_FOR_HEADER = "head the columns R, A, S or L, P, S or x, y, z, in millimetres"

Lines = list[tuple[int, str]]


def read_point_table(path: Path) -> StoredPoints:
    lines = [
        (number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if not _EMPTY_LINE.fullmatch(line)
    ]
    if len(lines) > _MOST_LINES or any(len(line) > _LONGEST_LINE for _, line in lines):
        raise InputError(f"{path} is too long for a list of landmarks: give {MAX_LANDMARKS:,} points at most.")
    separator = max(_SEPARATORS, key=lambda each: sum(_count(_cells(line, each)) >= 3 for _, line in lines))
    rows = [(number, _cells(line, separator)) for number, line in lines if not _is_comment(line, separator)]
    for number, line in lines:
        if not _is_comment(line, separator) and line.count('"') % 2 and _UNCLOSED_QUOTE.search(line):
            raise InputError(f"{path}, line {number}: a quote is not closed: keep each point on one line.")
    headers = ((number, titles) for number, line in lines if (titles := _titles(line, separator)))
    header_line, titles = next(headers, (0, []))
    is_fcsv = path.suffix.lower() == ".fcsv"
    if is_fcsv and not titles and rows and len(rows[0][1]) >= _FCSV_TITLES.index("label"):
        titles = list(_FCSV_TITLES)
    if titles:
        repeats = {number for number, line in lines if _titles(line, separator) == titles}
        rows = [(number, cells) for number, cells in rows if number > header_line and number not in repeats]
        stored = _under_titles(path, rows, titles, separator, is_fcsv)
    else:
        rows = _without_title_lines(path, rows)
        stored = _bare(path, rows, separator)
    if stored.names and column_key(stored.names[-1]) in _SUMMARY_NAMES:
        raise InputError(f"{path}, line {rows[-1][0]}: {stored.names[-1]!r} sums up the points: delete that row.")
    in_rows = {number for number, _ in rows}
    remarks = [line for number, line in lines if number not in in_rows]
    if not titles:
        _refuse_unknown_header(path, [(number, line) for number, line in lines if number < rows[0][0]][-1:])
    is_old_style = is_fcsv and titles[:4] == ["label", "x", "y", "z"] and "columns" in str(remarks).lower()
    return StoredPoints(
        stored.points, stored.names, _frame(path, remarks, stored.frame) or ("ras" if is_old_style else None)
    )


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\xa0", " ").strip(" " if separator != " " else None)
    if separator == " ":
        line = line.replace("\t", " ")
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    # A spreadsheet's (5) is minus five, so that is left as it is, to be refused.
    return [cell if cell[:1] + cell[-1:] == "()" else _unwrapped(cell) for cell in cells]


def _unwrapped(cell: str) -> str:
    return bare if _NUMBER.fullmatch(bare := cell.strip("[]() ").removesuffix("mm").strip()) else cell


def _count(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_comment(line: str, separator: str) -> bool:
    """A point may be called #1, or #NAME? by a spreadsheet."""
    return bool(re.match(r'[\s"]*(#|%|//)', line)) and not (
        re.match(r'"?#(\d+|[A-Z/0]+[!?]|N/A)"?[\s,;|]', line) and _count(_cells(line, separator)) >= 3
    )


def _titles(line: str, separator: str) -> list[str]:
    """The line's column titles, if it names three axes. A header may be a comment, as in .fcsv and `savetxt`."""
    line = re.sub(r'^([\s"]*)[#%]\s*(columns\s*=\s*|(?=\w))', r"\1", line, flags=re.IGNORECASE)
    line = re.sub(r"\s*[(\[]\s*(in )?mm\s*[)\]]", "", line, flags=re.IGNORECASE)
    for each in dict.fromkeys(separator + _SEPARATORS[:-1]):
        titles = [column_key(cell) for cell in _cells(line, each)]
        if _axes(titles):
            return titles
    return []


def _axes(titles: list[str]) -> tuple[list[str], str | None] | None:
    """The titles of the three coordinates, and the frame that they name."""
    found = {match[2]: match for title in titles if (match := _AXIS_TITLE.fullmatch(title))}
    for letters in ("ras", "lps", "xyz"):
        if set(letters) <= set(found):
            frame = found["x"][1] or found["x"][3] if letters == "xyz" else letters
            return [found[letter][0] for letter in letters], frame
    return None


def _under_titles(
    path: Path, rows: list[tuple[int, list[str]]], titles: list[str], separator: str, is_fcsv: bool
) -> StoredPoints:
    axes, frame = _axes(titles) or ([], None)
    if repeated := [axis for axis in axes if titles.count(axis) > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]}: give each volume's points their own file.")
    if tuple(titles) == _FCSV_TITLES:
        titles = [*titles, "status"]  # Slicer 5 writes it, and another, without a title
    name_title = next((title for title in _NAME_TITLES if title in titles), "name")
    points, names = [], []
    for number, cells in rows:
        row = Row(path, number, dict(zip(titles, cells, strict=False)), separator)
        if len(cells) > len(titles) and not is_fcsv:
            raise row.error(f"there are more cells than columns: put quotes round cells that hold {separator!r}")
        if row.text("unit").lower() not in ("", "mm") or row.text("units").lower() not in ("", "mm"):
            raise row.error("the unit is not mm: give millimetres")
        skipped = row.text("defined").lower() in ("0", "false") or (is_fcsv and row.text("status") not in _FCSV_PLACED)
        skipped |= bool(row.text(name_title)) and all(row.text(axis).lower() in ("", "na", "nan") for axis in axes)
        points.append([math.nan if skipped else row.number(axis) for axis in axes])
        names.append(row.text(name_title))
    return StoredPoints(points, names, frame)


def _without_title_lines(path: Path, rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    for index, (_, cells) in enumerate(rows):
        # Two numbers among few words are a damaged point, which must not pass for a title.
        numbers = _count([_unwrapped(cell) for cell in cells])
        if numbers >= max(2, sum(map(bool, cells)) - 2) or (len(cells) > 2 and cells[0].lower() == "nan"):
            return rows[index:]
    raise InputError(f"{path} holds no points: give one point on each line, as three numbers.")


def _bare(path: Path, rows: list[tuple[int, list[str]]], separator: str) -> StoredPoints:
    """Three numbers a row, with a name or a running number before them, or a name after them."""
    firsts = [cells[0] for _, cells in rows]
    is_numbered = all(_count(cells) == 4 for _, cells in rows) and any(
        firsts == [str(number) for number in range(start, start + len(rows))] for start in (0, 1)
    )
    points, names = [], []
    for number, cells in rows:
        if [cell.lower() for cell in cells] == ["nan"] * 3:
            points.append([math.nan] * 3)
            names.append("")
            continue
        places = [place for place, cell in enumerate(cells) if _NUMBER.fullmatch(cell)][is_numbered:]
        row = Row(path, number, dict(zip("xyz", (cells[place] for place in places), strict=False)), separator)
        if len(places) != 3 or places[2] - places[0] != 2:
            raise row.error(f"there are not three numbers in a row: correct the line, or {_ASK_FOR_HEADER}")
        if not points and list(row.cells.values()) == ["0", "1", "2"]:
            raise row.error(f"0, 1, 2 may be column numbers: {_ASK_FOR_HEADER}")
        points.append([row.number(axis) for axis in "xyz"])
        names.append(" ".join(cells[: places[0]]).strip() or " ".join(cells[places[2] + 1 :]))
    return StoredPoints(points, names, None)


def _refuse_unknown_header(path: Path, last_line_above: Lines) -> None:
    """Columns such as i, j, k or `x (cm)` hold something else than what bare numbers are taken for."""
    for number, line in last_line_above:
        if len(_LIKE_AN_AXIS.findall(line)) >= 3:
            raise InputError(f"{path}, line {number}: the columns are not understood: {_ASK_FOR_HEADER}.")


def _frame(path: Path, remarks: list[str], of_titles: str | None) -> str | None:
    text = "\n".join(remarks)
    stated = {_FCSV_FRAMES.get(word, word.lower()) for word in _DECLARATION.findall(text) if _is_frame(word, text)}
    if "ijk" in stated or re.search(r"^\s*index\s*$", text, re.MULTILINE):
        raise InputError(f"{path} holds voxel indices: save the points in RAS or LPS millimetres.")
    stated |= {of_titles} if of_titles else set()
    if len(stated) > 1:
        raise InputError(f"{path} says that it is both RAS and LPS: correct its header.")
    mentioned = stated or {word.lower() for word in re.findall(r"\b(?:RAS|LPS)\b", text)}
    return mentioned.pop() if len(mentioned) == 1 else None


def _is_frame(word: str, text: str) -> bool:
    return word.lower() in _FCSV_FRAMES.values() or (word in _FCSV_FRAMES and "fiducial file" in text.lower())
