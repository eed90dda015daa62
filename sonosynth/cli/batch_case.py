"""The process that runs the steps of one case for `sonosynth batch`, in the case's folder.

It reads the steps as JSON, and answers with a line of JSON before each step and at the end.
"""

from __future__ import annotations

import io
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from sonosynth.batch.previews import preview
from sonosynth.batch.records import PREVIEW
from sonosynth.cli.main import main
from sonosynth.images.writing import write_picture

_ROUTINE = re.compile(r"Wrote |step \d+ of \d+$")


def run_steps(steps: list[tuple[str, list[str], str]]) -> int:
    """Each step is its name, the words of its command, and its output."""
    results: dict[str, str] = {}
    warnings: dict[str, str] = {}
    for step, words, _ in steps:
        _report(step=step)  # if the run has been killed, this ends the process too
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as remarks:
            status = main(words)
        # Python and the libraries write there too, even after the command's last word.
        lines = re.findall(r"^sonosynth: (.*)", remarks.getvalue(), re.M)
        if status:
            _report(step=step, problem=lines[-1])
            return status
        for line in lines:
            warnings.setdefault(line, step)
        results |= _cells(step, printed.getvalue(), is_json="--json" in words)
    results["warnings"] = " ".join(f"{step}: {line}" for line, step in warnings.items())
    _report(step="preview")
    for _, words, output in reversed(steps):
        if (picture := preview(words[0], Path(output))) is not None:
            write_picture(picture, PREVIEW)
            break
    _report(step="end", results=results)
    return 0


def _cells(step: str, printed: str, *, is_json: bool) -> dict[str, str]:
    if is_json:
        numbers = {key: value for key, value in json.loads(printed).items() if type(value) in (int, float)}
        return {f"{step}.{key}": f"{value:.6g}" for key, value in numbers.items()}
    text = "; ".join(line for line in printed.splitlines() if not _ROUTINE.match(line))
    return {step: text} if text else {}


def _report(**fields: object) -> None:
    print("\n" + json.dumps(fields), flush=True)


if __name__ == "__main__":
    sys.exit(run_steps(json.load(sys.stdin)))
