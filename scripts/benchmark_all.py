"""Time every feature through Python, the command and the Slicer modules, on a small and a ten times larger input.

Linux only. Each cell is one run: its CPU seconds on one thread, and the process's peak resident memory.
A command's time includes starting Python, reading and writing. The other two routes start from a loaded patient.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
SIZES = {"small": 1, "large": 10}
ROUTES = ("python", "command", "module")

CASE = "--labels case/labels.seg.nrrd --ct case/ct.nii.gz"
SCAN = f"simulate {CASE} --view liver"
POINTS = "--us-landmarks case/us_landmarks.mrk.json --ct-landmarks case/ct_landmarks.mrk.json"
# The networks come last, so that torch is in no earlier row's memory.
COMMANDS = {
    "first-frame": f"{SCAN} -o out/liver.png",
    "frames": f"simulate {CASE} --pose case/poses.csv -o out/frames",
    "random-views": f"simulate {CASE} --random-views 10 --polar -o out/views",
    "breathing-clip": f"{SCAN} --breathing --frames {{frames}} -o out/breath.seq.nrrd",
    "gif": f"simulate {CASE} --pose case/poses.csv -o out/clip.gif",
    "mp4": f"simulate {CASE} --pose case/poses.csv -o out/clip.mp4",
    "dicom": f"simulate {CASE} --pose case/poses.csv -o out/clip.dcm",
    "tumor": f"lesion tumor {CASE} -o out/tumor.seg.nrrd",
    "aneurysm": f"lesion aneurysm {CASE} -o out/aneurysm.seg.nrrd",
    "breathing-states": f"breathe {CASE} --states 4 -o out/states",
    "sweep": f"sweep {CASE} --view liver -o out/sweep.nrrd",
    "register": f"register {POINTS} -o out/us_to_ct.tfm",
    "prepare": f"prepare {POINTS} --us case/us.nrrd --ct case/ct.nii.gz --us-mask case/us_mask.nrrd -o out/pair",
    "batch": "batch job.toml",
    "dataset": "dataset --cases . --split split.json --frames {frames} -o out/data",
    "pix2pix": f"{SCAN} --engine pix2pix -o out/pix2pix.png",
    "refiner": f"{SCAN} --refine -o out/refined.png",
    "sdm": f"{SCAN} --engine sdm -o out/sdm.png",
    "pseudo-ct": "pseudo-ct case/us.nrrd --mask case/us_mask.nrrd -o out/pseudo-ct.nrrd",
}


def run(python: str, folder: Path, *words: object) -> tuple[str, float, float]:
    """A child's output, CPU seconds and peak megabytes. This process stays small, since a child inherits its peak."""
    paths = os.pathsep.join(map(str, (SCRIPTS.parent / "Testing", SCRIPTS.parent)))
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
    with tempfile.TemporaryFile("w+") as log:
        environment = os.environ | threads | {"PYTHONPATH": paths}
        child = subprocess.Popen([python, *map(str, words)], cwd=folder, env=environment, stdout=log, stderr=log)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        log.seek(0)
        if child.returncode:
            sys.exit(f"{' '.join(map(str, words))} failed:\n{log.read()}")
        return log.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(route: str, features: list[str], folder: Path, python: str) -> dict[str, list[float]]:
    """Seconds and megabytes of the features that the route has."""
    if route == "command":
        frames = len((folder / "case/poses.csv").read_text().splitlines()) - 1
        lines = {name: COMMANDS[name].format(frames=frames).split() for name in features}
        return {name: list(run(python, folder, "-m", "sonosynth", *words)[1:]) for name, words in lines.items()}
    run(python, folder, SCRIPTS / "benchmark_routes.py", route, *features)
    return json.loads((folder / f"{route}.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=COMMANDS, default=list(COMMANDS), metavar="NAME")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--slicer-python", help="a Python with the extra test-slicer; without it, no module is timed")
    arguments = parser.parse_args()
    features = [name for name in COMMANDS if name in arguments.features]
    routes = [route for route in arguments.routes if route != "module" or arguments.slicer_python]
    columns, start = {}, time.perf_counter()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as name:
            print(
                f"{size}: {run(sys.executable, Path(name), SCRIPTS / 'benchmark_routes.py', 'inputs', SIZES[size])[0]}"
            )
            for route in routes:
                python = str(Path(arguments.slicer_python).absolute()) if route == "module" else sys.executable
                columns[route, size] = measure(route, features, Path(name), python)
    order = [(route, size) for route in routes for size in arguments.sizes]
    print(f"| Feature | {' | '.join(f'{route.title()}, {size}' for route, size in order)} |")
    print("|---" * (len(order) + 1) + "|")
    for feature in features:
        cells = (columns[key].get(feature) for key in order)
        print(
            f"| `{feature}` |",
            *(f"{cell[0]:.{2 + (cell[0] < 0.1)}f} s, {cell[1]:.0f} MB |" if cell else "|" for cell in cells),
        )
    print(f"\nThe whole took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
