"""Ray-casting patients into a data set."""

from __future__ import annotations

import json
import multiprocessing
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sonosynth import __version__
from sonosynth.errors import InputError, require_seed, require_within
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path
from sonosynth.probe.geometry import Probe
from sonosynth.synthesis.conditioning import DEPTHS_MM
from sonosynth.training.dataset import ARRAYS, FORMAT, INDEX_NAME, NOISE_STEPS, VERSION
from sonosynth.training.dataset_cases import Case
from sonosynth.training.dataset_scenes import shots

MOST_FRAMES_PER_PATIENT = 100_000

_FIXED_PROBE_SETTINGS = ("kind", "radius_mm", "fan_deg", "frequency_mhz", "rays", "samples")
_UNLABELLED_SHARE = 1 / 3  # a CT alone shows few organs, and takes no lesions


def build_dataset(
    cases: Sequence[Case],
    folder: Path,
    *,
    frames_per_patient: int,
    seed: int = 0,
    workers: int = 1,
    report: Callable[[str], None] = lambda _: None,
) -> None:
    """The index is written last, so a folder that has one is whole."""
    require_seed(seed)
    require_within("number of frames per patient", frames_per_patient, 1, MOST_FRAMES_PER_PATIENT)
    require_within("number of workers", workers, 1, 256)
    names = [case.name for case in cases]
    if not names or len(set(names)) < len(names):
        raise InputError("A data set needs patients with different names: give a folder of cases, or phantoms.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder: choose a new one for the data set.")
    patients = []
    write = partial(_write_patient, dataset=folder, count=frames_per_patient, seed=seed)
    with ExitStack() as stack:
        spread = stack.enter_context(multiprocessing.get_context("spawn").Pool(workers)).imap if workers > 1 else map
        for patient in spread(write, cases):
            patients.append(patient)
            report(
                f"{len(patients)}/{len(cases)} {patient['name']} ({patient['split']}): {len(patient['frames'])} frames"
            )
    index: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "note": SYNTHETIC_NOTE,
        "sonosynth": __version__,
        "seed": seed,
    }
    index["probe"] = {name: getattr(Probe(), name) for name in _FIXED_PROBE_SETTINGS} | {"depth_mm": DEPTHS_MM}
    with atomic_path(folder / INDEX_NAME) as path:
        path.write_text(json.dumps(index | {"patients": patients}), encoding="utf-8")


def _write_patient(case: Case, dataset: Path, count: int, seed: int) -> dict[str, Any]:
    # Seeded by name, so that a patient's frames do not depend on which other patients there are.
    rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
    anatomy = case.load(int(rng.integers(2**31)))
    if anatomy.segmentation is None:
        count = int(np.ceil(count * _UNLABELLED_SHARE))
    frames = []
    with ExitStack() as stack:
        files = {}
        for name, (shape, dtype) in ARRAYS.items():
            files[name] = stack.enter_context(
                stack.enter_context(atomic_path(dataset / case.name / f"{name}.npy")).open("wb")
            )
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (count, *shape)}
            np.lib.format.write_array_header_1_0(files[name], header)
        try:
            for shot in shots(anatomy, count, rng):
                simulator, pose = shot.simulator, shot.probe_to_ras
                image, inputs = (
                    simulator.render(pose, motion=shot.motion).polar,
                    simulator.sample(pose, motion=shot.motion),
                )
                noise = np.rint(inputs.noise.clip(-255, 255) * NOISE_STEPS)
                for name, array in {"tissues": inputs.tissues, "image": image, "noise": noise}.items():
                    files[name].write(array.astype(ARRAYS[name][1]).tobytes())
                frames.append(
                    {
                        "depth_mm": simulator.probe.depth_mm,
                        "focus_mm": simulator.probe.focus_mm,
                        "seed": simulator.seed,
                        "pose": pose.tolist(),
                        "breath_mm": shot.breath_mm,
                        "aim": shot.aim,
                        "lesions": shot.lesions,
                    }
                )
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from None
    given = {"has_ct": anatomy.ct is not None, "has_labels": anatomy.segmentation is not None}
    return {"name": case.name, "split": case.split, **given, "frames": frames}
