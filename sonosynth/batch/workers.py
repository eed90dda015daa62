"""Running the plans, each in a process of its own: a crash or a lack of memory then costs one case and no more."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import sonosynth
from sonosynth.batch.output_folder import Workspace
from sonosynth.batch.records import RECORD, Plan, Record, output_digests, read_record
from sonosynth.errors import InputError
from sonosynth.optional import require

if TYPE_CHECKING:
    from distributed import Client

_CASE_PROGRAM = "sonosynth.cli.batch_case"
_REFUSED = 2
# Sums come out differently with other numbers of threads, so the number is the job's and never the machine's.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Outcome:
    """A case with no `problem` is done. `details` is what a process that crashed had to say."""

    case: str
    results: dict[str, str] = field(default_factory=dict)
    problem: str = ""
    details: str = ""
    up_to_date: bool = False


Pool = Callable[[Sequence[Plan], Workspace], Iterable[Outcome]]


@contextmanager
def worker_pool(workers: int, dask_address: str | None) -> Iterator[Pool]:
    """Connects first, so that a wrong address is refused before the output is touched."""
    if dask_address:
        require("distributed", purpose="Running cases on a cluster")
        from distributed import Client

        try:
            client = Client(dask_address)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {dask_address} ({error}): check it.") from error
        with client:
            yield partial(_on_cluster, client)
    elif workers > 1:
        require("joblib", purpose="Running cases side by side")
        from joblib import Parallel, delayed

        # A thread only waits for its process.
        parallel = Parallel(workers, "threading", batch_size=1, return_as="generator_unordered")
        yield lambda plans, space: parallel(delayed(run_case)(plan, space) for plan in plans)
    else:  # Slicer does not bundle joblib
        yield lambda plans, space: (run_case(plan, space) for plan in plans)


def _on_cluster(client: Client, plans: Sequence[Plan], space: Workspace) -> Iterator[Outcome]:
    """Not through joblib, whose Dask backend waits for ever on a task that the cluster loses."""
    from distributed import as_completed

    cases = dict(zip(client.map(partial(run_case, space=space), plans, pure=False), plans, strict=True))
    for future in as_completed(cases):
        if future.cancelled():
            raise InputError("The Dask scheduler was lost: start it and run the job again, to go on from here.")
        if error := future.exception():
            yield Outcome(cases[future].case, problem=f"The cluster failed ({error!r}): check its workers' logs.")
        else:
            yield future.result()


def run_plans(plans: Sequence[Plan], space: Workspace, pool: Pool) -> Iterator[Outcome]:
    """The outcomes as they come, each after its folder is in place."""
    faulty = (Outcome(plan.case, problem=plan.problem) for plan in plans if plan.problem)
    for outcome in chain(faulty, pool([plan for plan in plans if not plan.problem], space)):
        space.require_current()
        try:
            if not (outcome.problem or outcome.up_to_date):
                space.publish(outcome.case)
        except OSError as error:
            problem = f"{space.output / outcome.case} cannot be replaced ({error.strerror}): close what has it open."
            outcome = Outcome(outcome.case, problem=problem)
        if outcome.problem:
            shutil.rmtree(space.unfinished(outcome.case), ignore_errors=True)
            if (space.output / outcome.case / RECORD).exists():
                outcome = replace(outcome, problem=f"{outcome.problem} Its folder still holds an earlier run's output.")
        yield outcome


def run_case(plan: Plan, space: Workspace) -> Outcome:
    """Leave the case among the unfinished ones, unless it is up to date. This may run on another machine."""
    try:
        if not space.folder.is_dir():
            raise InputError(f"A worker cannot see {space.output}: keep the files on a disk that all workers share.")
        fingerprint, place = plan.fingerprint(), space.output / plan.case
        earlier, present = read_record(place), output_digests(place)
        if earlier and earlier.fingerprint == fingerprint and earlier.files.keys() <= present.keys():
            return Outcome(plan.case, _with_changes_noted(earlier, present), up_to_date=True)
        for name, digest in present.items():
            if not earlier or earlier.files.get(name) != digest:
                raise InputError(f"Redoing the case would lose {place / name}, which you added or changed: move it.")
        folder = space.unfinished(plan.case)
        shutil.rmtree(folder, ignore_errors=True)  # Dask starts a case again if its worker is lost
        folder.mkdir()
        outcome = _run_process(plan, folder)
        if not outcome.problem:
            Record(fingerprint, outcome.results, output_digests(folder)).write(folder)
        return outcome
    except InputError as error:
        return Outcome(plan.case, problem=str(error))
    except OSError as error:
        return Outcome(plan.case, problem=f"{error}: check that the output is writable and has free space.")


def _with_changes_noted(record: Record, present: dict[str, str]) -> dict[str, str]:
    """An output that was edited or damaged is kept, but must not pass for the job's own."""
    changed = [name for name, digest in record.files.items() if present[name] != digest]
    notes = [f"{name} has changed since it was written: delete it to have it made again." for name in changed[:1]]
    return record.results | {"warnings": " ".join([record.results["warnings"], *notes]).strip()}


def child_environment() -> dict[str, str]:
    """For a Python that is to import this very library, which in Slicer is on no path that it would search."""
    search_path = os.pathsep.join(filter(None, [str(Path(sonosynth.__file__).parents[1]), os.getenv("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": search_path, "PYTHONSAFEPATH": "1", "PYTHONIOENCODING": "utf-8"}


def _run_process(plan: Plan, folder: Path) -> Outcome:
    calls = [[call.folder.as_posix(), [*call.command, *call.options()], str(call.output)] for call in plan.calls]
    done = subprocess.run(
        [sys.executable, "-m", _CASE_PROGRAM],
        input=json.dumps(calls),
        cwd=folder,
        env=child_environment() | dict.fromkeys(_THREAD_VARIABLES, str(plan.threads)),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    reports = [json.loads(line) for line in done.stdout.split("\n") if line.startswith('{"step"')]
    step = reports[-1]["step"] if reports else "start"
    if done.returncode == 0:
        return Outcome(plan.case, reports[-1]["results"])
    if done.returncode == _REFUSED and reports and "problem" in reports[-1]:
        return Outcome(plan.case, problem=f"{step}: {reports[-1]['problem']}")
    cause = done.stderr.strip().rpartition("\n")[2] or "perhaps for lack of memory: use fewer workers"
    problem = f"{step}: the process ended with status {done.returncode} ({cause})."
    return Outcome(plan.case, problem=problem, details=done.stderr)
