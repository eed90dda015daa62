"""Time a whole frame, from 3D labels through Pix2Pix and the refiner to the fan, with compact and paper presets.

Run on one core: `OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python scripts/benchmark_refiner.py`.
The paper presets have random weights, which cost the same as trained ones.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from benchmark_engines import ROUNDS, untrained_paper_weights, whole_frame

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.evaluation.timing import seconds, verdict
from sonosynth.synthesis.engines import trained_settings
from sonosynth.synthesis.paper import cyclegan
from sonosynth.synthesis.refiner import load_refiner
from sonosynth.synthesis.weights import save_weights

LEAST_SPEED_UP = 25


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    anatomy = Anatomy(make_phantom().labels)
    plain = Simulator(anatomy)
    poses = [plain.standard_view(name) for name in plain.available_views()]
    refine = partial(load_refiner(device="cpu").refine, plain.render(poses[0]).polar, plain.probe)
    rows: dict[str, Sequence[Callable[[], object]]] = {"compact refiner alone": [refine] * 24}
    with tempfile.TemporaryDirectory() as folder:
        paper_refiner = Path(folder) / "refiner"
        settings = cyclegan.SETTINGS | {"probe": trained_settings("refiner", None)["probe"]}
        save_weights(paper_refiner, cyclegan.build(settings), "refiner", settings, {})
        paper_pix2pix = untrained_paper_weights("pix2pix", Path(folder))
        refining = partial(Simulator, anatomy, refine=True, device="cpu")
        pipelines = {
            "ray-caster and compact refiner": (refining("raycast"), 3 * poses),
            "compact Pix2Pix and refiner": (refining("pix2pix"), 3 * poses),
            "paper Pix2Pix and refiner": (
                refining("pix2pix", weights=paper_pix2pix, refiner_weights=paper_refiner),
                poses[:3],
            ),
        }
    for name, (simulator, views) in pipelines.items():
        rows[name] = [partial(whole_frame, simulator, pose) for pose in views]

    # By turns, so that a change in the machine's load falls on all rows alike.
    rounds = [{name: statistics.median(map(seconds, work)) for name, work in rows.items()} for _ in range(ROUNDS)]
    times_ms = {name: 1000 * statistics.median(times[name] for times in rounds) for name in rows}
    print(f"torch {torch.__version__}, threads: {torch.get_num_threads()}")
    for name, time_ms in times_ms.items():
        print(f"{name:32} {time_ms:8,.1f} ms {1000 / time_ms:6.1f} a second")
    ratio = times_ms["paper Pix2Pix and refiner"] / times_ms["compact Pix2Pix and refiner"]
    print(f"compact is {ratio:.0f}x faster than paper (at least {LEAST_SPEED_UP}x: {verdict(ratio >= LEAST_SPEED_UP)})")


if __name__ == "__main__":
    main()
