"""Time the first frame of a 512x512x800 CT with labels against SimpleITK's reading of the two files. Linux or macOS."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from sonosynth.anatomy.phantom import make_phantom
from sonosynth.evaluation.timing import enlarged, seconds, verdict
from sonosynth.images.writing import write_volume

SHAPE = (800, 512, 512)
ROUNDS = 3
NOISE_HU = 12  # without it the repeated voxels would compress, and read, unlike any real CT

# Each runs in a fresh process, and prints its seconds and its peak memory.
TIMED = """
import resource, sys, time
{imports}
labels, ct, names = sys.argv[1:]
start = time.perf_counter()
{work}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak)
"""
READ = TIMED.format(imports="import SimpleITK as sitk", work="images = sitk.ReadImage(labels), sitk.ReadImage(ct)")
FIRST_FRAME = TIMED.format(
    imports="from sonosynth import Anatomy, Simulator",
    work="scan = Simulator(Anatomy.load(labels, ct, names)); scan.render(scan.standard_view('liver')).image",
)


def write_case(folder: Path, ending: str) -> None:
    phantom, rng = make_phantom(spacing_mm=1.5), np.random.default_rng(0)
    ct = enlarged(phantom.ct, SHAPE)
    for plane in ct.array:
        plane += (NOISE_HU * rng.standard_normal(plane.shape, np.float32)).astype(plane.dtype)
    write_volume(ct, folder / f"ct{ending}")
    write_volume(enlarged(phantom.labels.layers[0], SHAPE), folder / f"labels{ending}")
    (folder / "labels.json").write_text(json.dumps({part.value: part.name for part in phantom.labels.segments}))


def run(*arguments: object) -> list[str]:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout.split()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ending", choices=(".nii.gz", ".nrrd", ".nii"), default=".nii.gz")
    parser.add_argument("--write", type=Path, help="only write the case to this folder")
    arguments = parser.parse_args()
    if arguments.write:
        write_case(arguments.write, arguments.ending)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(__file__, "--ending", arguments.ending, "--write", folder)  # a child would inherit this process's peak
        labels, ct, names = files = (
            folder / f"labels{arguments.ending}",
            folder / f"ct{arguments.ending}",
            folder / "labels.json",
        )
        rounds = np.array([[run("-c", code, *files) for code in (READ, FIRST_FRAME)] for _ in range(ROUNDS)], float)
        options = ("--labels", labels, "--ct", ct, "--names", names, "--view", "liver", "-o", folder / "liver.png")
        command_s = seconds(lambda: run("-m", "sonosynth", "simulate", *options), ROUNDS)
    read_s, first_s = (statistics.median(times) for times in rounds[..., 0].T)
    ratio, peak_gb = first_s / read_s, rounds[:, 1, 1].max() / 1e9
    print(f"SimpleITK reads the files    {read_s:.2f} s")
    print(f"first frame, from Python     {first_s:.2f} s  {ratio:.2f}x (at most 3: {verdict(ratio <= 3)})")
    print(f"the command, with start-up   {command_s:.2f} s  {command_s / read_s:.2f}x")
    print(f"peak memory                  {peak_gb:.2f} GB (at most 2.5: {verdict(peak_gb <= 2.5)})")


if __name__ == "__main__":
    main()
