"""Follow the walk-throughs, and redraw their pictures from the files that they write. Needs PYTHONPATH=Testing."""

from __future__ import annotations

import argparse
import contextlib
import tempfile

import numpy as np
import pydicom
from manual_examples import ROOT, follow
from PIL import Image

from sonosynth.images.reading import read_volume
from sonosynth.images.resampling import resample_nearest
from sonosynth.pseudoct.normalising import CT_WINDOW_HU
from sonosynth.scanning.gallery import gallery


def for_clinicians() -> np.ndarray:
    pictures = {name: Image.open(name) for name in ("healthy.png", "stone.png")}
    scans = pictures | {"tumor.dcm": Image.fromarray(pydicom.dcmread("tumor.dcm").pixel_array)}
    return gallery({name: np.asarray(scan.convert("RGB")) for name, scan in scans.items()})


def for_registration() -> np.ndarray:
    us, ct, pseudo = map(read_volume, ("pairs/phantom/us.nrrd", "pairs/phantom/ct.nrrd", "pseudo-ct.nrrd"))
    volumes = {"Ultrasound": us, "CT": ct, "Pseudo-CT": resample_nearest(pseudo, us)}
    tiles = {}
    for name, volume in volumes.items():
        window = (0, 200) if volume is us else CT_WINDOW_HU
        plane = np.interp(volume.array[len(volume.array) // 2], window, (0, 255)).astype(np.uint8)
        tiles[name] = np.pad(plane.repeat(3, axis=0).repeat(3, axis=1), ((44, 0), (6, 6)))
    return gallery(tiles)


def for_batches() -> np.ndarray:
    return np.asarray(Image.open("results/contact-sheets/001.png"))


def main() -> None:
    pages = {draw.__name__.replace("_", "-"): draw for draw in (for_clinicians, for_registration, for_batches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", nargs="+", choices=pages, default=list(pages))
    for page in parser.parse_args().pages:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            follow(page)
            Image.fromarray(pages[page]()).save(ROOT / "docs" / "images" / f"{page}.jpg", quality=85)


if __name__ == "__main__":
    main()
