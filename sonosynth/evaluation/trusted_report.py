"""The paper's experiment on TRUSTED as tables, and as pictures with the kidney's outline."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from sonosynth.evaluation.pseudoct_report import ScoredPair
from sonosynth.evaluation.report_files import Grid, console_text, write_report_files
from sonosynth.images.outputs import atomic_path
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.normalising import normalise_ct, normalise_us
from sonosynth.pseudoct.trusted_pairs import PreparedSet
from sonosynth.scanning.gallery import gallery

FORMAT_VERSION = 1
TABLE_FILE = "scores.csv"
NETWORKS = {"BT-ResUNet3D": True, "ResUNet3D": False}
"""Each network's name, and whether it has the transformer."""

_MEASURES = {
    "crop_psnr_db": ("PSNR, whole crop (dB)", 2),
    "crop_ssim": ("SSIM, whole crop", 3),
    "psnr_db": ("PSNR, field of view (dB)", 2),
    "ssim": ("SSIM, field of view", 3),
}
_SCORES_NOTE = (
    "CT window -200 to 300 HU. The paper gives 23.26 dB and 0.71 for BT-ResUNet3D, but not its window, test patients "
    "or layers, so these figures are no reproduction of it. What lies outside the field of view is known to be air, "
    "which flatters the whole-crop scores."
)
_TILE_PIXELS = 320
_TITLE_PIXELS = 40
_OUTLINE_RGB = 255, 200, 0


def write_trusted_report(
    scored: Mapping[str, Iterable[ScoredPair]], prepared: PreparedSet, inputs: Mapping[str, str], folder: Path
) -> str:
    """Write the report from each network's results on the same pairs, and return its tables as text."""
    scores: dict[str, dict[str, dict[str, float]]] = {network: {} for network in scored}
    pictures = []
    for results in zip(*scored.values(), strict=True):
        name = results[0].record.name
        for network, result in zip(scored, results, strict=True):
            scores[network][name] = result.scores
        pictures.append(
            (f"{name}, with the outline of the CT's kidney", _overlays(dict(zip(scored, results, strict=True))))
        )
    summary, cases = _summary(scores), _cases(scores)
    sections = [
        ("Test kidneys: mean and standard deviation", _SCORES_NOTE, summary),
        ("Each test kidney", "", cases),
        ("Registration", "Dice is the overlap of the two kidney masks once registered.", _registrations(prepared)),
    ]
    stored = {"format_version": FORMAT_VERSION, "inputs": inputs, "scores": scores, "left_out": prepared.faults}
    write_report_files(folder, "Pseudo-CT on TRUSTED", inputs, sections, pictures, stored)
    with atomic_path(folder / TABLE_FILE) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [["kidney", "network", *_MEASURES], *cases[1:]],
        )
    return console_text([cases, summary])


def _cases(scores: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Grid:
    rows = [
        [kidney, network, *(f"{values[key]:.{digits}f}" for key, (_, digits) in _MEASURES.items())]
        for network, by_kidney in scores.items()
        for kidney, values in by_kidney.items()
    ]
    return [["Kidney", "Network", *(title for title, _ in _MEASURES.values())], *sorted(rows)]


def _summary(scores: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Grid:
    def cell(by_kidney: Mapping[str, Mapping[str, float]], key: str, digits: int) -> str:
        values = [each[key] for each in by_kidney.values()]
        return f"{np.mean(values):.{digits}f}" + (f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else "")

    rows = [
        [network, *(cell(by_kidney, key, digits) for key, (_, digits) in _MEASURES.items())]
        for network, by_kidney in scores.items()
    ]
    first = next(iter(scores.values()))
    baselines = {"Best constant": "constant_psnr_db", "Best map of grey to HU": "voxelwise_psnr_db"}
    rows += [[title, "", "", cell(first, key, 2), ""] for title, key in baselines.items()]
    return [["Network", *(title for title, _ in _MEASURES.values())], *rows]


def _registrations(prepared: PreparedSet) -> Grid:
    rows = [[name, "left out", "", "", "", "", fault] for name, fault in prepared.faults.items()]
    for record in prepared.records:
        fit = record.details["registration"]
        numbers = fit["rms_mm"], fit["leave_one_out_rms_mm"], fit["scale"], record.details["dice"]
        cells = ("" if number is None else f"{number:.2f}" for number in numbers)
        rows.append([record.name, record.split, *cells, " ".join(record.details["warnings"])])
    return [["Kidney", "Split", "RMS (mm)", "Leave-one-out RMS (mm)", "Scale", "Dice", "Warnings"], *sorted(rows)]


def _overlays(results: Mapping[str, ScoredPair]) -> np.ndarray:
    """The middle slice across the sweep, and below it the middle slice along the sweep. The probe is at the top."""
    pair = next(iter(results.values())).pair
    assert pair.ct_mask is not None
    greys = {
        "Ultrasound": normalise_us(pair.us.array, pair.fov.array),
        **{network: normalise_ct(result.pseudo.array) for network, result in results.items()},
        "CT": normalise_ct(pair.ct.array),
    }
    tiles = {
        title: np.vstack(
            [
                np.zeros((_TITLE_PIXELS, _TILE_PIXELS, 3), np.uint8),
                *(_tile(grey, pair.ct_mask, axis) for axis in (0, 2)),
            ]
        )
        for title, grey in greys.items()
    }
    return gallery(tiles, len(tiles))


def _tile(grey: np.ndarray, mask: Volume, axis: int) -> np.ndarray:
    sizes_mm = mask.size_mm[::-1]
    width, height = np.maximum(sizes_mm[[2 - axis, 1]] / sizes_mm.max() * (_TILE_PIXELS - 8), 1).astype(int).tolist()

    def middle(array: np.ndarray) -> np.ndarray:
        plane = array.take(array.shape[axis] // 2, axis).astype(np.float32)
        return np.asarray(
            Image.fromarray(plane.T if axis else plane).resize((width, height), Image.Resampling.BILINEAR)
        )

    picture = np.repeat(np.rint(middle(grey) * 255).astype(np.uint8)[..., None], 3, axis=2)
    kidney = middle(mask.array) > 0.5
    picture[kidney & ~ndimage.binary_erosion(kidney, iterations=2)] = _OUTLINE_RGB
    left = (_TILE_PIXELS - width) // 2
    return np.pad(picture, ((0, 8), (left, _TILE_PIXELS - width - left), (0, 0)))
