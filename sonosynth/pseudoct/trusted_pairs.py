"""Registering and preparing TRUSTED's kidneys."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.reading import read_ct
from sonosynth.images.slicewise import read_mask, read_ultrasound
from sonosynth.images.volume import Volume, transform_points
from sonosynth.images.volume_file import unreadable
from sonosynth.pseudoct.cropping import MARGIN_VOXELS
from sonosynth.pseudoct.landmark_checks import check_points, near_mask
from sonosynth.pseudoct.pair_files import RECORD_NAME, PairRecord, read_pair_record, write_pair
from sonosynth.pseudoct.preparation import PreparedPair, dice, prepare_pair
from sonosynth.pseudoct.registration import register
from sonosynth.pseudoct.resizing import PAPER_SHAPE, resize_pair
from sonosynth.pseudoct.trusted_layout import Kidney

_DEPTH_AXIS = "+j"
_SMALLEST_KIDNEY_SHARE = 0.05
_FINGERPRINT_BYTES = 2**16


@dataclass(frozen=True)
class Experiment:
    fold: int = 1
    rigid: bool = False
    shape_kji: tuple[int, ...] = PAPER_SHAPE


@dataclass(frozen=True)
class PreparedSet:
    """`faults` says, by kidney, why it could not be prepared."""

    records: list[PairRecord]
    faults: dict[str, str]


def prepare_kidneys(
    kidneys: Sequence[Kidney],
    folder: Path,
    experiment: Experiment,
    *,
    trained_on: bool = False,
    report: Callable[[str], None] = lambda _line: None,
) -> PreparedSet:
    """A pair in `folder` for each kidney, keeping those that are up to date. One fault does not stop the rest.

    Once the pairs have been `trained_on` none may change, or a resumed network could be tested on what it has seen.
    """
    records, faults = [], {}
    for number, kidney in enumerate(kidneys, 1):
        place, split = folder / kidney.name, kidney.split(experiment.fold)
        heading = f"{kidney.name} ({number} of {len(kidneys)}, {split})"
        try:
            source = _fingerprint(kidney, experiment)
            is_kept = (place / RECORD_NAME).is_file() and read_pair_record(place).details.get("source") == source
            prepared = None if is_kept else prepare_kidney(kidney, experiment)
        except InputError as error:
            faults[kidney.name] = str(error)
            report(f"{heading}: {error}")
            continue
        if prepared:
            if trained_on:
                raise InputError(
                    f"{folder.parent} holds networks that were trained with other settings, or before {kidney.name}'s "
                    "files changed: give another output folder."
                )
            write_pair(
                prepared[0], place, patient=kidney.patient, split=split, details=prepared[1] | {"source": source}
            )
        records.append(read_pair_record(place))
        details = records[-1].details
        summary = f"RMS {details['registration']['rms_mm']:.1f} mm, Dice {details['dice']:.2f}"
        report(" ".join([f"{heading}: {summary}.", *details["warnings"]]))
    wanted = {record.folder for record in records}
    if strays := sorted({path.parent for path in folder.rglob(RECORD_NAME)} - wanted):
        raise InputError(f"{strays[0]} is left from other files, and would be used: delete it, or give another folder.")
    return PreparedSet(records, faults)


def prepare_kidney(kidney: Kidney, experiment: Experiment) -> tuple[PreparedPair, dict[str, Any]]:
    """The resized pair, and what its record should say. All the landmarks are used, as in the paper."""
    files = kidney.files()
    us_points = read_landmarks(files["us_landmarks"], "ras")
    ct_points = read_landmarks(files.get("ct_landmarks") or files["ct_landmarks_from_origin"], "ras")
    us_mask, both_kidneys, ct = read_mask(files["us_mask"]), read_mask(files["ct_mask"]), read_ct(files["ct"])
    if "ct_landmarks" not in files:
        ct_points = replace(ct_points, points_ras=ct_points.points_ras + ct.ijk_to_ras[:3, 3])
    ct_mask = _nearest_kidney(both_kidneys, _centroid(ct_points))
    for points, mask, path in ((us_points, us_mask, files["us_mask"]), (ct_points, ct_mask, files["ct_mask"])):
        if not near_mask(mask, _centroid(points)[None])[0]:
            raise InputError(
                f"The points in {points.source} are not at a kidney of {path}: restore both from the archive. The "
                "files of CT_landmarks and CT_landmarks_inimg have the same names, but different origins."
            )
    fit = register(us_points, ct_points, rigid=experiment.rigid, pairing="order")
    us = read_ultrasound(files["us"])
    warnings = [*fit.warnings, *check_points(replace(us_points, frame_declared=True), us)]
    pair = prepare_pair(us, ct, fit.us_to_ct, us_mask=us_mask, ct_mask=ct_mask)
    pair = replace(pair, notes=(*warnings, *pair.notes))
    assert pair.us_mask is not None
    assert pair.ct_mask is not None
    details = {
        "registration": fit.as_json(),
        "dice": dice(pair.us_mask, pair.ct_mask),
        "warnings": pair.notes,
        "depth_axis": _DEPTH_AXIS,
        "margin_mm": MARGIN_VOXELS * float(us.spacing_mm.mean()),
    }
    lateral_mm, _, sweep_mm = pair.us.size_mm
    # The networks take the longer of the two for the lateral axis, so that is the one that needs the voxels.
    return resize_pair(pair, experiment.shape_kji[:: 1 if lateral_mm >= sweep_mm else -1]), details


def _centroid(landmarks: Landmarks) -> np.ndarray:
    return landmarks.points_ras[landmarks.placed].mean(axis=0)


def _nearest_kidney(mask: Volume, point_ras: np.ndarray) -> Volume:
    """Both kidneys share one label. Specks are passed over."""
    labels, _ = ndimage.label(mask.array)
    sizes = np.bincount(labels[mask.array])
    kidneys = np.flatnonzero(sizes >= _SMALLEST_KIDNEY_SHARE * sizes.max())
    centres_ijk = [np.argwhere(labels == label).mean(axis=0)[::-1] for label in kidneys]
    gaps_mm = np.linalg.norm(transform_points(mask.ijk_to_ras, centres_ijk) - point_ras, axis=1)
    return mask.with_array(labels == kidneys[gaps_mm.argmin()])


def _fingerprint(kidney: Kidney, experiment: Experiment) -> str:
    """Of the settings, and each file's size and ending, where gzip keeps its checksum. A copy has the same."""
    digest = hashlib.sha256(repr(experiment).encode())
    for part, path in kidney.files().items():
        try:
            with path.open("rb") as file:
                size = file.seek(0, 2)
                file.seek(max(size - _FINGERPRINT_BYTES, 0))
                digest.update(f"{part} {size}".encode() + file.read())
        except OSError as error:
            raise unreadable(path, error) from error
    return digest.hexdigest()[:16]
