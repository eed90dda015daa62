"""Draw docs/images/engines.jpg: views of a phantom that was not trained on, by every engine."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.anatomy.tissues import TISSUE_TO_COLOR
from sonosynth.editing.lesion_settings import Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.scanning.simulator import ENGINES

TILE = (400, 300)


def main() -> None:
    labels = make_phantom().labels
    for lesion in (Tumor(35, "halo"), Stone(9, "gallbladder")):
        labels = add_lesion(labels, lesion).segmentation
    anatomy = Anatomy(labels)
    finder = Simulator(anatomy)
    poses = [finder.standard_view("right-kidney"), *(finder.random_views(1, aim)[0] for aim in ("tumor", "stone"))]
    sheet = Image.new("RGB", (TILE[0] * (1 + len(ENGINES)), TILE[1] * len(poses)))
    for row, pose in enumerate(poses):
        pictures: dict[str, np.ndarray] = {"labels": TISSUE_TO_COLOR[finder.render(pose).fan_tissues]}
        pictures |= {engine: Simulator(anatomy, engine).render(pose).image for engine in ENGINES}
        for column, (name, picture) in enumerate(pictures.items()):
            corner = column * TILE[0], row * TILE[1]
            sheet.paste(Image.fromarray(picture).resize(TILE, Image.Resampling.LANCZOS), corner)
            ImageDraw.Draw(sheet).text((corner[0] + 8, corner[1] + 8), name, font_size=16)
    sheet.save(Path(__file__).resolve().parents[1] / "docs" / "images" / "engines.jpg", quality=88)


if __name__ == "__main__":
    main()
