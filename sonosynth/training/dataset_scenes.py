"""What a data set shows of one patient: lesions of every kind, breaths, depths, and good and bad views."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.breathing import MAX_DEPTH_MM, Breathing
from sonosynth.editing.lesion_settings import (
    ANEURYSM_SHAPES,
    CYST_ORGANS,
    TUMOR_APPEARANCES,
    Aneurysm,
    Cyst,
    LesionSettings,
    Polyp,
    Stone,
    Tumor,
)
from sonosynth.editing.lesions import add_lesion
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segmentation
from sonosynth.probe.geometry import Probe
from sonosynth.scanning.probe_handling import move_probe
from sonosynth.scanning.simulator import Motion, Simulator
from sonosynth.scanning.targets import holds
from sonosynth.synthesis.conditioning import DEPTHS_MM, USUAL_DEPTH_MM

_FRAMES_PER_SCENE = 32
_ORGAN_AIMS = ("liver", "liver", "liver", "kidney", "kidney", "spleen", "gallbladder", "pancreas", "aorta")
_LESION_AIMS = ("tumor", "tumor", "tumor", "cyst", "stone", "stone", "stone", "polyp", "polyp", "aneurysm", "aneurysm")
_HEALTHY_SHARE = 0.2
_ANEURYSM_SHARE = 0.15
_USUAL_DEPTH_SHARE = 0.55
_BREATHING_SHARE = 0.3
_SLID_SHARE = 0.35  # the search for a view avoids ribs and gas, so many views are moved off it
_LIFTED_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Shot:
    """How to take one frame. The simulator's patient holds the scene's lesions only until the next shot is drawn."""

    simulator: Simulator
    probe_to_ras: np.ndarray
    motion: Motion | None
    breath_mm: float
    aim: str
    lesions: list[str]


def shots(anatomy: Anatomy, count: int, rng: np.random.Generator) -> Iterator[Shot]:
    """`count` shots, in scenes that share their lesions and their speckle. The patient is left as found."""
    healthy = anatomy.segmentation
    try:
        breathing = Breathing(anatomy)
    except InputError:
        breathing = None
    for first in range(0, count, _FRAMES_PER_SCENE):
        lesions: list[str] = []
        if healthy is not None:
            diseased, lesions = (healthy, []) if rng.random() < _HEALTHY_SHARE else _with_lesions(healthy, rng)
            anatomy.update(diseased)
        yield from islice(_scene(anatomy, breathing, lesions, rng), min(_FRAMES_PER_SCENE, count - first))
    if healthy is not None:
        anatomy.update(healthy)


def _with_lesions(segmentation: Segmentation, rng: np.random.Generator) -> tuple[Segmentation, list[str]]:
    added = []
    for settings in _lesion_settings(rng):
        with suppress(InputError):  # the organ is missing, or has no room
            segmentation = add_lesion(segmentation, settings, seed=int(rng.integers(2**31))).segmentation
            added.append(repr(settings))
    return segmentation, added


def _lesion_settings(rng: np.random.Generator) -> Iterator[LesionSettings]:
    def diameter_mm(smallest: float, largest: float) -> float:
        return round(float(np.exp(rng.uniform(np.log(smallest), np.log(largest)))), 1)

    def share() -> float:
        return round(rng.random(), 2)

    if rng.random() < _ANEURYSM_SHARE:
        yield Aneurysm(diameter_mm(32, 70), str(rng.choice(ANEURYSM_SHAPES)), thrombus=share())
    for largest_mm, appearance in zip((70, 35, 18, 12), rng.permutation(list(TUMOR_APPEARANCES)), strict=True):
        yield Tumor(diameter_mm(0.4 * largest_mm, largest_mm), str(appearance), share())
    yield Cyst(diameter_mm(6, 40), str(rng.choice(CYST_ORGANS)))
    yield Polyp(diameter_mm(4, 14), round(max(rng.uniform(-4, 5), 0.0), 1))
    for organ in ("gallbladder", "left-kidney", "right-kidney"):
        yield Stone(diameter_mm(4, 15), organ)


def _scene(
    anatomy: Anatomy, breathing: Breathing | None, lesions: list[str], rng: np.random.Generator
) -> Iterator[Shot]:
    seed = int(rng.integers(2**31))
    depths_mm = np.rint(rng.uniform(*DEPTHS_MM, 3))
    other_probes = [
        replace(Probe(), depth_mm=mm, focus_mm=round(mm * rng.uniform(0.3, 0.8))) for mm in depths_mm.tolist()
    ]
    for aim, pose in _aimed_poses(Simulator(anatomy, seed=seed), rng):
        probe = Probe(depth_mm=USUAL_DEPTH_MM) if rng.random() < _USUAL_DEPTH_SHARE else other_probes[rng.integers(3)]
        # A small lesion stays in the picture only while the probe and the patient keep to its plane.
        free = aim in _ORGAN_AIMS
        if rng.random() < (2 * _SLID_SHARE if free else _SLID_SHARE):
            slide_x_mm, slide_z_mm, rock_deg, fan_deg = rng.normal(0, [12, 10 * free, 7, 8 * free])
            pose = move_probe(
                anatomy, pose, slide_x_mm=slide_x_mm, slide_z_mm=slide_z_mm, rock_deg=rock_deg, fan_deg=fan_deg
            )
        if rng.random() < _LIFTED_SHARE:
            pose[:3, 3] -= rng.uniform(4, 14) * pose[:3, 1]
        motion, breath_mm = None, 0.0
        if breathing is not None and rng.random() < _BREATHING_SHARE:
            breath_mm = round(rng.uniform(0, MAX_DEPTH_MM if free else 5), 1)
            motion = breathing.motion(0.5, breath_mm)
        yield Shot(Simulator(anatomy, seed=seed, probe=probe), pose, motion, breath_mm, aim, lesions)


def _aimed_poses(simulator: Simulator, rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
    aims = [aim for aim in (*_ORGAN_AIMS, *_LESION_AIMS) if holds(simulator.anatomy, aim)]
    while aims:
        poses = []
        for aim, count in zip(*np.unique(rng.choice(aims, _FRAMES_PER_SCENE), return_counts=True), strict=True):
            try:
                poses += [(str(aim), pose) for pose in simulator.random_views(int(count), str(aim))]
            except InputError:  # it cannot be seen from any skin
                aims = [other for other in aims if other != aim]
        if len(poses) == _FRAMES_PER_SCENE:
            return [poses[number] for number in rng.permutation(len(poses))]
    raise InputError("No organ of this case can be seen from the skin: leave the case out, or label its liver.")
