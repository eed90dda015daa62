"""Running the `sonosynth` command beside Slicer, which stays responsive and never imports what the command does."""

from __future__ import annotations

import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

import sonosynth
from sonosynth.errors import InputError

_STEP = re.compile(rb"^step (\d+) of (\d+)\s*$", re.MULTILINE)
_REFUSED = 2


class ChildCommand:
    """One run, in a `folder` of its own that is deleted once `on_end` returns.

    `on_end` gets what went wrong, which is empty after success. It is not called after `cancel`.
    """

    def __init__(self, on_progress: Callable[[], None], on_end: Callable[[str], None]) -> None:
        self.steps = (0, 0)
        """Done, and in all. Both are 0 until the command has reported one."""
        self._on_progress, self._on_end = on_progress, on_end
        self._folder = tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath, ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        self._process, self._output, self._is_running = qt.QProcess(), b"", False
        self._slots = {"readyReadStandardOutput()": self._read, "finished(int,QProcess::ExitStatus)": self._finished}

    def start(self, *arguments: str) -> None:
        environment = qt.QProcessEnvironment.systemEnvironment()
        # Slicer puts module folders on its own sys.path only.
        paths = [str(Path(sonosynth.__file__).parents[1]), environment.value("PYTHONPATH")]
        environment.insert("PYTHONPATH", os.pathsep.join(filter(None, paths)))
        environment.insert("PYTHONIOENCODING", "utf-8")
        self._process.setProcessEnvironment(environment)
        self._process.setWorkingDirectory(str(self.folder))
        for signal, slot in self._slots.items():
            self._process.connect(signal, slot)
        self._is_running = True
        self._process.start(sys.executable, ["-m", "sonosynth", *arguments])
        if not self._process.waitForStarted():
            self.cancel()
            raise InputError(_("{python} could not be started: reinstall Slicer.").format(python=sys.executable))

    def cancel(self) -> None:
        """PythonSlicer is a launcher. If its Python outlives it, that ends at its next step, on a closed pipe."""
        if self._is_running:
            self._stop_listening()
            self._process.kill()
            self._process.waitForFinished()
        self._folder.cleanup()

    def _stop_listening(self) -> None:
        self._is_running = False
        for signal, slot in self._slots.items():
            self._process.disconnect(signal, slot)

    def _read(self) -> None:
        self._output += self._process.readAllStandardOutput().data()
        if steps := _STEP.findall(self._output):
            self.steps = int(steps[-1][0]), int(steps[-1][1])
            self._on_progress()

    def _finished(self) -> None:
        self._stop_listening()
        try:
            self._on_end(self._problem())
        finally:
            self._folder.cleanup()

    def _problem(self) -> str:
        code = self._process.exitCode() if self._process.exitStatus() == qt.QProcess.NormalExit else None
        if code == 0:
            return ""
        errors = self._process.readAllStandardError().data().decode(errors="replace").strip()
        if code == _REFUSED and errors:
            return str(errors.splitlines()[-1].removeprefix("sonosynth: "))
        logging.error("sonosynth ended with exit code %s: %s", code, errors)
        return str(_("The process ended before its work was done, perhaps for lack of memory: see Slicer's error log."))
