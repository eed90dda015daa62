"""Running a pseudo-CT model over prepared pairs, and the table of its scores."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from sonosynth.evaluation.pseudoct_scores import baselines, compare
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.inference import load_model, translate
from sonosynth.pseudoct.pair_files import PairRecord, read_pair
from sonosynth.pseudoct.preparation import PreparedPair
from sonosynth.pseudoct.probe_axes import depth_axis_of_pair

COLUMNS = {
    "psnr_db": "PSNR",
    "constant_psnr_db": "constant",
    "voxelwise_psnr_db": "voxel-wise",
    "gain_db": "gain",
    "ssim": "SSIM",
    "crop_psnr_db": "crop PSNR",
    "crop_ssim": "crop SSIM",
}

Scores = dict[str, float]


@dataclass(frozen=True, eq=False)
class ScoredPair:
    """`pseudo` is in HU on the pair's grid. `scores` has the keys of `COLUMNS`; `gain_db` is over both baselines."""

    record: PairRecord
    pair: PreparedPair
    pseudo: Volume
    scores: Scores


def score_pairs(
    weights: str | Path | None, records: Iterable[PairRecord], device: str | None = None
) -> Iterator[ScoredPair]:
    model = load_model(weights, device)
    for record in records:
        pair = read_pair(record.folder)
        pseudo = translate(pair.us, pair.fov, model, depth_axis_of_pair(record.details, pair.us))
        scores = compare(pseudo, pair.ct, pair.fov.array) | baselines(pair.us, pair.ct, pair.fov.array)
        scores["gain_db"] = scores["psnr_db"] - max(scores["constant_psnr_db"], scores["voxelwise_psnr_db"])
        yield ScoredPair(record, pair, pseudo, scores)


def mean_scores(rows: Sequence[Scores]) -> Scores:
    """A crop that is too thin for SSIM is left out of its mean."""
    return {key: fmean([row[key] for row in rows if not math.isnan(row[key])] or [math.nan]) for key in COLUMNS}


def table(rows: Mapping[str, Scores]) -> str:
    width = max(map(len, rows))
    lines = [" " * width + "".join(f"{title:>12}" for title in COLUMNS.values())]
    for name, scores in rows.items():
        lines.append(
            f"{name:<{width}}" + "".join(f"{scores[key]:12.{2 if key.endswith('db') else 3}f}" for key in COLUMNS)
        )
    return "\n".join(lines)
