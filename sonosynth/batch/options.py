"""A command's options, read from its own parser, and the words that give them a job's or a table's values."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sonosynth.batch.job_file import path_from
from sonosynth.errors import InputError
from sonosynth.images.tables import Row, column_key

_YES, _NO = ("true", "yes", "y", "on", "1", "x"), ("false", "no", "n", "off", "0")


@dataclass(frozen=True)
class Cell:
    row: Row
    column: str


Value = object
"""What TOML holds, a `Cell` or a `Path`. False leaves the option out."""


@dataclass(frozen=True)
class Argument:
    """`flag` is empty for a positional argument. An absolute path is an input; a relative one is made for the case."""

    flag: str
    value: str | Path | None = None

    def word(self, folder: Path) -> str:
        value = folder / self.value if isinstance(self.value, Path) else self.value
        return self.flag if value is None else f"{self.flag}={value}" if self.flag else str(value)


class CommandOptions:
    """Options are looked up by `column_key`. argparse has no public way to list them."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._actions = {
            column_key(_name(action)): action for action in parser._actions if action.default != argparse.SUPPRESS
        }
        self.names = {key: _name(action) for key, action in self._actions.items()}
        self._rivals = [
            {column_key(_name(action)) for action in group._group_actions}
            for group in parser._mutually_exclusive_groups
        ]

    def is_file(self, key: str) -> bool:
        """Whether the option names something to read."""
        return key == "names" or (self._actions[key].type is Path and not key.endswith("output"))

    def overridden(self, settings: Mapping[str, Value], others: Mapping[str, Value]) -> dict[str, Value]:
        """`settings` with those of `others` that the command has. A view, say, also takes the place of a pose."""
        others = {key: value for key, value in others.items() if key in self._actions}
        chosen = {key for key, value in others.items() if value is not False}
        displaced = {key for rivals in self._rivals if rivals & chosen for key in rivals}
        return {key: value for key, value in settings.items() if key not in displaced} | others

    def arguments(self, settings: Mapping[str, Value], folder: Path, case: str) -> list[Argument]:
        """In the parser's order. Paths that are text start from `folder`, and may hold `{case}`."""
        arguments = []
        for key, action in self._actions.items():
            value, flag = settings.get(key, False), f"--{self.names[key]}" if action.option_strings else ""
            if value is False:
                continue
            if action.nargs == 0:
                arguments += [Argument(flag)] * _is_yes(value, self.names[key])
                continue
            start = value.row.path.absolute().parent if isinstance(value, Cell) else folder
            for text in [value] if isinstance(value, Path) else _texts(value, action):
                # --names takes a file, or the name of a scheme.
                if isinstance(text, str) and self.is_file(key) and (key != "names" or Path(text).suffix):
                    arguments.append(Argument(flag, path_from(start, text.replace("{case}", case))))
                else:
                    arguments.append(Argument(flag, text))
        return arguments


def _name(action: argparse.Action) -> str:
    return max(action.option_strings, key=len, default=action.dest).lstrip("-")


def _is_yes(value: Value, name: str) -> bool:
    text = value.row.text(value.column) if isinstance(value, Cell) else str(value)
    if text.casefold() not in _YES + _NO:
        raise InputError(f"{name} is {text!r}: write true or false.")
    return text.casefold() in _YES


def _texts(value: Value, action: argparse.Action) -> list[str]:
    """One text for each time that the option is given."""
    repeats = isinstance(action, argparse._AppendAction)
    if isinstance(value, Cell):
        text = value.row.text(value.column)
        if action.type in (int, float) and not text.isdecimal():
            return [_text(value.row.number(value.column), action)]
        return [part.strip() for part in text.split(";") if part.strip()] if repeats else [text]
    if isinstance(value, dict) and repeats:
        return [f"{name}={_text(each, action)}" for name, each in value.items()]
    texts = [_text(each, action) for each in (value if isinstance(value, list) else [value])]
    if len(texts) > 1 and not repeats and action.type in (None, int, float, Path, str.lower):
        raise InputError(f"{_name(action)} takes one value: write a step, or a row of the table, for each.")
    return texts if repeats else [",".join(texts)]


def _text(value: object, action: argparse.Action) -> str:
    if type(value) not in (str, int, float) or "\0" in str(value):
        raise InputError(f"{_name(action)} is {value!r}: give a number, or text in quotes.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
