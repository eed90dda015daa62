"""Prepare a TRUSTED-sized pair, against resampling everything with SimpleITK and then cropping.

Linux or macOS. The comparison needs 6 GB of memory. Times are CPU seconds, so they do not depend on the thread count.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
from isal import igzip
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sonosynth.cli.main import main as sonosynth
from sonosynth.evaluation.timing import verdict
from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.reading import read_ct, read_volume
from sonosynth.images.slicewise import read_mask, read_ultrasound
from sonosynth.images.transform_files import read_linear_transform, write_linear_transform
from sonosynth.images.volume import bounding_box, transform_points
from sonosynth.pseudoct.pair_files import read_pair
from sonosynth.pseudoct.preparation import prepare_pair
from sonosynth.pseudoct.registration import register

US_SIZE, US_SPACING_MM = (1024, 768, 868), (0.3, 0.3, 0.3)
CT_SIZE, CT_SPACING_MM = (512, 512, 586), (0.81, 0.81, 1.05)
KIDNEY_RADII_MM = np.array([55.0, 25, 30])
IN_US_MM, IN_CT_MM = np.array([154.0, 90, 130]), np.array([270.0, 170, 300])
TURN = Rotation.from_rotvec([0.3, 1.3, 0.4]).as_matrix()
IMAGES = ("us", "us-mask", "ct", "ct-mask")


def write_nifti(path: Path, spacing_mm: tuple[float, ...], size: tuple[int, ...], planes: Iterable[np.ndarray]) -> None:
    header = nibabel.Nifti1Image(np.zeros((1, 1, 1)), np.diag([*spacing_mm, 1])).header
    header.set_data_shape(size)
    header.set_data_offset(352)
    with igzip.open(path, "wb", compresslevel=1) as file:
        for index, plane in enumerate(planes):
            if not index:
                header.set_data_dtype(plane.dtype)
                file.write(header.binaryblock + bytes(4))
            file.write(plane.tobytes())


def kidney_planes(
    spacing_mm: tuple[float, ...], size: tuple[int, ...], centre_mm: np.ndarray, turn: np.ndarray
) -> Iterable[np.ndarray]:
    """Floats, as TRUSTED stores its masks."""
    x, y, depths = (np.arange(count) * step - at for count, step, at in zip(size, spacing_mm, centre_mm, strict=True))
    empty = np.zeros(size[1::-1], np.float32)
    for z in depths:
        axes = (a * x + b * y[:, None] + c * z for a, b, c in (turn / KIDNEY_RADII_MM).T)
        yield empty if abs(z) > KIDNEY_RADII_MM.max() else np.asarray(sum(axis**2 for axis in axes) < 1, np.float32)


def fan_planes(rng: np.random.Generator) -> Iterable[np.ndarray]:
    """A swept convex probe's speckle, and a caption on each slice."""
    lateral, depth = np.arange(US_SIZE[0]) * 0.3 - IN_US_MM[0], np.arange(US_SIZE[1])[:, None] * 0.3 + 18
    for sweep in np.arange(US_SIZE[2]) * 0.3 - IN_US_MM[2]:
        along = np.hypot(depth, sweep) + 22
        reach = np.sqrt(np.maximum(220**2 - along**2, 0))
        half_width = np.minimum(0.7 * along, reach) * ((abs(sweep) < 0.75 * depth) & (along > 42))
        plane = rng.integers(0, 128, US_SIZE[1::-1], np.uint8) * (np.abs(lateral) < half_width)
        plane[20:50, 30:200:6] = 254
        yield plane


def write_case(folder: Path) -> None:
    rng = np.random.default_rng(0)
    write_nifti(folder / "us.nii.gz", US_SPACING_MM, US_SIZE, fan_planes(rng))
    ct = (rng.integers(-100, 200, CT_SIZE[1::-1], np.int16) for _ in range(CT_SIZE[2]))
    write_nifti(
        folder / "ct.nii.gz", CT_SPACING_MM, CT_SIZE, (np.where(np.tri(512, k=400), each, -1000) for each in ct)
    )
    offsets_mm = rng.uniform(-0.6, 0.6, (7, 3)) * KIDNEY_RADII_MM
    for side, grid, centre_mm, turn in (
        ("us", (US_SPACING_MM, US_SIZE), IN_US_MM, np.eye(3)),
        ("ct", (CT_SPACING_MM, CT_SIZE), IN_CT_MM, TURN),
    ):
        write_nifti(folder / f"{side}-mask.nii.gz", *grid, kidney_planes(*grid, centre_mm, turn))
        np.savetxt(folder / f"{side}.txt", offsets_mm @ turn.T + centre_mm, header="R A S")
    fit = register(read_landmarks(folder / "us.txt"), read_landmarks(folder / "ct.txt"))
    assert np.allclose(transform_points(fit.us_to_ct, IN_US_MM), IN_CT_MM)
    write_linear_transform(fit.us_to_ct, folder / "fit.tfm")


