"""Simulate abdominal ultrasound from a segmentation or CT. For research and teaching, not diagnosis."""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from sonosynth import __version__
from sonosynth.errors import InputError

COMMANDS = (
    *("demo", "phantom", "tissues", "simulate", "draw", "lesion", "breathe", "sweep"),
    *("register", "prepare", "pseudo-ct", "trusted", "batch"),
    *("dataset", "pairs", "train", "adapt", "evaluate"),
)
"""Each is a module of this package with `add_arguments(parser)` and `run(arguments)`."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code: 2 for bad input, which is explained in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may lie outside its encoding, as in a pipe on Windows
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(prog="sonosynth", description=__doc__)
    parser.add_argument("--version", action="version", version=f"sonosynth {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    words = _join_negative_lists(sys.argv[1:] if argv is None else argv)
    for name in words[:1] if words and words[0] in COMMANDS else COMMANDS:
        module = import_module(f"sonosynth.cli.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=str(module.__doc__).splitlines()[0], description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    try:
        arguments = parser.parse_args(words)
        arguments.run(arguments)
    except InputError as error:
        print(f"sonosynth: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    return 0


def _join_negative_lists(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--at -40,12,80` for an option."""
    joined: list[str] = []
    for word in map(str, argv):
        if joined and re.fullmatch(r"--[a-z-]+", joined[-1]) and re.match(r"-[\d.]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
