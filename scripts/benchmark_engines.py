"""Time the compact networks against the paper presets, alone and in whole frames.

Run on one core: `OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python scripts/benchmark_engines.py`.
The paper presets have random weights, which cost the same as trained ones.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.evaluation.timing import seconds, verdict
from sonosynth.synthesis.engines import load_engine
from sonosynth.synthesis.paper import pix2pix, sdm
from sonosynth.synthesis.shipped import shipped_weights
from sonosynth.synthesis.weights import save_weights
from sonosynth.synthesis.weights_header import read_description

ROUNDS = 5
PAPER_STEPS, TIMED_STEPS = 750, 3
LEAST_SPEED_UP = {"pix2pix": 40, "sdm": 500}


def untrained_paper_weights(engine: str, folder: Path) -> Path:
    preset = {"pix2pix": pix2pix, "sdm": sdm}[engine]
    probe = read_description(shipped_weights(engine), engine)[0]["probe"]
    settings = preset.SETTINGS | {"probe": probe, "sampling_steps": TIMED_STEPS}
    network = preset.build(settings)
    for weight in network.parameters():
        if not weight.any():  # SDM's layers that start at zero
            torch.nn.init.normal_(weight, std=0.01)
    save_weights(folder / engine, network, engine, settings, {})
    return folder / engine


def whole_frame(simulator: Simulator, pose: np.ndarray) -> np.ndarray:
    return simulator.render(pose).image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="the targets are for the CPU")
    device = parser.parse_args().device
    anatomy = Anatomy(make_phantom().labels)
    ray_caster = Simulator(anatomy)
    poses = [ray_caster.standard_view(name) for name in ray_caster.available_views()]
    inputs = [ray_caster.sample(pose) for pose in poses]
    rows: dict[str, Sequence[Callable[[], object]]] = {
        "ray-caster, whole frame": [partial(whole_frame, ray_caster, pose) for pose in poses] * 3
    }
    with tempfile.TemporaryDirectory() as folder:
        for engine in LEAST_SPEED_UP:
            for preset, weights in (("compact", None), ("paper", untrained_paper_weights(engine, Path(folder)))):
                count = 3 * len(poses) if preset == "compact" else 1 if engine == "sdm" else 3
                draw = load_engine(engine, weights, device).draw
                images = [partial(draw, each, ray_caster.probe, ray_caster.settings, 0) for each in inputs]
                rows[f"{preset} {engine}, image"] = (3 * images)[:count]
                if (preset, engine) != ("paper", "sdm"):
                    simulator = Simulator(anatomy, engine, weights=weights, device=device)
                    frames = [partial(whole_frame, simulator, pose) for pose in poses]
                    rows[f"{preset} {engine}, whole frame"] = (3 * frames)[:count]

    # By turns, so that a change in the machine's load falls on all rows alike.
    rounds = [{name: statistics.median(map(seconds, work)) for name, work in rows.items()} for _ in range(ROUNDS)]
    times_ms = {name: 1000 * statistics.median(times[name] for times in rounds) for name in rows}
    times_ms["paper sdm, image"] *= PAPER_STEPS / TIMED_STEPS
    print(f"torch {torch.__version__} on {device}, threads: {torch.get_num_threads()}")
    for name, time_ms in times_ms.items():
        note = f"  ({TIMED_STEPS} steps, scaled to {PAPER_STEPS})" if name == "paper sdm, image" else ""
        print(f"{name:30} {time_ms:12,.1f} ms{note}")
    for engine, least in LEAST_SPEED_UP.items():
        ratio = times_ms[f"paper {engine}, image"] / times_ms[f"compact {engine}, image"]
        print(f"compact {engine} is {ratio:,.0f}x faster than paper (at least {least}x: {verdict(ratio >= least)})")


if __name__ == "__main__":
    main()
