"""Draw the manual's pictures of lesions and breathing, from the phantom."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.editing.breathing import Breathing
from sonosynth.editing.lesion_settings import TUMOR_APPEARANCES, Aneurysm, Cyst, LesionSettings, Polyp, Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.editing.measuring import measure_lesion
from sonosynth.images.writing import write_picture

_TILE = (480, 360)
_PLACES_TRIED = 4
_BEST_DEPTH_MM = 55

PICTURES: dict[str, list[tuple[str, LesionSettings]]] = {
    "tumor": [(name, Tumor(30, name, 0.5)) for name in TUMOR_APPEARANCES] + [("cyst", Cyst(30))],
    "kidney-cyst": [("cyst, 18 mm", Cyst(18, "right-kidney"))],
    "kidney-stone": [("stone, 8 mm", Stone(8, "right-kidney"))],
    "gallstone": [("gallstone, 12 mm", Stone(12, "gallbladder"))],
    "polyp": [("sessile, 9 mm", Polyp(9)), ("on a stalk, 7 mm", Polyp(7, 4))],
    "aneurysm": [("fusiform, 50 mm", Aneurysm(50)), ("with thrombus", Aneurysm(50, thrombus=0.7))],
    "saccular-aneurysm": [("saccular, 42 mm", Aneurysm(42, "saccular"))],
}


def tile(image: np.ndarray, caption: str) -> np.ndarray:
    picture = Image.fromarray(image).resize(_TILE, Image.Resampling.LANCZOS)
    ImageDraw.Draw(picture).text((8, _TILE[1] - 26), caption, 255, ImageFont.load_default(18))
    return np.asarray(picture)


def sheet(tiles: list[np.ndarray]) -> np.ndarray:
    return np.vstack([np.hstack(tiles[first : first + 3]) for first in range(0, len(tiles), 3)])


def best_place(simulator: Simulator, settings: LesionSettings) -> tuple[ArrayLike, np.ndarray, float]:
    """Of a few automatic places, the one at the best depth: the lesion's point, a pose, and its depth."""
    labels, places = simulator.anatomy.segmentation, []
    assert labels is not None
    for seed in range(_PLACES_TRIED):
        edit = add_lesion(labels, settings, seed=seed)
        size = measure_lesion(edit.segmentation, edit.lesion)
        assert size is not None
        assert edit.lesion.recipe is not None
        simulator.anatomy.update(edit.segmentation)
        pose = simulator.view_of(size.centre_ras)
        places.append((edit.lesion.recipe.at_ras, pose, float(np.linalg.norm(pose[:3, 3] - size.centre_ras))))
    simulator.anatomy.update(labels)
    return min(places, key=lambda place: abs(place[2] - _BEST_DEPTH_MM))


def before_and_after(simulator: Simulator, variants: list[tuple[str, LesionSettings]]) -> np.ndarray:
    """All variants lie at the first one's place, and are seen from one pose."""
    labels = simulator.anatomy.segmentation
    assert labels is not None
    at_ras, pose, depth_mm = best_place(simulator, variants[0][1])
    shown_mm = depth_mm + variants[0][1].diameter_mm / 2 + 32
    zoomed = Simulator(simulator.anatomy, probe=replace(simulator.probe, depth_mm=shown_mm, focus_mm=depth_mm))
    tiles = [tile(zoomed.render(pose).image, "before")]
    for caption, settings in variants:
        simulator.anatomy.update(add_lesion(labels, settings, at_ras).segmentation)
        tiles.append(tile(zoomed.render(pose).image, caption))
    simulator.anatomy.update(labels)
    return sheet(tiles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    folder = parser.parse_args().output
    healthy = Simulator(Anatomy(make_phantom().labels))
    for name, variants in PICTURES.items():
        write_picture(before_and_after(healthy, variants), folder / f"lesion-{name}.png")
    breathing, pose = Breathing(healthy.anatomy), healthy.standard_view("right-kidney")
    phases = {"breathed out": 0.0, "half way": 0.25, "breathed in, 25 mm": 0.5}
    frames = {caption: healthy.render(pose, motion=breathing.motion(phase, 25)) for caption, phase in phases.items()}
    write_picture(sheet([tile(frame.image, caption) for caption, frame in frames.items()]), folder / "breathing.png")


if __name__ == "__main__":
    main()
