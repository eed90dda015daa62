"""Time compact pseudo-CT against the paper preset on 128 x 128 x 256 voxels, and measure the memory of each.

Run on one core: `OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python scripts/benchmark_pseudo_ct.py`.
The paper preset has random weights, which cost the same as trained ones. Times are the process's CPU time.
"""

from __future__ import annotations

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from sonosynth.evaluation.timing import verdict
from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_volume
from sonosynth.pseudoct.cropping import mask_box
from sonosynth.pseudoct.inference import load_model, pseudo_ct
from sonosynth.pseudoct.model_description import KIND, PRESETS
from sonosynth.pseudoct.resizing import PAPER_SHAPE, resize
from sonosynth.pseudoct.sample import make_sample
from sonosynth.synthesis.shipped import shipped_weights
from sonosynth.synthesis.weights_header import read_description

LEAST_SPEED_UP, COMPACT_GB, PAPER_GB = 20, 2, 12


def write_inputs(folder: Path) -> None:
    from sonosynth.pseudoct.network import ResUNet3D
    from sonosynth.synthesis.weights import save_weights

    sample = make_sample()
    kidney = resize(sample.us.crop(mask_box(sample.us, sample.us_mask)), PAPER_SHAPE)
    write_volume(kidney, folder / "kidney.nrrd")
    write_volume(Volume(kidney.array, np.diag([1.6, 1.6, 1.6, 1])), folder / "stretched.nrrd")
    settings = read_description(shipped_weights(KIND), KIND)[0] | PRESETS["paper"]
    save_weights(folder / "paper", ResUNet3D(settings), KIND, settings, {})


def measure(us_path: Path, weights: Path | None, repeats: int) -> tuple[float, float]:
    """The median seconds from volume to volume, and the whole process's peak in GB."""
    us, model, times = read_volume(us_path), load_model(weights, "cpu"), []
    for _ in range(repeats):
        start = time.process_time()
        pseudo_ct(us, model)
        times.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return float(np.median(times)), peak / 1e9


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        folder = Path(name)
        pool.apply(write_inputs, [folder])
        paper_s, paper_gb = pool.apply(measure, [folder / "kidney.nrrd", folder / "paper", 1])
        print(f"paper: {paper_s:.1f} s, {paper_gb:.2f} GB (under {PAPER_GB}: {verdict(paper_gb < PAPER_GB)})")
        for title, file in (
            ("a kidney's crop", "kidney.nrrd"),
            ("410 mm long, near the largest region", "stretched.nrrd"),
        ):
            seconds, peak_gb = pool.apply(measure, [folder / file, None, 3])
            ratio = paper_s / seconds
            print(
                f"compact, {title}: {seconds:.2f} s, {ratio:.0f}x faster (at least {LEAST_SPEED_UP}x: "
                f"{verdict(ratio >= LEAST_SPEED_UP)}), {peak_gb:.2f} GB (under {COMPACT_GB}: "
                f"{verdict(peak_gb < COMPACT_GB)})"
            )


if __name__ == "__main__":
    main()
