"""Draw docs/images/refiner.jpg, from a phantom that was not trained on."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.anatomy.tissues import TISSUE_TO_COLOR
from sonosynth.editing.lesion_settings import Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.scanning.gallery import gallery

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"


def main() -> None:
    labels = make_phantom().labels
    for lesion in (Tumor(18, "hypoechoic"), Stone(6, "gallbladder")):
        labels = add_lesion(labels, lesion).segmentation
    anatomy = Anatomy(labels)
    finder = Simulator(anatomy)
    poses = [finder.standard_view("right-kidney"), *(finder.random_views(1, aim)[0] for aim in ("tumor", "stone"))]
    simulators = {
        "ray-cast": finder,
        "Pix2Pix": Simulator(anatomy, "pix2pix"),
        "Pix2Pix, refined": Simulator(anatomy, "pix2pix", refine=True),
    }
    stages = [
        {"labels": TISSUE_TO_COLOR[finder.render(pose).fan_tissues]}
        | {name: simulator.render(pose).image for name, simulator in simulators.items()}
        for pose in poses
    ]
    sheet = Image.fromarray(np.vstack([gallery(row, 4) for row in stages]))
    sheet.thumbnail((1800, 1800), Image.Resampling.LANCZOS)
    sheet.save(FOLDER / "refiner.jpg", quality=85, optimize=True)


if __name__ == "__main__":
    main()
