"""The inputs of benchmark_all.py, and its features through Python and the modules. It runs in the inputs' folder."""

from __future__ import annotations

import json
import re
import resource
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sonosynth import Anatomy, Simulator
from sonosynth.editing.lesion_settings import Aneurysm, LesionSettings, Tumor
from sonosynth.evaluation.timing import enlarged
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.landmark_files import read_landmarks, write_landmarks
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.poses import read_poses, write_poses
from sonosynth.images.reading import read_ct, read_volume
from sonosynth.images.volume import Volume, transform_points

Works = Iterator[tuple[str, Callable[[], object]]]
"""Each feature's name and work. What runs between two of them is preparation, and is not timed."""

LABELS, CT, US, MASK, POSES = (
    f"case/{name}" for name in ("labels.seg.nrrd", "ct.nii.gz", "us.nrrd", "us_mask.nrrd", "poses.csv")
)
POINTS = "case/us_landmarks.mrk.json", "case/ct_landmarks.mrk.json"
CLIPS = {"gif": "gif", "mp4": "mp4", "dicom": "dcm"}
LESIONS: dict[str, LesionSettings] = {"tumor": Tumor(), "aneurysm": Aneurysm()}
JOB = 'version = 1\ncases = "cases.csv"\noutput = "out/batch"\n[[steps]]\ncommand = "simulate"\nview = "liver"\n'


def write_inputs(factor: int) -> None:
    """`factor` times the voxels, frames and landmarks."""
    from sonosynth.anatomy.phantom import make_phantom
    from sonosynth.images.writing import write_segmentation, write_volume
    from sonosynth.pseudoct.sample import make_sample
    from sonosynth.scanning.probe_handling import move_probe

    def grown(volume: Volume) -> Volume:
        k, j, i = (round(size * factor ** (1 / 3)) for size in volume.array.shape)
        return enlarged(volume, (k, j, i))

    labels, sample, rng = make_phantom().labels, make_sample(), np.random.default_rng(0)
    ct, us = grown(sample.ct), grown(sample.us)
    ct.array[:] += rng.integers(-12, 13, ct.array.shape, np.int16)  # repeated voxels would compress as no CT does
    write_segmentation(replace(labels, layers=tuple(map(grown, labels.layers))), LABELS)
    for volume, path in ((ct, CT), (us, US), (grown(sample.us_mask), MASK)):
        write_volume(volume, path)
    us_points = rng.choice(sample.us_mask.points_ras(), 7 * factor, replace=False)
    ct_points = transform_points(sample.us_to_ct, us_points) + rng.normal(0, 0.6, us_points.shape)
    for points, path in zip((us_points, ct_points), POINTS, strict=True):
        write_landmarks(Landmarks(points, tuple(f"P{number}" for number in range(len(points)))), path)
    anatomy = Anatomy(labels, detail=False)
    view = Simulator(anatomy).standard_view("liver")
    write_poses([move_probe(anatomy, view, fan_deg=angle) for angle in np.linspace(-10, 10, 10 * factor)], POSES)
    Path("job.toml").write_text(JOB)
    Path("cases.csv").write_text(f"case,labels,ct\none,{LABELS},{CT}\n")
    Path("split.json").write_text(json.dumps({"train": ["case"], "val": [], "test": []}))
    voxels = (" x ".join(map(str, volume.array.shape[::-1])) for volume in (ct, us))
    print("labels and CT of {}, ultrasound of {},".format(*voxels), f"{10 * factor} frames, {7 * factor} landmarks")


def python_works() -> Works:
    from sonosynth.editing.breathing_states import breathing_states
    from sonosynth.editing.lesions import add_lesion
    from sonosynth.export.clips import Breaths, scan_clip
    from sonosynth.export.destination import export_frames
    from sonosynth.pseudoct.inference import load_model, pseudo_ct
    from sonosynth.pseudoct.preparation import prepare_pair
    from sonosynth.pseudoct.registration import register
    from sonosynth.scanning.sweep import sweep_volume

    def first_frame() -> object:
        fresh = Simulator(Anatomy.load(LABELS, CT))
        return fresh.render(fresh.standard_view("liver")).image

    def show(settings: LesionSettings) -> object:
        anatomy.update(add_lesion(labels, settings).segmentation)
        return simulator.render(view).image

    yield "first-frame", first_frame
    labels, ct, poses = read_segmentation(LABELS), read_ct(CT), read_poses(POSES)
    anatomy = Anatomy(labels, ct)
    simulator = Simulator(anatomy)
    view = simulator.standard_view("liver")
    frames = list(map(simulator.render, poses))
    yield "frames", lambda: [simulator.render(pose).image for pose in poses]
    yield "random-views", lambda: list(map(simulator.render, simulator.random_views(10)))
    yield (
        "breathing-clip",
        lambda: [each.image for each in scan_clip(simulator, [view] * len(poses), breaths=Breaths())],
    )
    for name, ending in CLIPS.items():
        yield name, partial(export_frames, frames, f"out/python.{ending}")
    frames.clear()
    for name, settings in LESIONS.items():
        yield name, partial(show, settings)
        anatomy.update(labels)
    yield "breathing-states", lambda: list(breathing_states(anatomy, count=4))
    yield "sweep", partial(sweep_volume, simulator, view)
    us, mask, points = read_volume(US), read_volume(MASK), list(map(read_landmarks, POINTS))
    yield "register", partial(register, *points)
    yield "prepare", partial(prepare_pair, us, ct, register(*points).us_to_ct, us_mask=mask)
    for name, engine in (("pix2pix", "pix2pix"), ("refiner", "raycast"), ("sdm", "sdm")):
        draw = partial(Simulator(anatomy, engine, refine=name == "refiner").render, view)
        draw()
        yield name, partial(lambda draw: draw().image, draw)
    yield "pseudo-ct", partial(pseudo_ct, us, load_model(), mask)


