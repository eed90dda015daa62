"""The cases of a job: the rows of a table, or what a folder holds."""

from __future__ import annotations

import glob
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sonosynth.batch.job_file import Job, by_key
from sonosynth.batch.options import Cell, Value
from sonosynth.batch.output_folder import OWN_NAMES
from sonosynth.errors import InputError
from sonosynth.images.tables import column_key, read_table
from sonosynth.images.volume_file import MASKS_SUBFOLDER, unreadable

MOST_CASES = 100_000
SCENE = "scene"

_CASE_TITLES = {"case": ("case name", "case id", "id", "name", "subject", "subject id", "patient id", "patient")}
_OPTION_OF_ENDING = {".seg.nrrd": "labels", ".mrb": SCENE}
_NAMES_ENDINGS = (".json", ".ctbl", ".txt", ".csv")
_DETACHED_ENDINGS = (".raw", ".zraw", ".raw.gz", ".img")
# What Windows, macOS or Linux would not take for a folder, or would hide.
_UNFIT_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|.{101}', re.I)


@dataclass(frozen=True)
class Case:
    """`settings` are by `column_key`, and `source` says where the case was found."""

    name: str
    source: str
    settings: Mapping[str, Value]


@dataclass(frozen=True)
class Ambiguous:
    """Several files that could each be the one. That is a fault only if a step needs it."""

    paths: tuple[Path, ...]


def read_cases(job: Job, columns: Collection[str], file_keys: Collection[str]) -> list[Case]:
    """By name. A table may have `columns`, and a folder may hold files for `file_keys`."""
    if not job.cases.is_dir():
        if job.files:
            raise job.error(f"[files] searches a folder of cases, but {job.cases} is none: remove one of them")
        cases = _rows(job.cases, columns)
    else:
        cases = _matches(job) if job.files else _entries(job, file_keys)
    if not cases:
        raise job.error(f"{job.cases} holds no cases: give each a folder of its own, or describe them under [files]")
    if len(cases) > MOST_CASES:
        raise job.error(f"{job.cases} holds {len(cases)} cases: split them into jobs of at most {MOST_CASES:,}")
    by_name: dict[str, Case] = {}
    for case in cases:
        key = unicodedata.normalize("NFC", case.name).casefold()  # as on Windows and macOS
        if not case.name:
            raise InputError(f"{case.source}: the case has no name: give it one, or remove the row.")
        if _UNFIT_NAME.search(case.name) or key in OWN_NAMES:
            raise InputError(f"{case.source}: a case's folder cannot be called {case.name!r}: give it a plain name.")
        if by_name.setdefault(key, case) is not case:
            raise InputError(f"{case.source}: {case.name!r} is also the name at {by_name[key].source}: rename one.")
    return [by_name[key] for key in sorted(by_name, key=_numbers_in_order)]


def files_by_name(folder: Path, file_keys: Collection[str]) -> dict[str, Value]:
    """The files of one case that are called like an option: ct.nii.gz, us_mask.nrrd, and labels.json for the names."""
    found: dict[str, list[Path]] = {}
    others: list[Path] = []
    for path in _visible(folder):
        name = path.name.lower()
        key = column_key(name.partition(".")[0])
        key = "names" if key == "labels" and name.endswith(_NAMES_ENDINGS) else key
        if name.endswith(_DETACHED_ENDINGS):
            continue
        if key in file_keys:
            found.setdefault(key, []).append(path)
        elif name.endswith(".seg.nrrd") or name == MASKS_SUBFOLDER:
            others.append(path)
    if others and "labels" in file_keys:
        found.setdefault("labels", others)
    return {key: _one_of(paths) for key, paths in found.items()}


def _rows(path: Path, columns: Collection[str]) -> list[Case]:
    return [
        Case(
            row.text("case"),
            f"{path}, line {row.line}",
            {key: Cell(row, key) for key, text in row.cells.items() if text and key not in ("case", "")},
        )
        for row in read_table(path, ["case"], _CASE_TITLES, any_of=columns)
    ]


def _entries(job: Job, file_keys: Collection[str]) -> list[Case]:
    cases = []
    for path in _visible(job.cases):
        ending = next((ending for ending in _OPTION_OF_ENDING if path.name.lower().endswith(ending)), "")
        if path.is_dir() and path.resolve() != job.output.resolve():
            cases.append(Case(path.name, str(path), files_by_name(path, file_keys)))
        elif ending:
            cases.append(Case(path.name[: -len(ending)], str(path), {_OPTION_OF_ENDING[ending]: path}))
    return cases


def _matches(job: Job) -> list[Case]:
    """Whatever any pattern finds is a case, so that one which lacks a file is reported and not passed over."""
    patterns = {key: str(pattern).replace("\\", "/") for key, pattern in by_key(job.files).items()}
    folder, names = job.cases.absolute(), set()
    for pattern in patterns.values():
        if "{case}" not in pattern:
            raise job.error(f"{pattern!r} under [files] has no {{case}}: put a file that all share under [options]")
        expression = re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\{case\}", "(?P<case>[^/]+)", 1)
        expression = expression.replace(r"\{case\}", "(?P=case)")
        for found in _search(folder, pattern, "*"):
            match = re.fullmatch(expression, found.replace("\\", "/"))
            if match and job.output.resolve() not in (folder / found).resolve().parents:
                names.add(match["case"])

    def file_of(name: str, pattern: str) -> Value:
        found = _search(folder, pattern, glob.escape(name)) or [pattern.replace("{case}", name)]
        return _one_of([folder / path for path in found])

    return [
        Case(name, f"{job.cases}, {name}", {key: file_of(name, pattern) for key, pattern in patterns.items()})
        for name in sorted(names)
    ]


def _search(folder: Path, pattern: str, case_pattern: str) -> list[str]:
    """Only * is special in a user's pattern."""
    escaped = "*".join(map(glob.escape, pattern.split("*")))
    return sorted(glob.glob(escaped.replace("{case}", case_pattern), root_dir=folder))  # noqa: PTH207


def _one_of(paths: list[Path]) -> Value:
    return paths[0] if len(paths) == 1 else Ambiguous(tuple(paths))


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.absolute().iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise unreadable(folder, error) from error


def _numbers_in_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
