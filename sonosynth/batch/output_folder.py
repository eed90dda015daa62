"""A job's output folder. Cases are made out of sight and moved into it whole."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sonosynth.errors import InputError

RESULTS, SHEETS = "results.csv", "contact-sheets"
OWN_NAMES = (RESULTS, SHEETS)

_WORK = ".batch"


def require_output(folder: Path) -> None:
    """Only what a job has made is ever replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder for the output.")
    if not (folder / _WORK).is_dir() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds files that no batch job wrote: give a new or empty folder for the output.")


@dataclass(frozen=True)
class Workspace:
    """One run's hidden folder, with a folder for each unfinished case."""

    output: Path
    folder: Path

    def unfinished(self, case: str) -> Path:
        return self.folder / "unfinished" / case

    def require_current(self) -> None:
        """A run that starts takes away the workspaces of earlier ones, whether those are dead or not."""
        if not (self.folder / "current").exists():
            raise InputError(f"Another run has started on {self.output}: this one stops and leaves the rest to it.")

    def publish(self, case: str) -> None:
        """Only the run itself calls this, so a worker that outlives a killed run changes nothing."""
        self.require_current()
        place, old = self.output / case, self.folder / f"old-{uuid.uuid4().hex}"
        if place.exists():
            place.rename(old)
        self.unfinished(case).rename(place)
        shutil.rmtree(old, ignore_errors=True)


@contextmanager
def workspace(output: Path) -> Iterator[Workspace]:
    require_output(output)
    work = output.absolute() / _WORK
    space = Workspace(output.absolute(), work / uuid.uuid4().hex[:8])
    try:
        for earlier in work.glob("*"):
            with suppress(OSError):
                (earlier / "current").unlink()
            shutil.rmtree(earlier, ignore_errors=True)
        space.unfinished("").mkdir(parents=True)
        (space.folder / "current").touch()
        # An earlier report would pass for this run's if this one were killed.
        for path in (output / RESULTS, *(output / SHEETS).glob("[0-9]*.png")):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{output} cannot be written ({error.strerror}): choose a writable folder, and close its {RESULTS}."
        ) from error
    try:
        yield space
    finally:
        shutil.rmtree(space.folder, ignore_errors=True)
