"""From a job and its cases to the command lines of each case, checked before any of them runs."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

from sonosynth.batch.cases import SCENE, Ambiguous, Case, files_by_name, read_cases
from sonosynth.batch.chaining import DEFAULT_OUTPUTS, Settings, default_output, handed_on, own_settings
from sonosynth.batch.job_file import Job, Step, by_key, path_from, suggestion
from sonosynth.batch.options import Cell, CommandOptions, Value
from sonosynth.batch.records import Call, Plan
from sonosynth.errors import InputError
from sonosynth.images.tables import column_key
from sonosynth.images.volume_file import unreadable

SCENE_PROBLEM = "problem.txt"
"""What stands in a scene's exported folder in place of its files, if it could not be exported."""

MOST_CALLS = 1000
_FOR_ONE_STEP = {"name", "output", "ctoutput"}  # a table's "name" is more likely a person's than a lesion's


class Commands(Protocol):
    """The command line, which lies above this package."""

    def parser(self, command: Sequence[str]) -> argparse.ArgumentParser: ...

    def check(self, command: Sequence[str], words: Sequence[str]) -> None:
        """Refuse what the command would refuse before it reads an image."""


class Planner:
    """Making one refuses a job that is wrong as a whole. What is wrong with one case is left to that case's plan."""

    def __init__(self, job: Job, commands: Commands) -> None:
        self._job, self._commands = job, commands
        self._options = {step.name: self._options_of(step) for step in job.steps}
        shared = {key: name for each in self._options.values() for key, name in each.names.items()}
        self._shared = {key: name for key, name in shared.items() if key not in _FOR_ONE_STEP}
        self._file_keys = {key for each in self._options.values() for key in each.names if each.is_file(key)} | {SCENE}
        self._columns = {**self._shared, SCENE: SCENE}
        for step, each in self._options.items():
            self._columns |= {column_key(step) + key: f"{step}.{name}" for key, name in each.names.items()}
        self._check_names()
        self.cases = read_cases(job, self._columns.values(), self._file_keys)
        self.notes = list(self._check_columns())

    def scene_of(self, case: Case) -> Path | None:
        scene = case.settings.get(SCENE)
        if isinstance(scene, Cell):
            return path_from(scene.row.path.absolute().parent, scene.row.text(SCENE))
        return scene if isinstance(scene, Path) else None

    def plan(self, case: Case, scenes: Path | None = None) -> Plan:
        """`scenes` has a folder of files for each case that Slicer has exported."""
        try:
            exported = self._exported(case, scenes) if SCENE in case.settings else {}
            return Plan(case.name, tuple(self._calls(case, exported)), self._job.threads)
        except InputError as error:
            return Plan(case.name, (), self._job.threads, str(error))

    def _calls(self, case: Case, exported: Settings) -> Iterator[Call]:
        branches: dict[Path, Settings] = {Path(): {}}
        shared = {key: value for key, value in case.settings.items() if key in self._shared}
        for step in self._job.steps:
            options, prefix = self._options[step.name], column_key(step.name)
            own = {key: case.settings[prefix + key] for key in options.names if self._is_own(prefix, key, case)}
            if len(branches) > MOST_CALLS:
                raise InputError(f"{step.name} would run {len(branches)} times: the limit is {MOST_CALLS}.")
            following = {}
            for branch, made in branches.items():
                settings: Settings = {}
                for more in (by_key(self._job.options), exported, shared, made, by_key(step.options), own):
                    settings = options.overridden(settings, more)
                try:
                    call = self._call(step, settings, step.name / branch, case.name)
                    for name, files in handed_on(step.command[0], call.arguments).items():
                        following[branch / name] = made | files
                except InputError as error:
                    raise InputError(f"{step.name}: {error}") from None
                yield call
            branches = following

    def _is_own(self, prefix: str, key: str, case: Case) -> bool:
        """A step called "ct" must not take the column ct-mask for its own mask."""
        return prefix + key in case.settings and prefix + key not in self._shared

    def _call(self, step: Step, settings: Settings, folder: Path, case: str) -> Call:
        options = self._options[step.name]
        settings |= own_settings(step.command[0], settings, folder, case)
        name = settings.pop("output", None)
        for key, value in settings.items():
            if isinstance(value, Ambiguous):
                names = " and ".join(map(str, value.paths[:2]))
                raise InputError(f"{names} could each be the {options.names[key]}: say which under [files].")
        if name is None:
            name = default_output(step.command[0], options.arguments(settings, self._job.folder, case))
        settings["output"] = folder / _file_name(name)
        call = Call(folder, step.command, tuple(options.arguments(settings, self._job.folder, case)))
        self._commands.check(step.command, call.options(self._job.output / ".nowhere"))
        for path in call.inputs():
            _require_input(path, self._job.output)
        return call

    def _exported(self, case: Case, scenes: Path | None) -> Settings:
        if scenes is None or not (scenes / case.name).is_dir():
            raise InputError("This case is a Slicer scene: run the job in Slicer, with scripts/slicer_batch.py.")
        if (problem := scenes / case.name / SCENE_PROBLEM).exists():
            raise InputError(problem.read_text("utf-8"))
        return {"patient": case.name, **files_by_name(scenes / case.name, self._file_keys)}

    def _options_of(self, step: Step) -> CommandOptions:
        if step.command[0] not in DEFAULT_OUTPUTS:
            remedy = suggestion(step.command[0], DEFAULT_OUTPUTS, f"choose from {', '.join(DEFAULT_OUTPUTS)}")
            raise self._job.error(f"a step cannot run {step.command[0]!r}: {remedy}")
        try:
            return CommandOptions(self._commands.parser(step.command))
        except InputError as error:
            raise InputError(f"{self._job.path}: {error}") from None

    def _check_names(self) -> None:
        job = self._job
        files = {key: name for key, name in self._columns.items() if key in self._file_keys}
        sections = [("[options]", job.options, self._shared), ("[files]", job.files, files)]
        for step in job.steps:
            known = {key: name for key, name in self._options[step.name].names.items() if key != "ctoutput"}
            sections.append((f"the step {step.name}", step.options, known))
        for section, settings, known in sections:
            for name in settings:
                if column_key(name) not in known:
                    remedy = suggestion(name, list(known.values()), "see the --help of the steps' commands")
                    raise job.error(f"{section} cannot set {name!r}: {remedy}")

    def _check_columns(self) -> Iterator[str]:
        """A column that changes nothing may be a mistake, so it is never passed over in silence."""
        keys = {key for case in self.cases for key, value in case.settings.items() if isinstance(value, Cell)}
        unused = sorted(keys - set(self._columns))
        for key in unused:
            if key not in _FOR_ONE_STEP and (close := get_close_matches(key, self._columns, 1, 0.82)):
                name = self._columns[close[0]]
                raise InputError(f"{self._job.cases}: the column {key!r} is nearly {name!r}: correct or rename it.")
        for key in sorted(keys & set(self._shared)):
            if all(key in by_key(step.options) for step in self._job.steps if key in self._options[step.name].names):
                name = self._shared[key]
                raise self._job.error(f"the steps set {name}, so its column is unused: set a default under [options]")
        if unused:
            yield f"no step takes the column{'s' * (len(unused) > 1)} {', '.join(map(repr, unused))}."


def _file_name(value: Value) -> str:
    name = value.row.text(value.column) if isinstance(value, Cell) else value
    if not isinstance(name, str) or name.startswith(".") or set(name) & set("/\\:\0"):
        raise InputError(f'output is {name!r}: give the name of a file in the step\'s folder, such as "clip.gif".')
    return name


def _require_input(path: Path, output: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    if output.resolve() in path.resolve().parents or path.resolve() in output.resolve().parents:
        raise InputError(f"The input {path} and the output {output} lie in each other: choose another output.")
