"""Prepared pairs on disk. A pair is a folder, and a set of pairs is any folder above them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path
from sonosynth.images.reading import read_volume
from sonosynth.images.tables import read_text
from sonosynth.images.writing import write_volume
from sonosynth.pseudoct.cropping import binary
from sonosynth.pseudoct.preparation import PARTS, PreparedPair

PAIR_FORMAT = "sonosynth-pair-1"
RECORD_NAME = "pair.json"
SPLITS = ("train", "val", "test")
_PATIENTS_PER_VAL_PATIENT = 5


@dataclass(frozen=True)
class PairRecord:
    """What `pair.json` says. `name` is the folder's path within the set."""

    folder: Path
    name: str
    patient: str
    split: str
    simulated: bool
    details: Mapping[str, Any]


def pair_paths(folder: Path) -> list[Path]:
    """Every file that writing a pair may replace."""
    return [folder / RECORD_NAME, *(folder / f"{part}.nrrd" for part in PARTS)]


def write_pair(
    pair: PreparedPair,
    folder: str | Path,
    *,
    patient: str = "",
    split: str = "",
    simulated: bool = False,
    details: Mapping[str, Any] | None = None,
) -> None:
    """The record goes first and returns last, so a folder that was left half written is not a pair."""
    folder = Path(folder)
    record = {
        "format": PAIR_FORMAT,
        "note": SYNTHETIC_NOTE,
        "patient": patient,
        "split": _checked_split(split, folder),
        "simulated": simulated,
        "parts": list(pair.volumes),
        "us_to_ct": pair.us_to_ct.tolist(),
        "warnings": list(pair.notes),
        "details": dict(details or {}),
    }
    with atomic_path(folder / RECORD_NAME) as partial:
        partial.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        (folder / RECORD_NAME).unlink(missing_ok=True)
        for part, volume in pair.volumes.items():
            write_volume(volume, folder / f"{part}.nrrd")


def read_pair(folder: str | Path) -> PreparedPair:
    folder = Path(folder)
    record = _read_record(folder)
    us = read_volume(folder / "us.nrrd")

    def part(name: str) -> Any:
        volume = read_volume(folder / f"{name}.nrrd")
        if volume.array.shape != us.array.shape or not np.allclose(volume.ijk_to_ras, us.ijk_to_ras, atol=1e-3):
            raise InputError(f"{folder / name}.nrrd is not on the grid of us.nrrd: prepare the pair again.")
        return us.with_array(volume.array)

    us_mask, ct_mask = (binary(part(name)) if name in record["parts"] else None for name in ("us_mask", "ct_mask"))
    us_to_ct = np.array(record["us_to_ct"], float)
    return PreparedPair(us, part("ct"), binary(part("fov")), us_mask, ct_mask, us_to_ct, tuple(record["warnings"]))


def read_pair_record(folder: Path, name: str = "") -> PairRecord:
    record, name = _read_record(folder), name or folder.resolve().name
    split = _checked_split(str(record["split"]), folder / RECORD_NAME)
    patient = str(record["patient"]).strip() or name
    return PairRecord(folder, name, patient, split, bool(record["simulated"]), record["details"])


def list_pairs(folder: str | Path, split: str | None = None) -> list[PairRecord]:
    """The pairs in or under a folder, by name.

    A pair with no split takes its patient's, or else train. If the set has no val pair, one in five of the patients
    with no split becomes val.
    """
    folder = Path(folder)
    records = [
        read_pair_record(path.parent, "/".join(path.parent.relative_to(folder).parts))
        for path in sorted(folder.rglob(RECORD_NAME))
    ]
    if not records:
        raise InputError(f"{folder} holds no prepared pair: make some with `sonosynth prepare` or `sonosynth pairs`.")
    split_of: dict[str, str] = {}
    for record in records:
        if record.split and split_of.setdefault(record.patient, record.split) != record.split:
            raise InputError(
                f"{folder} has patient {record.patient} in both {split_of[record.patient]} and {record.split}, which "
                f"would flatter the scores: give that patient one split in each {RECORD_NAME}."
            )
    free = sorted({record.patient for record in records} - set(split_of))
    if "val" not in split_of.values() and (len(free) > 1 or "train" in split_of.values()):
        split_of |= dict.fromkeys(free[::-_PATIENTS_PER_VAL_PATIENT], "val")
    records = [replace(record, split=split_of.get(record.patient, "train")) for record in records]
    return [record for record in records if split in (None, record.split)]


def _checked_split(split: str, source: Path) -> str:
    if (tidy := split.strip().lower()) not in ("", *SPLITS):
        raise InputError(f"{source} has the split {split!r}: give {', '.join(SPLITS)} or none.")
    return tidy


def _read_record(folder: Path) -> dict[str, Any]:
    path = folder / RECORD_NAME
    try:
        record = json.loads(read_text(path))
        found = record["format"]
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not the record of a prepared pair: prepare the pair again.") from error
    if found != PAIR_FORMAT:
        raise InputError(f"{path} has the format {found!r}, not {PAIR_FORMAT}: update SonoSynth.")
    if lacking := {"patient", "split", "simulated", "parts", "us_to_ct", "warnings", "details"} - set(record):
        raise InputError(f"{path} lacks {min(lacking)}: prepare the pair again.")
    return record
