"""Time lesions and breathing against their targets, on the phantom and on a 512x512x300 copy of it."""

from __future__ import annotations

import argparse
import statistics
import time
from functools import partial

import numpy as np
import SimpleITK as sitk

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.editing.breathing import Breathing
from sonosynth.editing.breathing_states import CaseMover
from sonosynth.editing.lesion_settings import Aneurysm, LesionSettings, Polyp, Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.editing.warping import Displacement
from sonosynth.evaluation.timing import enlarged, seconds, verdict
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

LESIONS: tuple[LesionSettings, ...] = (Tumor(10), Tumor(50), Stone(6), Polyp(6), Aneurysm(50))
LARGE_SHAPE = (300, 512, 512)


def time_lesions(simulator: Simulator, pose: np.ndarray, frame_s: float) -> None:
    anatomy, labels = simulator.anatomy, simulator.anatomy.segmentation
    assert labels is not None
    for settings in LESIONS:
        recipe = add_lesion(labels, settings).lesion.recipe
        assert recipe is not None
        for where, at_ras in (("at a point", recipe.at_ras), ("placed itself", None)):
            add = partial(add_lesion, labels, settings, at_ras)
            adding_s, showing = seconds(add, 3), []
            for _ in range(3):
                showing.append(seconds(partial(anatomy.update, add().segmentation)))
                showing[-1] += seconds(lambda: simulator.render(pose).image)
                anatomy.update(labels)
            frames = (adding_s + statistics.median(showing)) / frame_s
            print(
                f"  {type(settings).__name__} of {settings.diameter_mm:g} mm, {where}: {1000 * adding_s:.0f} ms to add "
                f"+ {1000 * statistics.median(showing):.0f} ms to show = {frames:.0f} frames "
                f"(at most 30: {verdict(frames <= 30)})"
            )


def itk_image(volume: Volume) -> sitk.Image:
    """RAS is taken for ITK's frame throughout, which changes no cost."""
    image = sitk.GetImageFromArray(volume.array)
    image.SetOrigin(volume.ijk_to_ras[:3, 3].tolist())
    image.SetSpacing(volume.spacing_mm.tolist())
    image.SetDirection((volume.ijk_to_ras[:3, :3] / volume.spacing_mm).ravel().tolist())
    return image


def itk_seconds(labels: Volume, ct: Volume, displacement: Displacement) -> float:
    """Only the two resamplings count: making the full-size field and converting the images are free."""
    images = itk_image(labels), itk_image(ct)
    coarse = sitk.GetImageFromArray(displacement.vectors_mm.astype(float), isVector=True)
    coarse.CopyInformation(itk_image(displacement.grid))
    transform = sitk.DisplacementFieldTransform(sitk.Resample(coarse, images[0]))
    kinds = sitk.sitkNearestNeighbor, sitk.sitkLinear
    return seconds(lambda: [sitk.Resample(image, transform, kind) for image, kind in zip(images, kinds, strict=True)])


def time_breathing(simulator: Simulator, pose: np.ndarray, model: str) -> None:
    anatomy = simulator.anatomy
    assert anatomy.segmentation is not None
    assert anatomy.ct is not None
    start = time.perf_counter()
    breathing = Breathing(anatomy, model)
    breathing.motion(0.5)
    print(f"  Preparing the {model} model: {time.perf_counter() - start:.2f} s")
    # In turns, so that a change in the machine's load falls on both.
    turns = [
        (
            seconds(lambda: simulator.render(pose, motion=breathing.motion(0.3)).image),
            seconds(lambda: simulator.render(pose).image),
        )
        for _ in range(200)
    ]
    breathing_s, still_s = np.median(turns, axis=0)
    added = breathing_s / still_s - 1
    print(f"  Live breathing adds {added:.0%} to a frame (at most 30%: {verdict(added <= 0.3)})")
    # Both sides make the same four states: the first of eight is the input, and the last three repeat earlier ones.
    displacements = [breathing.displacement(number / 8) for number in range(1, 5)]
    case = anatomy.segmentation, anatomy.ct
    ours_s = seconds(lambda: list(map(CaseMover(*case, keep_volumes=model != "paper").moved, displacements)))
    theirs_s = sum(itk_seconds(anatomy.segmentation.layers[0], anatomy.ct, each) for each in displacements)
    print(
        f"  Moving labels and CT to four states: {ours_s:.2f} s; SimpleITK on "
        f"{sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()} threads {theirs_s:.2f} s; "
        f"{theirs_s / ours_s:.1f}x (at least 2x: {verdict(theirs_s >= 2 * ours_s)})"
    )


def time_case(labels: Segmentation, ct: Volume) -> None:
    simulator = Simulator(Anatomy(labels, ct))
    pose = simulator.standard_view("liver")
    frame_s = seconds(lambda: simulator.render(pose).image, 200)
    print(f"{' x '.join(map(str, ct.array.shape[::-1]))} voxels; a frame takes {1000 * frame_s:.2f} ms")
    time_lesions(simulator, pose, frame_s)
    for model in ("diaphragm", "paper"):
        time_breathing(simulator, pose, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="leave out the large case, which needs about 4 GB")
    phantom = make_phantom()
    small = parser.parse_args().small
    time_case(phantom.labels, phantom.ct)
    if not small:
        time_case(
            Segmentation(
                tuple(enlarged(layer, LARGE_SHAPE) for layer in phantom.labels.layers), phantom.labels.segments
            ),
            enlarged(phantom.ct, LARGE_SHAPE),
        )


if __name__ == "__main__":
    main()
