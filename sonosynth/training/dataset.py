"""Paired polar label maps and ray-cast images on disk.

`dataset.json` lists the patients and their frames. Each patient's folder holds one .npy file for each of `ARRAYS`, with
an entry per frame.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.errors import InputError
from sonosynth.synthesis.conditioning import COLUMNS, NOISE_FIELDS, POLAR_SIZE, with_geometry

FORMAT, VERSION = "sonosynth-dataset", 1
INDEX_NAME = "dataset.json"
SPLITS = ("train", "val", "test")
ARRAYS = {
    "tissues": ((POLAR_SIZE, POLAR_SIZE), np.uint8),
    "image": ((POLAR_SIZE, POLAR_SIZE), np.uint8),
    "noise": ((len(NOISE_FIELDS), POLAR_SIZE, COLUMNS), np.int16),
}
NOISE_STEPS = 128
"""Noise is stored in fixed point, which numpy unpacks several times faster than half floats."""

_REMEDY = "make the data set again with `sonosynth dataset`"


class PairedFrames:
    """The frames of one split, as a map-style data set for torch's DataLoader.

    An item holds `tissues`, `labels` and `image` (uint8, samples by rays), `fields` (float32, `FIELDS` by samples by
    pairs of rays) and `depth_mm`. `strip_rays` cuts a random strip of full depth, and `mirror` flips half the items.
    Both draw from torch's global generator, which the training loop seeds.
    """

    def __init__(
        self,
        folder: str | Path,
        split: str,
        *,
        strip_rays: int | None = None,
        mirror: bool = False,
        with_fields: bool = True,
    ) -> None:
        self.folder, self._strip_rays, self._mirror, self._with_fields = Path(folder), strip_rays, mirror, with_fields
        self.index = read_index(self.folder)
        self.probe_settings: dict[str, Any] = self.index["probe"]
        self.records: list[dict[str, Any]] = []
        self._rows: list[tuple[dict[str, np.ndarray], int]] = []
        for patient in self.index["patients"]:
            if patient["split"] == split:
                frames = patient["frames"]
                arrays = {name: _opened(self.folder / patient["name"], name, len(frames)) for name in ARRAYS}
                self.records += [{"patient": patient["name"], "split": split, **frame} for frame in frames]
                self._rows += [(arrays, row) for row in range(len(frames))]
        if not self.records:
            raise InputError(f"{folder} has no {split} patients: {_REMEDY}, with a patient in that split.")

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        (arrays, row), depth_mm = self._rows[number], self.records[number]["depth_mm"]
        start, width, step = 0, COLUMNS, 1
        if self._strip_rays is not None:
            width = self._strip_rays // 2
            # Drawn beyond the ends and clipped, or the outermost rays would hardly ever be seen.
            start = min(max(_random_below(COLUMNS - width // 2 + 1) - width // 4, 0), COLUMNS - width)
        if self._mirror and _random_below(2):
            step = -1
        tissues, image = (
            arrays[name][row, :, 2 * start : 2 * (start + width)][:, ::step].copy() for name in ("tissues", "image")
        )
        labels = TISSUE_TO_PAPER_CLASS.take(tissues)
        item = {"tissues": tissues, "labels": labels, "image": image, "depth_mm": np.array(depth_mm, np.float32)}
        if self._with_fields:
            fields = with_geometry(arrays["noise"][row], depth_mm, start, width)
            fields[: len(NOISE_FIELDS)] *= 1 / NOISE_STEPS
            item["fields"] = np.ascontiguousarray(fields[..., ::step])
        return item


def read_index(folder: Path) -> dict[str, Any]:
    path = folder / INDEX_NAME
    try:
        index = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged: {_REMEDY}.") from error
    if not isinstance(index, dict) or index.get("format") != FORMAT or not {"patients", "probe"} <= index.keys():
        raise InputError(f"{path} does not describe a SonoSynth data set: {_REMEDY}.")
    if index.get("version") != VERSION:
        raise InputError(f"{path} has format version {index.get('version')}, and {VERSION} is needed: {_REMEDY}.")
    return index


def _random_below(limit: int) -> int:
    import torch  # only here, so that a data set can be made and read without it

    return int(torch.randint(limit, ()))


def _opened(folder: Path, name: str, count: int) -> np.ndarray:
    path, (shape, dtype) = folder / f"{name}.npy", ARRAYS[name]
    try:
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is missing or damaged: {_REMEDY}.") from error
    if array.shape != (count, *shape) or array.dtype != dtype:
        raise InputError(f"{path} does not match {INDEX_NAME}: {_REMEDY}.")
    return np.asarray(array)
