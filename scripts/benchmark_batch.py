"""Measure `sonosynth batch`: two workers against one, or its memory over 10,000 frames. Needs psutil."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.evaluation.timing import verdict
from sonosynth.images.poses import write_poses
from sonosynth.images.writing import write_segmentation

CASES = 8
LESION_AND_VIEWS = """
[[steps]]
command = "lesion tumor"
[[steps]]
command = "simulate"
random-views = 20
through = "tumor"
"""


def start(folder: Path, name: str, cases: int, steps: str, workers: int = 1) -> subprocess.Popen[bytes]:
    rows = "".join(f"case-{seed},labels.seg.nrrd,{seed}\n" for seed in range(cases))
    (folder / "cases.csv").write_text(f"case,labels,seed\n{rows}")
    (folder / "job.toml").write_text(f'version = 1\ncases = "cases.csv"\noutput = "{name}"\n{steps}')
    command = [sys.executable, "-m", "sonosynth", "batch", str(folder / "job.toml"), f"--workers={workers}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def measure_workers(folder: Path) -> None:
    times_s, files = [], []
    for workers in (1, 2):
        start_s, output = time.perf_counter(), folder / f"workers-{workers}"
        if start(folder, output.name, CASES, LESION_AND_VIEWS, workers).wait():
            sys.exit("The job failed.")
        times_s.append(time.perf_counter() - start_s)
        files.append({path.relative_to(output): path.read_bytes() for path in output.rglob("*.*") if path.is_file()})
        print(f"{workers} worker(s)  {times_s[-1]:.1f} s for {CASES} cases")
    ratio = times_s[0] / times_s[1]
    print(f"throughput   {ratio:.2f}x (at least 1.7: {verdict(ratio >= 1.7)})")
    print(f"same bytes   {files[0] == files[1]}")


def measure_memory(folder: Path, frames: int, options: str) -> None:
    """The resident memory of all the job's processes, from the first file that is written to the end."""
    simulator = Simulator(Anatomy.load(folder / "labels.seg.nrrd", detail=False))
    write_poses([simulator.standard_view(name) for name in ("liver", "gallbladder")], folder / "path.csv")
    steps = f'[[steps]]\ncommand = "simulate"\npose = "path.csv"\nframes = {frames}\n{options}'
    run, samples_mb, start_s = start(folder, "long", 1, steps), [], time.perf_counter()
    while not any(folder.glob("long/.batch/*/unfinished/*/simulate/*")) and run.poll() is None:
        time.sleep(0.05)
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):
            main_process = psutil.Process(run.pid)
            if children := main_process.children(recursive=True):
                samples_mb.append(sum(each.memory_info().rss for each in (main_process, *children)) / 1e6)
        time.sleep(0.1)
    if run.returncode:
        sys.exit("The job failed.")
    tenths_mb = [float(np.median(part)) for part in np.array_split(samples_mb, 10)]
    growth = max(tenths_mb) / tenths_mb[0] - 1
    print(f"{frames} frames in {time.perf_counter() - start_s:.0f} s")
    print(f"MB in each tenth of the writing: {' '.join(f'{value:.0f}' for value in tenths_mb)}")
    print(f"growth {growth:.1%} (at most 5%: {verdict(growth <= 0.05)}); highest sample {max(samples_mb):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("workers", "memory"))
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--output", metavar="NAME", help="such as clip.mp4; by default a folder of polar frames")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_segmentation(make_phantom(spacing_mm=2.0).labels, Path(name, "labels.seg.nrrd"))
        if arguments.what == "workers":
            measure_workers(Path(name))
        else:
            options = f'output = "{arguments.output}"' if arguments.output else "polar = true"
            measure_memory(Path(name), arguments.frames, options)


if __name__ == "__main__":
    main()
