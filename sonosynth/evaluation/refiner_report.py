"""The scores of a refiner as JSON, as lines of text, and as a page with pictures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from sonosynth.evaluation.features import BACKBONE
from sonosynth.evaluation.paired_views import PROBE, PairedView
from sonosynth.evaluation.realism import Realism
from sonosynth.evaluation.refiner_checks import Outcome, RefinerCheck
from sonosynth.evaluation.refiner_table import Histograms, RefinerTable
from sonosynth.evaluation.refiner_views import REFINED, RefinerViews
from sonosynth.evaluation.report_files import Grid, Section, console_text, interval, write_report_files
from sonosynth.probe.scan_conversion import scan_converter
from sonosynth.scanning.gallery import gallery

FORMAT_VERSION = 1

_TABLE_NOTE = (
    f"Polar images against the real ones, by {BACKBONE}, with 95% bootstrap intervals. FID grows as sets shrink, so "
    "compare only equal counts. Chi-squared is the mean over all pairs with a real image, with the range of 95% of "
    "them; p tests whether the images lie as far from the real ones as those do from each other. The refiner's "
    "look changes with the seed from tumor to tumor, but for the row in one look, which keeps that of seed 0."
)
_HEALTHY_NOTE = "Livers with no tumor, against all real images, and against the real ones without a mass."
_CHECKS_NOTE = "Each frame against itself before refinement. CNR is the contrast-to-noise ratio."


@dataclass(frozen=True)
class RefinerScores:
    """`inputs` says, in users' words, what was scored. `table` is None when there were no real images."""

    inputs: dict[str, str]
    checks: list[RefinerCheck]
    table: RefinerTable | None


def write_report(scores: RefinerScores, views: RefinerViews, folder: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, "backbone": BACKBONE, **asdict(scores)}
    write_report_files(folder, "Refiner scores", scores.inputs, _sections(scores), _pictures(scores, views), stored)


def as_text(scores: RefinerScores) -> str:
    return console_text(grid for _, _, grid in _sections(scores))


def before_and_after(view: PairedView, engines: Sequence[str]) -> np.ndarray:
    rows = [engine + ending for ending in ("", REFINED) for engine in engines]
    return gallery({row: scan_converter(PROBE).picture(view.images[row]) for row in rows}, max(len(engines), 2))


def _pictures(scores: RefinerScores, views: RefinerViews) -> Iterator[tuple[str, np.ndarray]]:
    """The first view of each kind, whatever it looks like, and each lesion's worst."""
    by_subject: dict[str | None, list[PairedView]] = {}
    for view in (*views.livers, *views.tumors, *views.lesions):
        by_subject.setdefault(view.subject, []).append(view)
    for subject, (first, *_) in by_subject.items():
        yield f"{subject}: the first view", before_and_after(first, views.engines)
    for check in scores.checks:
        if check.subject is not None and check.outcomes:
            engine, outcome = min(check.outcomes.items(), key=lambda item: item[1].figures["least"])
            title = f"{check.name}: the worst view, where {engine} keeps {outcome.figures['least']:.0%} of its CNR"
            yield title, before_and_after(by_subject[check.subject][outcome.worst or 0], views.engines)


def _sections(scores: RefinerScores) -> list[Section]:
    checks = ("Fidelity", _CHECKS_NOTE, _checks(scores.checks))
    if (table := scores.table) is None:
        return [checks]
    headings = ["Counts", "FID ↓", "KID x1000 ↓"]
    mixed = [[name, *_realism(row.realism), *_liver(row.liver)] for name, row in table.rows.items()]
    mixed.append(["real images", "", "", "", *_liver(table.real_liver)])
    healthy = [
        [name, *_realism(row.healthy), *_realism(row.healthy_against_healthy)]
        for name, row in table.rows.items()
        if row.healthy is not None
    ]
    return [
        ("Against real images", _TABLE_NOTE, [["", *headings, "Liver chi-squared ↓", "p"], *mixed]),
        ("Healthy livers only", _HEALTHY_NOTE, [["Healthy only", *headings, "No mass", *headings[1:]], *healthy]),
        checks,
    ]


def _realism(realism: Realism | None) -> list[str]:
    if realism is None:
        return ["not measured", "", ""]
    return [" and ".join(map(str, realism.counts)), interval(realism.fid, 2), interval(realism.kid, 2)]


def _liver(liver: Histograms | None) -> list[str]:
    if liver is None:
        return ["not measured", ""]
    return [interval(liver.distance, 2), "" if liver.p is None else f"{liver.p:.2g}"]


def _checks(checks: Sequence[RefinerCheck]) -> Grid:
    def cells(outcome: Outcome) -> list[str]:
        figures = ", ".join(f"{name} {figure:.3g}" for name, figure in outcome.figures.items())
        return [str(outcome.views), "met" if outcome.met else "MISSED", figures]

    lines = [["Check", "Engine", "Views", "Result", "Figures", "Rule"]]
    for check in checks:
        found = [[engine, *cells(outcome)] for engine, outcome in check.outcomes.items()]
        first, *others = found or [["", "0", "not measured", ""]]
        lines += [[check.name, *first, check.rule], *(["", *line, ""] for line in others)]
    return lines
