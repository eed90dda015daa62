"""Sweeping patients into a set of pseudo-CT pairs."""

from __future__ import annotations

import multiprocessing
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sonosynth.errors import InputError, require_seed, require_within
from sonosynth.images.volume import Box, Volume, transform_points
from sonosynth.pseudoct.cropping import MARGIN_VOXELS
from sonosynth.pseudoct.pair_files import write_pair
from sonosynth.pseudoct.simulated_pairs import (
    box_of_points,
    misregistration,
    random_scanner,
    random_view_of,
    simulated_pair,
)
from sonosynth.scanning.sweep import require_sweep, sweep_volume
from sonosynth.training.dataset_cases import Case
from sonosynth.training.pseudoct_patients import Patient, patient_of, varied

_SWEEPS_PER_VARIATION = 12
_SWEEP_DEG = (55.0, 75.0)
_AIMING_ERROR_MM = 7.0


@dataclass(frozen=True)
class PairSettings:
    """`sweeps` is for each training CT. A phantom or a held-out patient gets one variation's worth at most."""

    sweeps: int = 48
    spacing_mm: float = 1.5
    misregistration_mm: float = 3.0
    seed: int = 0

    def __post_init__(self) -> None:
        require_within("number of sweeps", self.sweeps, 1, 10_000)
        require_sweep(_SWEEP_DEG[0], self.spacing_mm)
        require_within("misregistration", self.misregistration_mm, 0, 10, "mm")
        require_seed(self.seed)


def build_pairs(
    cases: Sequence[Case],
    phantoms: Sequence[Case],
    boxes_ras: Mapping[str, list[np.ndarray]],
    folder: Path,
    settings: PairSettings,
    *,
    workers: int = 1,
    report: Callable[[str], None] = lambda _: None,
) -> int:
    """Write `folder/split/patient/pair`, and return the number of pairs. Cases without a CT are passed over."""
    require_within("number of workers", workers, 1, 256)
    if len({case.name for case in (*cases, *phantoms)}) < len(cases) + len(phantoms):
        raise InputError("A case has the name of a phantom: rename its folder.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder: choose a new one for the pairs.")
    firsts = range(0, settings.sweeps, _SWEEPS_PER_VARIATION)
    jobs = [(case, 0) for case in (*cases, *phantoms)]
    jobs += [(case, first) for first in firsts[1:] for case in cases if case.split == "train"]
    write, total = partial(_write_variation, boxes_ras=boxes_ras, folder=folder, settings=settings), 0
    with ExitStack() as stack:
        spread = stack.enter_context(multiprocessing.get_context("spawn").Pool(workers)).imap if workers > 1 else map
        for number, ((case, _), count) in enumerate(zip(jobs, spread(write, jobs), strict=True), 1):
            report(f"{number}/{len(jobs)} {case.name} ({case.split}): {f'{count} pairs' if count else 'has no CT'}")
            total += count
    if not total:
        raise InputError("No case has a CT, so there is nothing to pair a sweep with: give CTs, or --phantoms.")
    return total


def _write_variation(
    job: tuple[Case, int], boxes_ras: Mapping[str, list[np.ndarray]], folder: Path, settings: PairSettings
) -> int:
    case, first = job
    # Seeded by name, so that a patient's poses do not depend on which other patients there are.
    rng = np.random.default_rng([settings.seed, zlib.crc32(case.name.encode()), first])
    try:
        patient = patient_of(case.load(int(rng.integers(2**31))), boxes_ras.get(case.name, []))
        if patient is None:
            return 0
        if case.split == "train" and (first or case.name.startswith("phantom_")):
            patient = varied(patient, rng)
        numbers = range(first, min(first + _SWEEPS_PER_VARIATION, settings.sweeps))
        return sum(_write_sweep(case, patient, number, folder, settings, rng) for number in numbers)
    except InputError as error:
        raise InputError(f"{case.name}: {error}") from None


def _write_sweep(
    case: Case, patient: Patient, number: int, folder: Path, settings: PairSettings, rng: np.random.Generator
) -> int:
    """The kidney's crop. For training, every other pair of sweeps adds a block from anywhere in the fan."""
    kidney_ras = patient.kidneys_ras[number % len(patient.kidneys_ras)]
    pose = random_view_of(patient.anatomy, kidney_ras.mean(axis=0) + rng.normal(0, _AIMING_ERROR_MM, 3), rng)
    scanner, sweep_deg = random_scanner(patient.anatomy, rng), rng.uniform(*_SWEEP_DEG)
    sweep = sweep_volume(scanner, pose, sweep_deg=sweep_deg, spacing_mm=settings.spacing_mm)
    details = {
        "depth_axis": "+j",
        "margin_mm": MARGIN_VOXELS * settings.spacing_mm,
        "misregistration_mm": settings.misregistration_mm,
        "probe_to_ras": pose.tolist(),
        "probe": asdict(scanner.probe),
        "scanner": asdict(scanner.settings),
        "sweep_deg": sweep_deg,
    }

    def write(name: str, box: Box) -> None:
        centre_ras = transform_points(sweep.ijk_to_ras, [(side.start + side.stop) / 2 for side in box[::-1]])
        pair = simulated_pair(sweep, patient.ct, box, misregistration(centre_ras, settings.misregistration_mm, rng))
        place = folder / case.split / case.name / f"{number:04d}-{name}"
        write_pair(pair, place, patient=case.name, split=case.split, simulated=True, details=details)

    kidney_box = box_of_points(sweep, kidney_ras)
    write("kidney", kidney_box)
    if case.split == "train" and number % 4 < 2:
        with suppress(InputError):  # the block lies beyond the CT's end
            write("elsewhere", _anywhere(sweep, kidney_box, rng))
            return 2
    return 1


def _anywhere(sweep: Volume, like: Box, rng: np.random.Generator) -> Box:
    centre = np.unravel_index(rng.choice(np.flatnonzero(sweep.array)), sweep.array.shape)
    sizes = np.array([side.stop - side.start for side in like])
    # More often at the top, which holds few voxels but all of the body's wall.
    starts = np.clip(centre - sizes // 2, 0, sweep.array.shape - sizes) * [1, rng.random() < 0.6, 1]
    return tuple(slice(start, start + size) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True))
