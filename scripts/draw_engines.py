"""Draw docs/images/engines.jpg and refiner.jpg, from a phantom that was not trained on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.anatomy.tissues import TISSUE_TO_COLOR
from sonosynth.editing.lesion_settings import Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.scanning.gallery import gallery
from sonosynth.scanning.simulator import ENGINES

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"


def draw(name: str, tumor: Tumor, stone: Stone, columns: dict[str, dict[str, Any]]) -> None:
    """A row for each view: its labels, then a frame by a simulator with each column's options."""
    labels = make_phantom().labels
    for lesion in (tumor, stone):
        labels = add_lesion(labels, lesion).segmentation
    anatomy = Anatomy(labels)
    finder = Simulator(anatomy)
    poses = [finder.standard_view("right-kidney"), *(finder.random_views(1, aim)[0] for aim in ("tumor", "stone"))]
    rows = [
        {"labels": TISSUE_TO_COLOR[finder.render(pose).fan_tissues]}
        | {title: Simulator(anatomy, **options).render(pose).image for title, options in columns.items()}
        for pose in poses
    ]
    sheet = Image.fromarray(np.vstack([gallery(row, 4) for row in rows]))
    sheet.thumbnail((1800, 1800), Image.Resampling.LANCZOS)
    sheet.save(FOLDER / name, quality=85, optimize=True)


def main() -> None:
    draw("engines.jpg", Tumor(35, "halo"), Stone(9, "gallbladder"), {engine: {"engine": engine} for engine in ENGINES})
    pix2pix = {"engine": "pix2pix"}
    stages: dict[str, dict[str, Any]] = {
        "ray-cast": {},
        "Pix2Pix": pix2pix,
        "Pix2Pix, refined": {**pix2pix, "refine": True},
    }
    draw("refiner.jpg", Tumor(18, "hypoechoic"), Stone(6, "gallbladder"), stages)


if __name__ == "__main__":
    main()
