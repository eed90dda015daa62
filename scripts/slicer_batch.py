"""Run a batch job from 3D Slicer, where a saved scene can be a case. The options are those of `sonosynth batch`.

Slicer --no-splash --no-main-window --python-script scripts/slicer_batch.py JOB_FILE [--workers N]

The extension's modules must be in Slicer: they are what finds the library.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import slicer


def run(words: list[str]) -> int:
    """Returns the exit status. The job runs in a child process, since its networks could crash Slicer's own."""
    from sonosynth.batch.job_file import read_job
    from sonosynth.batch.plans import Planner
    from sonosynth.batch.workers import child_environment
    from sonosynth.cli.batch import StepCommands, add_arguments
    from sonosynth.errors import InputError
    from sonosynth.scene.batch_scenes import export_scene

    parser = argparse.ArgumentParser("slicer_batch.py", description=__doc__)
    add_arguments(parser)
    try:
        job = read_job(parser.parse_args(words).job)
        planner = Planner(job, StepCommands())
    except InputError as error:
        print(f"sonosynth: {error}", file=sys.stderr)
        return 2
    for_registration = job.steps[0].command[0] in ("register", "prepare", "pseudo-ct")
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath) as scenes:
        for case in planner.cases:
            if scene := planner.scene_of(case):
                print(f"Exporting {scene}", flush=True)
                export_scene(scene, Path(scenes, case.name), for_registration=for_registration)
        command = [sys.executable, "-m", "sonosynth", "batch", f"--exported-scenes={scenes}", *words]
        with subprocess.Popen(
            command,
            env=child_environment(),
            encoding="utf-8",
            errors="replace",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as child:
            for line in child.stdout or ():
                print(line, end="", flush=True)
    return child.returncode


if __name__ == "__main__":
    # Slicer goes on running after a script that ends in any other way.
    try:
        status = run(sys.argv[1:])
    except SystemExit as stop:
        status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
        status = 1
    slicer.util.exit(status)
