"""Time a whole frame, from the 3D case to the 640x480 fan, against LOTUS's renderer on a ready 2D slice.

Run on one core: `OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python scripts/benchmark_frame.py --lotus CHECKOUT`.
"""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sonosynth import Anatomy, Simulator, Tissue
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.evaluation.timing import enlarged, seconds, verdict
from sonosynth.images.segmentation import Segmentation
from sonosynth.probe.geometry import PROBES
from sonosynth.scanning.probe_handling import move_probe

ROUNDS = 9
LOTUS_LABELS = {Tissue.LUNG: 2, Tissue.VEIN: 4, Tissue.KIDNEY: 6, Tissue.MUSCLE: 8, Tissue.LIVER: 11, Tissue.BONE: 13}
LOTUS_FAT = 3


def lotus_frames(checkout: Path, tissues: np.ndarray) -> list[Callable[[], object]]:
    """Needs torch, torchvision and matplotlib. LOTUS names its device in the source, so that word is changed."""
    import torch

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    module: dict[str, Any] = {}
    exec((checkout / "models" / "us_rendering_model.py").read_text("utf-8").replace("'cuda'", "'cpu'"), module)
    renderer = module["UltrasoundRendering"](SimpleNamespace(debug=False), default_param=True)
    labels = torch.from_numpy(np.array([LOTUS_LABELS.get(tissue, LOTUS_FAT) for tissue in Tissue])[tissues])
    return [partial(renderer, labels)] * 20


def our_frames(simulator: Simulator) -> list[Callable[[], object]]:
    """A short sweep from each standard view, so that no frame repeats the one before."""
    views = [simulator.standard_view(name) for name in simulator.available_views()]
    poses = [move_probe(simulator.anatomy, view, fan_deg=angle) for view in views for angle in range(-4, 5, 2)]
    return [partial(lambda pose: simulator.render(pose).image, pose) for pose in poses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lotus", type=Path, help="a checkout of github.com/danivelikova/lotus")
    parser.add_argument("--case", type=Path, help="also time a folder with labels.nii.gz, labels.json and ct.nii.gz")
    arguments = parser.parse_args()

    phantom = make_phantom()
    both, shape = Anatomy(phantom.labels, phantom.ct), (800, 512, 512)
    large = Segmentation(tuple(enlarged(layer, shape) for layer in phantom.labels.layers), phantom.labels.segments)
    simulators = {
        "phantom, labels and CT": Simulator(both),
        "phantom, labels": Simulator(Anatomy(phantom.labels)),
        "phantom at 512x512x800": Simulator(Anatomy(large, enlarged(phantom.ct, shape))),
        "phased probe": Simulator(both, probe=PROBES["phased"]),
        "linear probe": Simulator(both, probe=PROBES["linear"]),
    }
    if case := arguments.case:
        simulators[case.name] = Simulator(
            Anatomy.load(case / "labels.nii.gz", case / "ct.nii.gz", case / "labels.json")
        )
    rows = {name: our_frames(simulator) for name, simulator in simulators.items()}
    if arguments.lotus:
        rows["LOTUS"] = lotus_frames(
            arguments.lotus, Simulator(both).render(Simulator(both).standard_view("liver")).tissues
        )

    # By turns, so that a change in the machine's load falls on all rows alike.
    rounds = [{name: statistics.median(map(seconds, frames)) for name, frames in rows.items()} for _ in range(ROUNDS)]
    times_ms = {name: 1000 * statistics.median(times[name] for times in rounds) for name in rows}
    for name, time_ms in times_ms.items():
        line = f"{name:26} {time_ms:6.2f} ms"
        if arguments.lotus and name != "LOTUS":
            ratio = time_ms / times_ms["LOTUS"]
            line += f"  {ratio:.2f} of LOTUS (at most 0.5: {verdict(ratio <= 0.5)})"
        print(line)
    if not arguments.lotus:
        print("LOTUS                      skipped: give --lotus CHECKOUT")


if __name__ == "__main__":
    main()
