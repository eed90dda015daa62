"""Prepared pairs as the pseudo-CT networks train on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from sonosynth.images.reading import open_volume
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.cropping import MARGIN_VOXELS
from sonosynth.pseudoct.model_description import PROBE_AXES
from sonosynth.pseudoct.network_input import network_input
from sonosynth.pseudoct.normalising import CT_WINDOW_HU, normalise_ct
from sonosynth.pseudoct.pair_files import PairRecord, read_pair
from sonosynth.pseudoct.probe_axes import along_probe_axes, depth_axis_of_pair
from sonosynth.pseudoct.resizing import resize, shape_at
from sonosynth.training.task import Batch

PATCH_KJI = (32, 32, 48)
"""About a kidney's crop at the compact preset's spacing."""

_KEPT_BYTES = 2 * 2**30


class Pairs(Dataset):
    """Items hold `volumes`: ultrasound and CT as bytes (2, k, j, i). The ultrasound is 0 outside the field of view.

    With `augment`, a crop is mirrored, and cut or padded at a random place.
    """

    def __init__(self, records: Sequence[PairRecord], settings: dict[str, Any], *, augment: bool) -> None:
        self.records, self.settings, self.augment = records, settings, augment
        self._kept: dict[int, np.ndarray] = {}
        self._kept_bytes = 0

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Batch:
        volumes = self._kept.get(index)
        if volumes is None:
            volumes = self._read(self.records[index])
            if self._kept_bytes < _KEPT_BYTES:
                self._kept[index] = volumes
                self._kept_bytes += volumes.nbytes
        places, turns = torch.rand(2, 3).tolist() if self.augment else ([0.5] * 3, [1.0] * 3)
        if turns[1] < 0.15:  # the lateral and sweep axes are told apart by their lengths alone
            volumes = volumes.swapaxes(1, 3)
        volumes = np.flip(volumes, tuple(axis + 1 for axis in (0, 2) if turns[axis] < 0.5))
        return {"volumes": torch.from_numpy(_patch(volumes, self.settings["shape_kji"] or PATCH_KJI, places))}

    def _read(self, record: PairRecord) -> np.ndarray:
        pair = read_pair(record.folder)
        depth_axis = depth_axis_of_pair(record.details, pair.us)
        us, ct, fov = (along_probe_axes(volume, depth_axis) for volume in (pair.us, pair.ct, pair.fov))
        shape_kji = self.settings["shape_kji"] or shape_at(us, self.settings["spacing_mm"])
        greys, seen = network_input(us, fov, shape_kji)
        wanted = resize(ct.with_array(normalise_ct(ct.array)), shape_kji).array
        return np.stack([greys.array * 254 + 1.5, wanted * 255 + 0.5]).astype(np.uint8) * seen


def _patch(volumes: np.ndarray, shape_kji: Sequence[int], places: Sequence[float]) -> np.ndarray:
    """`places` run from 0 to 1 over the ways to cut or pad each axis."""
    patch = np.zeros((2, *shape_kji), np.uint8)
    sources, targets = [slice(None)], [slice(None)]
    for size, wanted, place in zip(volumes.shape[1:], shape_kji, places, strict=True):
        start = int(place * (abs(size - wanted) + 1))
        shared, whole = slice(start, start + min(size, wanted)), slice(None)
        sources.append(shared if size > wanted else whole)
        targets.append(whole if size > wanted else shared)
    patch[tuple(targets)] = volumes[tuple(sources)]
    return patch


def geometry_of(records: Sequence[PairRecord], shape_kji: Sequence[int] | None) -> dict[str, Any]:
    """What the weights record of the crops that they were trained on. Reads headers only."""
    sizes_mm, margins_mm = [], []
    for record in records:
        file = open_volume(record.folder / "us.nrrd")
        grid = Volume(np.broadcast_to(np.uint8(0), file.shape[:3]), file.ijk_to_ras)
        depth_axis = record.details.get("depth_axis") or depth_axis_of_pair({}, read_pair(record.folder).us)
        grid = along_probe_axes(grid, depth_axis)
        sizes_mm.append(grid.size_mm)
        margins_mm.append(record.details.get("margin_mm", MARGIN_VOXELS * grid.spacing_mm.mean()))
    geometry = {
        "probe_axes": PROBE_AXES,
        "margin_mm": round(float(np.median(margins_mm)), 2),
        "crops_mm": np.round([np.min(sizes_mm, axis=0), np.max(sizes_mm, axis=0)], 1).tolist(),
        "window_hu": list(CT_WINDOW_HU),
    }
    if shape_kji:
        geometry["spacing_mm"] = (np.median(sizes_mm, axis=0) / shape_kji[::-1]).round(3).tolist()
    return geometry
