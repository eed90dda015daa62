"""Run a job file's steps over a table or folder of cases. Run it again to resume, or to redo what has changed."""

from __future__ import annotations

import argparse
import shlex
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sonosynth.errors import InputError, require_within

if TYPE_CHECKING:
    from sonosynth.batch.job_file import Job
    from sonosynth.batch.records import Plan
    from sonosynth.batch.workers import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", type=Path, metavar="JOB_FILE", help="TOML that names the cases, the steps and the output"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, default=1, metavar="N", help="cases at a time; 1 by default")
    where.add_argument("--dask", metavar="ADDRESS", help="run on the workers of a Dask scheduler, as tcp://HOST:8786")
    parser.add_argument("--check", action="store_true", help="check the job and print its commands, but run none")
    parser.add_argument("--exported-scenes", type=Path, help=argparse.SUPPRESS)  # for scripts/slicer_batch.py


class _StepParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see `{self.prog} --help`.")


class StepCommands:
    """A step takes its options from the command's own parser. A command's `check`, if it has one, tries the values."""

    def __init__(self) -> None:
        self._parsers: dict[tuple[str, ...], argparse.ArgumentParser] = {}

    def parser(self, command: Sequence[str]) -> argparse.ArgumentParser:
        name, *kind = command
        module = import_module(f"sonosynth.cli.{name.replace('-', '_')}")
        parser: argparse.ArgumentParser = _StepParser(prog=f"sonosynth {name}")
        module.add_arguments(parser)
        kinds = {"": parser}
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                kinds = {word: each for word, each in action.choices.items() if each.get_default("kind")}
        if " ".join(kind) not in kinds:
            choices = ", ".join(f"{name} {word}".strip() for word in kinds)
            raise InputError(
                f"a step cannot run {' '.join(command)!r}: write {choices}, and give options their own lines."
            )
        parser = self._parsers[tuple(command)] = kinds[" ".join(kind)]
        parser.set_defaults(check=getattr(module, "check", None))
        return parser

    def check(self, command: Sequence[str], words: Sequence[str]) -> None:
        arguments = self._parsers[tuple(command)].parse_args(words)
        if arguments.check:
            arguments.check(arguments)


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.batch.job_file import read_job
    from sonosynth.batch.output_folder import RESULTS, SHEETS, require_output
    from sonosynth.batch.plans import Planner

    require_within("number of workers", arguments.workers, 1, 1024)
    job = read_job(arguments.job)
    planner = Planner(job, StepCommands())
    require_output(job.output)
    plans = [planner.plan(case, arguments.exported_scenes) for case in planner.cases]
    faulty = [plan for plan in plans if plan.problem]
    for note in planner.notes:
        print(f"sonosynth: {note}", file=sys.stderr)
    if len(faulty) == len(plans) and (not arguments.check or len({plan.problem for plan in plans}) == 1):
        raise InputError(
            f"{job.path}: no case can run. The first, {plans[0].case!r}, has this fault: {plans[0].problem}"
        )
    if arguments.check:
        _print_plans(job, plans)
        if faulty:
            raise InputError(f"{len(faulty)} of {len(plans)} cases cannot run: mend what is listed above.")
        return
    try:
        failed = sum(bool(outcome.problem) for outcome in _run(job, plans, arguments))
    except KeyboardInterrupt:
        raise InputError("The job was interrupted: run it again to go on from here.") from None
    print(f"Wrote {job.output / RESULTS} and {job.output / SHEETS}")
    if failed:
        raise InputError(f"{failed} of {len(plans)} cases failed: see {job.output / RESULTS}, mend them and run again.")


def _print_plans(job: Job, plans: list[Plan]) -> None:
    for plan in plans:
        print(f"# {plan.case}{' cannot run: ' * bool(plan.problem)}{plan.problem}")
        for call in plan.calls:
            print(shlex.join(["sonosynth", *call.command, *call.options(job.output / plan.case)]))


def _run(job: Job, plans: list[Plan], arguments: argparse.Namespace) -> list[Outcome]:
    from sonosynth.batch.output_folder import workspace
    from sonosynth.batch.report import write_report
    from sonosynth.batch.workers import run_plans, worker_pool

    outcomes: dict[str, Outcome] = {}
    start_s, made, count = time.monotonic(), 0, f"{len(plans)} case{'s' * (len(plans) > 1)}"
    with worker_pool(arguments.workers, arguments.dask) as pool, workspace(job.output) as space:
        print(f"Running {', '.join(step.name for step in job.steps)} on {count}", flush=True)
        for outcome in run_plans(plans, space, pool):
            outcomes[outcome.case] = outcome
            state = "up to date" if outcome.up_to_date else f"FAILED {outcome.problem}" if outcome.problem else "done"
            made += state == "done"
            if state == "done" and len(outcomes) < len(plans) and made >= arguments.workers:
                left_s = (time.monotonic() - start_s) / made * (len(plans) - len(outcomes))
                state += f", about {left_s / 60:.0f} min to go" if left_s > 90 else ""
            print(outcome.details, end="", file=sys.stderr)
            print(f"[{len(outcomes)}/{len(plans)}] {outcome.case}: {state}", flush=True)
        in_order = [outcomes[plan.case] for plan in plans]
        write_report(in_order, job.output)
    return in_order
