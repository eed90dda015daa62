"""The job file: which cases, which steps, and where the results go."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sonosynth.errors import InputError
from sonosynth.images.tables import column_key, read_text

FORMAT_VERSION = 1
MOST_STEPS = 100

_TYPES = {"version": int, "cases": str, "output": str, "threads": int, "files": dict, "options": dict, "steps": list}
_EXAMPLES = {
    "version": f"version = {FORMAT_VERSION}",
    "cases": 'cases = "cases.csv"',
    "output": 'output = "results"',
    "threads": "threads = 4",
    "files": "a section [files]",
    "options": "a section [options]",
    "steps": "a section [[steps]] for each step",
}


@dataclass(frozen=True)
class Step:
    """`name` is that of the folder it writes. `options` are keyed as the user wrote them."""

    name: str
    command: tuple[str, ...]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Job:
    path: Path
    cases: Path
    output: Path
    threads: int
    files: Mapping[str, Any]
    options: Mapping[str, Any]
    steps: tuple[Step, ...]

    @property
    def folder(self) -> Path:
        """What the file's paths start from."""
        return self.path.absolute().parent

    def error(self, cause_and_remedy: str) -> InputError:
        return InputError(f"{self.path}: {cause_and_remedy}.")


def read_job(path: Path) -> Job:
    try:
        content = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not a TOML job file ({error}): use straight quotes and plain spaces, and / in paths."
        ) from None
    try:
        return _job(path, content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def path_from(folder: Path, text: str) -> Path:
    """A path as a user wrote it in a file of `folder`, on whichever system."""
    return folder / Path(text.strip().replace("\\", "/")).expanduser()


def by_key(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings under their `column_key`, so that random-views, random_views and "Random views" are one."""
    keyed: dict[str, Any] = {}
    for name, value in settings.items():
        if column_key(name) in keyed:
            raise InputError(f"{name!r} is set twice: remove one.")
        keyed[column_key(name)] = value
    return keyed


def suggestion(name: str, known: Collection[str], otherwise: str) -> str:
    close = get_close_matches(name.casefold(), known, 1)
    return f"write {close[0]!r} if that is meant" if close else otherwise


def _job(path: Path, content: dict[str, Any]) -> Job:
    fields: dict[str, Any] = {"threads": 1, "files": {}, "options": {}} | by_key(content)
    if type(fields.get("version")) is int and fields["version"] != FORMAT_VERSION:
        raise InputError(f"the version is {fields['version']!r}, but this SonoSynth reads {_EXAMPLES['version']}.")
    for name in content:
        if column_key(name) not in _TYPES:
            remedy = suggestion(name, _TYPES, "put a command's options under [options] or [[steps]]")
            raise InputError(f"a job has no setting {name!r}: {remedy}.")
    for name, kind in _TYPES.items():
        if type(fields.get(name)) is not kind or fields[name] in ("", []):
            state = f"is {fields[name]!r}" if name in fields else "is missing"
            raise InputError(f"{name} {state}: write {_EXAMPLES[name]}{' above all sections' * (kind in (int, str))}.")
    if not 1 <= fields["threads"] <= 1024:
        raise InputError(f"threads is {fields['threads']}: give a number from 1 to 1024.")
    if len(fields["steps"]) > MOST_STEPS:
        raise InputError(f"there are {len(fields['steps'])} steps: give at most {MOST_STEPS}.")
    steps = tuple(_step(number, table) for number, table in enumerate(fields["steps"], 1))
    keys = [column_key(step.name) for step in steps]
    for step, key in zip(steps, keys, strict=True):
        if keys.count(key) > 1:
            raise InputError(f'two steps are called {step.name!r}: name one with step = "NAME".')
    cases, output = (path_from(path.parent, fields[name]) for name in ("cases", "output"))
    by_key(fields["files"]), by_key(fields["options"])
    return Job(path, cases, output, fields["threads"], fields["files"], fields["options"], steps)


def _step(number: int, table: object) -> Step:
    keyed = by_key(table) if isinstance(table, dict) else {}
    if not isinstance(table, dict) or not isinstance(keyed.get("command"), str) or not keyed["command"].strip():
        raise InputError(f'step {number} has no command: add a line such as command = "simulate".')
    command = tuple(keyed["command"].lower().replace("_", "-").split())
    name = keyed.get("step", command[-1])
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise InputError(f"step {number} is called {name!r}: use up to 40 letters, digits and hyphens.")
    return Step(
        name, command, {key: value for key, value in table.items() if column_key(key) not in ("command", "step")}
    )
