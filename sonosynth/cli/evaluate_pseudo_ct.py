"""Score a pseudo-CT model on prepared pairs: PSNR and SSIM, beside the best constant and voxel-wise mapping."""

from __future__ import annotations

import argparse
import json
import math
import sys
from pathlib import Path

from sonosynth.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="a prepared pair, or a folder of them")
    parser.add_argument(
        "--split", type=str.lower, choices=("train", "val", "test", "all"), help="test if there are any, or else all"
    )
    parser.add_argument("--model", type=Path, metavar="FILE", help="in place of the shipped one")
    parser.add_argument("--device", type=str.lower, help="auto (the default), cpu, cuda or mps")
    parser.add_argument("--json", action="store_true", help="print every pair's scores as JSON")


def run(arguments: argparse.Namespace) -> None:
    from sonosynth.evaluation.pseudoct_report import mean_scores, score_pairs, table
    from sonosynth.pseudoct.model_description import describe_model
    from sonosynth.pseudoct.pair_files import list_pairs

    description, records = describe_model(arguments.model), list_pairs(arguments.data)
    split = arguments.split or ("test" if any(record.split == "test" for record in records) else "all")
    records = [record for record in records if split in ("all", record.split)]
    if not records:
        raise InputError(f"{arguments.data} holds no {split} pair: choose another --split.")
    pairs = {each.record.name: each.scores for each in score_pairs(arguments.model, records, arguments.device)}
    patients = {
        patient: mean_scores([pairs[record.name] for record in records if record.patient == patient])
        for patient in sorted({record.patient for record in records})
    }
    mean = mean_scores(list(patients.values()))
    if known := sorted(description.patients & patients.keys()):
        print(f"sonosynth: the model was trained on {', '.join(known)}, which flatters it.", file=sys.stderr)
    print(f"sonosynth: {description.notice}", file=sys.stderr)
    if arguments.json:
        report: dict[str, object] = {"format": "sonosynth-pseudo-ct-scores-1", "split": split, "mean": _plain(mean)}
        for name, rows in (("patients", patients), ("pairs", pairs)):
            report[name] = {key: _plain(scores) for key, scores in rows.items()}
        print(json.dumps(report, indent=1))
    else:
        print(f"Pairs: {len(pairs)} ({split}). PSNR in dB; -200 to 300 HU; inside the field of view but for 'crop'.")
        print(table(patients | {"mean of patients": mean}))


def _plain(scores: dict[str, float]) -> dict[str, float | None]:
    return {key: None if math.isnan(value) else round(value, 4) for key, value in scores.items()}
