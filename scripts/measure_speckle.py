"""Compare the ray-caster's speckle with the ImFusion liver sweep's, in size and in how fast it changes."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from sonosynth import Anatomy, Simulator
from sonosynth.evaluation.speckle_size import speckle_size
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.scanning.probe_handling import place_on_skin

SWEEP_PIXEL_MM = 0.314818
SWEEP_FACE = (22, 369)  # the row and column of the face's centre
SWEEP_FRAMES = slice(45, 80)  # these show even liver below the middle of the face
DEPTHS_MM = (42, 65)
PATCH_MM = (18, 24)


def patch(images: np.ndarray, face: tuple[float, float], pixel_mm: float, depth_mm: float) -> np.ndarray:
    centre = np.add(face, [depth_mm / pixel_mm, 0])
    (top, left), (bottom, right) = np.rint(centre + np.outer([-0.5, 0.5], PATCH_MM) / pixel_mm).astype(int)
    return images[:, top:bottom, left:right]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the folder with frames/ and poses.csv")
    sweep = parser.parse_args().sweep
    paths = sorted(sweep.glob("frames/*.jpg"))[SWEEP_FRAMES]
    real = np.stack([np.asarray(Image.open(path).convert("L")) for path in paths])
    to_mm = np.loadtxt(sweep / "poses.csv", delimiter=",", skiprows=1)[SWEEP_FRAMES, 1:].reshape(-1, 3, 4)

    liver = Volume(np.ones((50, 50, 50), np.uint8), np.diag([4.0, 4, 4, 1]))
    simulator = Simulator(Anatomy(Segmentation((liver,), (Segment("liver", 1),)), detail=False))
    pose = place_on_skin(simulator.anatomy, [[1, 0, 0, 100], [0, -1, 0, 220], [0, 0, -1, 100], [0, 0, 0, 1]])
    travel_mm = np.arange(60) * 0.25
    frames = [simulator.render(pose + np.outer(pose[:, 2], [0, 0, 0, step])) for step in travel_mm]
    column, row = np.linalg.solve(frames[0].image_to_ras, pose[:, 3])[:2]
    simulated, pixel_mm = np.stack([frame.image for frame in frames]), frames[0].pixel_mm

    print("depth  source     axial  lateral  out of plane  contrast")
    for depth_mm in DEPTHS_MM:
        centres_mm = to_mm @ [SWEEP_FACE[1], SWEEP_FACE[0] + depth_mm / SWEEP_PIXEL_MM, 0, 1]
        moved_mm = np.cumsum((np.diff(centres_mm, axis=0, prepend=centres_mm[:1]) * to_mm[:, :, 2]).sum(axis=1))
        sizes = {
            "real": speckle_size(patch(real, SWEEP_FACE, SWEEP_PIXEL_MM, depth_mm), SWEEP_PIXEL_MM, moved_mm),
            "simulated": speckle_size(patch(simulated, (row, column), pixel_mm, depth_mm), pixel_mm, travel_mm),
        }
        for source, size in sizes.items():
            widths = f"{size.axial_mm:6.2f} {size.lateral_mm:8.2f} {size.out_of_plane_mm:13.2f}"
            print(f"{depth_mm:5}  {source:9} {widths} {size.contrast:9.3f}")


if __name__ == "__main__":
    main()
