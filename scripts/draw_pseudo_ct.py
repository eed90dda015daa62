"""Draw docs/images/sweep.jpg, pseudo-ct.jpg and pseudo-ct-real.jpg.

Usage: python scripts/draw_pseudo_ct.py TEST_PAIRS REAL_VOLUME
TEST_PAIRS is what train_pseudo_ct.sh leaves in WORK/test-0mm. Each patient's first pair is drawn, whatever its score.
The real CTs and the real ultrasound are not drawn: no part of them may be in the repository.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sonosynth.evaluation.pseudoct_report import score_pairs
from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.inference import load_model, pseudo_ct
from sonosynth.pseudoct.normalising import normalise_ct
from sonosynth.pseudoct.pair_files import list_pairs
from sonosynth.pseudoct.sample import make_sample
from sonosynth.scanning.gallery import gallery

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"
TILE = (400, 320)


def cut(volume: Volume, axis: int) -> np.ndarray:
    """The middle plane. Only a CT has negative values."""
    plane = volume.array.take(volume.array.shape[axis] // 2, axis)
    greys = 255 * normalise_ct(plane) if volume.array.min() < 0 else plane
    picture = Image.fromarray((greys.T if axis == 2 else greys).astype(np.uint8))
    return np.asarray(ImageOps.pad(picture, TILE))


def save(rows: list[dict[str, np.ndarray]], name: str) -> None:
    Image.fromarray(np.vstack([gallery(row, 3) for row in rows])).save(FOLDER / name, quality=85, optimize=True)


def planes(title: str, volume: Volume) -> dict[str, np.ndarray]:
    return {f"{title}, {name}": cut(volume, axis) for name, axis in (("front", 0), ("side", 2), ("top", 1))}


def main(pairs: Path, real: Path) -> None:
    save([planes("sweep", make_sample().us)], "sweep.jpg")
    firsts = [record for record in list_pairs(pairs, "test") if record.folder.name.startswith("0000")]
    scored = list(score_pairs(None, firsts))
    simulated = {f"{each.record.patient}, simulated": cut(each.pair.us, 0) for each in scored}
    pseudo = {f"{each.record.patient}, pseudo-CT": cut(each.pseudo, 0) for each in scored}
    save([simulated, pseudo], "pseudo-ct.jpg")
    save([planes("pseudo-CT", pseudo_ct(read_volume(real), load_model()))], "pseudo-ct-real.jpg")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
