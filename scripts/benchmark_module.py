"""What the Slicer modules add to a frame, and how soon an edit shows in the live scan.

Runs on the test host: `PYTHONPATH=Testing python scripts/benchmark_module.py`. Drawing the views is Slicer's work and
is not timed. The rows with views include the slice logic and the displayable managers that hear of each frame.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import slicer

from host import application, user, views
from sonosynth import Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.editing.lesion_settings import Aneurysm, LesionSettings, Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.evaluation.timing import seconds
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume
from sonosynth.scanning.probe_handling import move_probe
from sonosynth.scene.segmentations import add_segmentation_node
from sonosynth.scene.transforms import set_to_world
from sonosynth.scene.volumes import write_volume_node

LARGE_SHAPE = (300, 512, 512)
LESIONS: dict[str, LesionSettings] = {"20 mm tumour": Tumor(20), "8 mm stone": Stone(8), "50 mm aneurysm": Aneurysm(50)}


def add_large_case() -> tuple[Any, Any]:
    """The phantom on a 512x512x300 grid, as a segmentation node and a CT node."""
    phantom = make_phantom(spacing_mm=1.5)
    low_ras, high_ras = phantom.ct.bounds_ras
    spacing_mm = (high_ras - low_ras) / LARGE_SHAPE[::-1]
    spacing_mm[:2] = spacing_mm[:2].max()
    ijk_to_ras = np.diag([*spacing_mm, 1])
    ijk_to_ras[:3, 3] = (low_ras + high_ras - spacing_mm * np.subtract(LARGE_SHAPE[::-1], 1)) / 2
    grid = Volume(np.broadcast_to(np.uint8(0), LARGE_SHAPE), ijk_to_ras)
    layers = tuple(resample_nearest(layer, grid) for layer in phantom.labels.layers)
    segmentation_node = add_segmentation_node(Segmentation(layers, phantom.labels.segments), "Large labels")
    segmentation_node.CreateDefaultDisplayNodes()
    ct_node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Large CT")
    write_volume_node(ct_node, resample_nearest(phantom.ct, grid, -1000))
    return segmentation_node, ct_node


def time_frames(scan: Any, frames: int) -> tuple[float, float]:
    """Seconds for the library's plain frame and for the module's, taken in turn over one sweep."""
    simulator = Simulator(scan.case.anatomy)
    poses = [simulator.standard_view("liver")]
    for step in range(frames):
        direction = (-1) ** (step // 10)
        poses.append(move_probe(simulator.anatomy, poses[-1], slide_z_mm=direction, fan_deg=direction / 2))
    library, module = [], []
    for step, pose in enumerate(poses[1:]):
        dragged = pose.copy()
        dragged[:3, 3] -= 0.5 * pose[:3, 1]  # a dragged handle leaves the skin a little at each step
        set_to_world(scan.probe.node, dragged)
        if step % 2:  # whichever goes second finds the voxels in the processor's cache
            module.append(seconds(scan.update))
        library.append(seconds(partial(lambda pose: simulator.render(pose).image, pose)))
        if not step % 2:
            module.append(seconds(scan.update))
    return median(library), median(module)


def report_frames(scan: Any, frames: int, title: str, **controls: object) -> float:
    """Print one row of the table, and return the seconds of the library's frame."""
    scan.set_controls(**controls)
    frame_s, module_s = time_frames(scan, frames)
    added = f"{module_s / frame_s - 1:+.0%} on {1000 * frame_s:.2f} ms"
    print(f"| The module's frame: {title} | {1000 * module_s:.2f} ms | {added} |")
    return frame_s


def time_edits(editor: Any, paint: Callable[..., None], repeats: int) -> dict[str, float]:
    """Seconds from each kind of edit to the frame that shows it."""
    scan, times = editor.scan, {}

    def spot_for(settings: LesionSettings, seed: int) -> np.ndarray:
        recipe = add_lesion(scan.case.labels.read(), settings, seed=seed).lesion.recipe
        assert recipe is not None
        return np.array(recipe.at_ras)

    for name, settings in LESIONS.items():
        points = [spot_for(settings, seed) for seed in range(repeats)]
        pairs = [(seconds(partial(editor.add_at, settings, [point])), seconds(editor.undo)) for point in points]
        times[f"{name}, from the click"], times[f"{name}, undone"] = np.median(pairs, axis=0)
    strokes = []
    for seed in range(repeats):
        paint(scan.case.segmentation_node, "gallbladder", spot_for(Tumor(20), seed), 10)
        strokes.append(seconds(scan.update))
    return times | {"10 mm dab of the brush in an organ, once Slicer has painted it": median(strokes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--edits", type=int, default=5, help="repeats of each edit")
    arguments = parser.parse_args()
    holder = application.start().load_module("USLesionEditor").widgetRepresentation()
    holder.enter()
    editor = holder.self().logic
    editor.scan.choose_case(*add_large_case())

    print("| On a 512x512x300 CT with labels | Time | Against the library's plain frame |\n|---|---|---|")
    editor.scan.set_controls(slice_view="")
    report_frames(editor.scan, arguments.frames, "no views, probe free", keep_on_skin=False)
    report_frames(editor.scan, arguments.frames, "no views, probe on the skin", keep_on_skin=True)
    _views = views.SliceView("Red"), views.SliceView("Green"), views.ThreeDView()
    frame_s = report_frames(editor.scan, arguments.frames, "three views, probe on the skin", slice_view="Red")
    report_frames(editor.scan, arguments.frames, "the same, breathing", breathing=True, breath_phase=0.3)
    editor.scan.set_controls(breathing=False)
    for name, edit_s in time_edits(editor, user.paint, arguments.edits).items():
        print(f"| {name} | {1000 * edit_s:.0f} ms | {edit_s / frame_s:.0f} frames |")


if __name__ == "__main__":
    main()
