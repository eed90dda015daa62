"""The scores of the engines as JSON, as lines of text, and as a page with pictures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from sonosynth.anatomy.tissues import TISSUE_TO_COLOR
from sonosynth.evaluation.engine_table import Mean, Table
from sonosynth.evaluation.features import BACKBONE
from sonosynth.evaluation.fidelity import Check
from sonosynth.evaluation.paired_views import FLAT_GREY, OTHER_SEED, PROBE, REFERENCE, PairedView
from sonosynth.evaluation.perceptual import LPIPS_BACKBONE
from sonosynth.evaluation.realism import Estimate
from sonosynth.evaluation.report_files import Grid, Section, console_text, interval, write_report_files
from sonosynth.probe.scan_conversion import scan_converter
from sonosynth.scanning.gallery import gallery

FORMAT_VERSION = 1

_SIGNIFICANT = 0.05
_HEADINGS = {
    "mae": ("MAE ↓", 2),
    "mse": ("MSE ↓", 0),
    "psnr": ("PSNR ↑", 2),
    "ssim": ("SSIM ↑", 3),
    "miou": ("mIoU ↑", 3),
    "lpips": ("LPIPS ↓", 3),
    "fid": ("FID ↓", 3),
    "kid": ("KID x1000 ↓", 3),
    "miou_true": ("mIoU, true labels ↑", 3),
}
_TABLE_NOTE = (
    "Each row against the ray-caster, on polar images: mean ± standard deviation, or value [95% bootstrap interval]. "
    "Compact networks get the reference's own speckle as an input, except in the rows marked other seed. For that "
    "reason, and as the ray-caster and the patients are not the paper's, these figures "
    "are not like for like with the paper's Table 1. mIoU leaves out a class that neither map of an image holds. "
    f"FID and KID use {BACKBONE}, and LPIPS {LPIPS_BACKBONE}. KID can be negative between sets of the same views."
)


@dataclass(frozen=True)
class EngineScores:
    """`inputs` says, in users' words, what was scored. `table` is None when only the checks were run."""

    inputs: dict[str, str]
    checks: list[Check]
    table: Table | None


def write_report(scores: EngineScores, paired: Sequence[PairedView], folder: Path) -> None:
    """The pictures show the first view of each subject, whatever it looks like."""
    firsts = {view.subject: view for view in reversed(paired)}
    subjects = dict.fromkeys(view.subject for view in paired)
    pictures = ((subject, side_by_side(firsts[subject])) for subject in subjects)
    stored = {"format_version": FORMAT_VERSION, "backbones": {"fid": BACKBONE, "lpips": LPIPS_BACKBONE}}
    write_report_files(folder, "Engine scores", scores.inputs, _sections(scores), pictures, stored | asdict(scores))


def as_text(scores: EngineScores) -> str:
    grids = [_checks(scores.checks)]
    if scores.table is not None:
        grids.insert(0, [list(line) for line in zip(*_table(scores.table), strict=True)])
    return console_text(grids)


def side_by_side(view: PairedView) -> np.ndarray:
    converter = scan_converter(PROBE)
    tiles = {"tissues": TISSUE_TO_COLOR[converter.labels(view.tissues)]}
    for row, polar in view.images.items():
        if row != FLAT_GREY and not row.endswith(OTHER_SEED):
            tiles[row] = np.dstack([converter.picture(polar)] * 3)
    return gallery(tiles)


def _sections(scores: EngineScores) -> list[Section]:
    checks = ("Fidelity", "A contrast is a lesion's mean grey less that of a ring around it.", _checks(scores.checks))
    if (table := scores.table) is None:
        return [checks]
    by_class = table.segmenter.iou_by_class
    segmenter_note = (
        f"On the ray-caster's images against the true labels, its mIoU is {_cell(table.segmenter.miou, 3)}. "
        "Below, each class's pixels are pooled over all the images."
    )
    tests_note = "The p of a one-tailed signed-rank test that the first is better than the second; * is under 0.05."
    return [
        ("Against the ray-caster", _TABLE_NOTE, _table(table)),
        checks,
        ("Wilcoxon tests", tests_note, _tests(table)),
        (
            "The segmenter",
            segmenter_note,
            [["Class", "IoU"], *([name, f"{iou:.2f}"] for name, iou in by_class.items())],
        ),
    ]


def _table(table: Table) -> Grid:
    lines = [
        [row, *(_cell(estimates[metric], digits) for metric, (_, digits) in _HEADINGS.items())]
        for row, estimates in table.rows.items()
    ]
    return [["", *(heading for heading, _ in _HEADINGS.values())], *lines]


def _cell(estimate: Estimate, digits: int) -> str:
    if isinstance(estimate, Mean):
        return f"{estimate.value:.{digits}f} ± {estimate.deviation:.{digits}f}"
    return interval(estimate, digits)


def _tests(table: Table) -> Grid:
    lines: dict[str, list[str]] = {}
    for test in table.wilcoxon:
        if test.row != FLAT_GREY and (test.other == FLAT_GREY or _same_speckle(test.row, test.other)):
            cell = f"{test.p:.2g}{'*' * (test.p < _SIGNIFICANT)}"
            lines.setdefault(f"{test.row} > {test.other}", []).append(cell)
    headings = [_HEADINGS[metric][0] for metric in dict.fromkeys(test.metric for test in table.wilcoxon)]
    return [["", *headings], *([pair, *cells] for pair, cells in lines.items())]


def _same_speckle(row: str, other: str) -> bool:
    return row.endswith(OTHER_SEED) == other.endswith(OTHER_SEED)


def _checks(checks: Sequence[Check]) -> Grid:
    rows = list(dict.fromkeys(row for check in checks for row in check.values))

    def cell(check: Check, row: str) -> str:
        if not check.views:
            return "not measured"
        return f"{check.values[row]:.3g}" + ("" if row == REFERENCE or check.met[row] else " MISSED")

    lines = [[check.name, str(check.views), *(cell(check, row) for row in rows), check.rule] for check in checks]
    return [["Check", "Views", *rows, "Rule"], *lines]