def module_works() -> Works:
    from host import application, user

    editor, widget = (
        application.start().load_module(name).widgetRepresentation().self() for name in ("USLesionEditor", "USPseudoCT")
    )
    from sonosynth.scene.segmentations import add_segmentation_node
    from sonosynth.scene.transforms import set_to_world
    from sonosynth.scene.volumes import add_volume_node
    from USLesionEditorLib.breathing_sequence import add_breathing_sequence
    from USPseudoCTLib import settings as roles
    from USPseudoCTLib.cropping import crop
    from USPseudoCTLib.point_lists import add_point_list
    from USSimulationLib.exporting import export_recording
    from USSimulationLib.sweeping import add_sweep

    def first_frame() -> None:
        scan.choose_case(*nodes)
        scan.update()

    def follow(**controls: object) -> None:
        for number, pose in enumerate(poses):
            if controls:
                scan.set_controls(**controls, breath_phase=number / len(poses))
            set_to_world(scan.probe.node, pose)
            scan.update()

    def draw_still() -> None:
        scan.draw_still()
        user.wait_until(lambda: scan.shows_still)

    def make_pseudo_ct() -> None:
        widget.pseudo_ct.start()
        user.wait_until(lambda: widget.pseudo_ct.steps is None)
        assert widget.pseudo_ct.scores, study.problem

    scan, study, poses = editor.logic.scan, widget.logic, read_poses(POSES)
    nodes = add_segmentation_node(read_segmentation(LABELS), "Labels"), add_volume_node(read_ct(CT), "CT")
    nodes[0].CreateDefaultDisplayNodes()
    yield "first-frame", first_frame
    first_frame()
    yield "frames", follow
    yield "breathing-clip", partial(follow, breathing=True, breath_hold=True)
    scan.set_controls(breathing=False)
    scan.start_recording()
    follow()
    scan.stop_recording()
    for name, ending in CLIPS.items():
        yield name, partial(export_recording, scan, f"out/module.{ending}")
    scan.set_controls(frozen=False)
    for name, lesion in LESIONS.items():
        yield name, partial(editor.logic.add_automatically, lesion)
        if editor.logic.can_undo:
            editor.logic.undo()
    yield (
        "breathing-states",
        partial(add_breathing_sequence, scan, count=4, depth_mm=15, model="diaphragm", with_ct=True),
    )
    yield "sweep", partial(add_sweep, scan)
    study.choose(roles.US, add_volume_node(read_volume(US), "US"))
    study.choose(roles.CT, nodes[1])
    study.choose(roles.US_MASK, add_volume_node(read_volume(MASK), "Mask", "vtkMRMLLabelMapVolumeNode"))
    for role, path in zip((roles.US_LANDMARKS, roles.CT_LANDMARKS), POINTS, strict=True):
        add_point_list(study, role, read_landmarks(path))
    study.update()
    yield "register", study.update
    yield "prepare", partial(crop, study)
    for name, engine in (("pix2pix", "pix2pix"), ("refiner", "raycast")):
        scan.set_controls(engine=engine, refine=name == "refiner")
        scan.update()
        scan.move_probe(fan_deg=1)
        yield name, scan.update
    scan.set_controls(engine="sdm", refine=False)
    yield "sdm", draw_still
    yield "pseudo-ct", make_pseudo_ct


def cpu_seconds() -> float:
    """With those of the children that have ended, such as the modules' SDM and pseudo-CT."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def peak_mb() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def main() -> None:
    route, *features = sys.argv[1:]
    if route == "inputs":
        write_inputs(int(features[0]))
        return
    results = {}
    for name, work in python_works() if route == "python" else module_works():
        if name in features:
            Path("/proc/self/clear_refs").write_text("5")  # starts the peak again from what is resident
            start_s = cpu_seconds()
            work()
            results[name] = cpu_seconds() - start_s, peak_mb()
        if name == features[-1]:
            break
    Path(f"{route}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