def command(folder: Path) -> dict[str, float]:
    options = [f"--{name}={folder / name}.nii.gz" for name in IMAGES]
    options += [f"--{side}-landmarks={folder / side}.txt" for side in ("us", "ct")]
    start = time.process_time()
    assert sonosynth(["prepare", *options, f"--output={folder / 'pair'}"]) == 0
    return {"files_s": time.process_time() - start}


def library(folder: Path) -> dict[str, float]:
    us_mask, ct_mask = (read_mask(folder / f"{side}-mask.nii.gz") for side in ("us", "ct"))
    us, ct = read_ultrasound(folder / "us.nii.gz"), read_ct(folder / "ct.nii.gz")
    start = time.process_time()
    prepare_pair(us, ct, read_linear_transform(folder / "fit.tfm"), us_mask=us_mask, ct_mask=ct_mask)
    return {"memory_s": time.process_time() - start}


def papers_order(folder: Path) -> dict[str, float]:
    """In the narrowest types. Its field of view is the paper's: above zero in the crop, and filled."""
    start = time.process_time()
    us_mask, ct_mask = (sitk.ReadImage(folder / f"{side}-mask.nii.gz") > 0.5 for side in ("us", "ct"))
    us, ct = (sitk.ReadImage(folder / f"{side}.nii.gz") for side in ("us", "ct"))
    loaded = time.process_time()
    to_ct = sitk.ReadTransform(str(folder / "fit.tfm")).GetInverse()
    ct = sitk.Resample(ct, us, to_ct, sitk.sitkLinear, -1000)
    ct_mask = sitk.Resample(ct_mask, us, to_ct, sitk.sitkNearestNeighbor)
    resampled = time.process_time()
    box = tuple(
        slice(side.start - 5, side.stop + 5) for side in bounding_box(sitk.GetArrayViewFromImage(us_mask)) or ()
    )
    crops = [image[box[::-1]] for image in (us, us_mask, ct, ct_mask)]
    seen = sitk.BinaryFillhole(crops[0] > 0)
    crops[2] = sitk.Mask(crops[2], seen, -1000)
    prepared = time.process_time()
    for name, image in zip((*IMAGES, "fov"), (*crops, seen), strict=True):
        sitk.WriteImage(image, folder / f"{name}.nrrd", useCompression=True, compressionLevel=1)
    return {"resampling_s": resampled - loaded, "memory_s": prepared - loaded, "files_s": time.process_time() - start}


def agreement(folder: Path) -> dict[str, float]:
    pair, theirs = read_pair(folder / "pair"), read_volume(folder / "ct.nrrd")
    assert np.allclose(pair.ct.ijk_to_ras, theirs.ijk_to_ras, atol=1e-3)
    inside = ndimage.binary_erosion(pair.fov.array & (read_volume(folder / "fov.nrrd").array > 0))
    return {"hu": float(np.abs(pair.ct.array - theirs.array)[inside].max()), "voxels": pair.ct.array.size}


STEPS = {step.__name__: step for step in (write_case, command, library, papers_order, agreement)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", choices=STEPS, help="only this step, on --folder")
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    if arguments.step:
        result = STEPS[arguments.step](arguments.folder) or {}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps(result | {"peak_gb": peak / 1e9}))
        return
    with tempfile.TemporaryDirectory() as folder:
        # A process for each step, so that each has its own peak.
        calls = ([sys.executable, __file__, "--step", step, "--folder", folder] for step in STEPS)
        _, whole, part, theirs, same = (json.loads(subprocess.check_output(call).splitlines()[-1]) for call in calls)
    print(f"{'':20}{'SonoSynth':>11}{'resample, crop':>16}")
    for title, key, ours in (("volumes in memory", "memory_s", part), ("files to files", "files_s", whole)):
        ratio = theirs[key] / ours[key]
        print(f"{title:20}{ours[key]:9.1f} s{theirs[key]:14.1f} s  {ratio:.1f}x (at least 5: {verdict(ratio >= 5)})")
    peak_gb = whole["peak_gb"]
    print(f"{'peak memory':20}{peak_gb:8.2f} GB{theirs['peak_gb']:13.2f} GB  (at most 3: {verdict(peak_gb <= 3)})")
    print(f"Of the comparison's time, resampling alone takes {theirs['resampling_s']:.1f} s.")
    print(f"The two CT crops of {same['voxels']:,} voxels differ by {same['hu']:.0f} HU at most.")


if __name__ == "__main__":
    main()
