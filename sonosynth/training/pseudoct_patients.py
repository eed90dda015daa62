"""The patients that pseudo-CT pairs are made from: their kidneys, and variations on their CTs."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.kidneys import separate_kidneys
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.anatomy.tissues import Tissue
from sonosynth.errors import InputError
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.tables import read_text
from sonosynth.images.volume import Volume, transform_points
from sonosynth.pseudoct.simulated_pairs import ellipsoid_points
from sonosynth.scanning.targets import ORGANS
from sonosynth.training.dataset_cases import Case, phantom_cases

BOXES_FORMAT = "sonosynth-kidney-boxes-1"

_KIDNEY_SIDES_MM = (20, 250)
_LARGEST_STRETCH = 0.13
_UNLABELLED_SHARE = 0.4
_UNENHANCED_SHARE = 0.3
_CONTRAST_KNOTS_HU = (-3000, -100, 40, 110, 4000)


@dataclass(frozen=True, eq=False)
class Patient:
    """`kidneys_ras` holds points of each kidney."""

    anatomy: Anatomy
    ct: Volume
    kidneys_ras: list[np.ndarray]


def read_kidney_boxes(path: Path) -> dict[str, list[np.ndarray]]:
    """For each case, the lowest and highest R, A, S (2x3) of its kidneys."""
    form = f'{{"format": "{BOXES_FORMAT}", "boxes": {{"case": {{"left": [[R, A, S], [R, A, S]], ...}}}}}}'
    try:
        listed = json.loads(read_text(path))
        boxes = {
            name: [np.sort(np.array(box, float).reshape(2, 3), axis=0) for box in sides.values()]
            for name, sides in listed["boxes"].items()
        }
        found = listed["format"]
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a list of kidney boxes: write it as {form}.") from error
    if found != BOXES_FORMAT:
        raise InputError(f"{path} has the format {found!r}, not {BOXES_FORMAT}: update SonoSynth.")
    least, most = _KIDNEY_SIDES_MM
    for name, sides in boxes.items():
        if not all(((high - low >= least) & (high - low <= most)).all() for low, high in sides):
            raise InputError(f"{path} gives {name} a box whose sides are not {least} to {most} mm: give millimetres.")
    return boxes


def phantoms_with_ct(count: int) -> list[Case]:
    return [replace(case, load=partial(_phantom, number)) for number, case in enumerate(phantom_cases(count), 1)]


def _phantom(number: int, seed: int) -> Anatomy:
    phantom = make_phantom(number)
    return Anatomy(phantom.labels, phantom.ct, seed=seed)


def patient_of(anatomy: Anatomy, boxes_ras: list[np.ndarray]) -> Patient | None:
    """None without a CT. Labelled kidneys are used where no boxes are given."""
    if anatomy.ct is None:
        return None
    kidneys_ras = [ellipsoid_points(box) for box in boxes_ras]
    if not kidneys_ras and (labelled := anatomy.mask(*ORGANS["kidney"])) is not None:
        kidneys_ras = [kidney.points_ras() for kidney in separate_kidneys(labelled)]
    if not kidneys_ras:
        raise InputError("No kidney is labelled: list the kidneys' boxes in a file, and give it with --kidney-boxes.")
    return Patient(anatomy, anatomy.ct, kidneys_ras)


def varied(patient: Patient, rng: np.random.Generator) -> Patient:
    """Another build and another contrast phase, scanned with or without the labels. A few CTs then go further."""
    stretch = np.diag([*np.exp(rng.uniform(-_LARGEST_STRETCH, _LARGEST_STRETCH, 3)), 1])
    ct = Volume(_other_contrast(patient, rng), stretch @ patient.ct.ijk_to_ras)
    labels = patient.anatomy.segmentation if rng.random() > _UNLABELLED_SHARE else None
    if labels is not None:
        labels = replace(labels, layers=tuple(Volume(each.array, stretch @ each.ijk_to_ras) for each in labels.layers))
    anatomy = Anatomy(labels, ct, seed=int(rng.integers(2**31)))
    return Patient(anatomy, ct, [transform_points(stretch, points) for points in patient.kidneys_ras])


def _other_contrast(patient: Patient, rng: np.random.Generator) -> np.ndarray:
    """Contrast agent is what lifts soft tissue above muscle. Without any, a kidney is a little darker than liver."""
    if rng.random() < _UNENHANCED_SHARE:
        liver_hu, slope = rng.uniform(40, 60), -0.2
    else:
        liver_hu, slope = rng.uniform(75, 125), rng.uniform(0.3, 1.2)
    fat_hu, muscle_hu = rng.uniform(-110, -90), rng.uniform(32, 46)
    values = (-3000, fat_hu, muscle_hu, liver_hu, liver_hu + slope * (_CONTRAST_KNOTS_HU[-1] - _CONTRAST_KNOTS_HU[-2]))
    ct = patient.ct
    hu = np.interp(ct.array, _CONTRAST_KNOTS_HU, values).astype(np.int16)
    np.maximum(hu, np.int16(muscle_hu - 8), out=hu, where=ct.array > _CONTRAST_KNOTS_HU[-2])
    if (bone := patient.anatomy.mask(Tissue.BONE)) is not None:
        kept = resample_nearest(bone.with_array(ndimage.maximum_filter(bone.array, 3)), ct).array
        hu[kept] = ct.array[kept]
    return hu
