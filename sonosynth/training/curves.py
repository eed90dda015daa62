"""A run's losses and validation scores, as a table and a picture."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sonosynth.images.outputs import atomic_path
from sonosynth.images.writing import write_picture

_WIDTH, _PANEL_HEIGHT = 640, 170
_LEFT, _RIGHT, _ABOVE, _BELOW = 70, 20, 26, 22


def write_curves(rows: list[dict[str, float]], folder: Path) -> None:
    """Write curves.csv, and curves.png with a panel for each loss and one for the score."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    with atomic_path(folder / "curves.csv") as partial, partial.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, names)
        table.writeheader()
        table.writerows(rows)
    panels = [_panel(name, rows) for name in names if name not in ("step", "seconds", "rate_factor")]
    if panels:
        write_picture(np.concatenate(panels), folder / "curves.png")


def _panel(name: str, rows: list[dict[str, float]]) -> np.ndarray:
    steps, values = np.array([(row["step"], row[name]) for row in rows if name in row]).T
    last_step, low, high = rows[-1]["step"], values.min(), values.max()
    right, bottom = _WIDTH - _RIGHT, _PANEL_HEIGHT - _BELOW
    panel = Image.new("RGB", (_WIDTH, _PANEL_HEIGHT), "white")
    draw = ImageDraw.Draw(panel)
    draw.rectangle((_LEFT, _ABOVE, right, bottom), outline="lightgrey")
    draw.text((_LEFT, _ABOVE - 4), f"{name}: {values[-1]:.4g}", "black", anchor="ld")
    draw.text((_LEFT - 6, _ABOVE), f"{high:.4g}", "black", anchor="rm")
    draw.text((_LEFT - 6, bottom), f"{low:.4g}", "black", anchor="rm")
    draw.text((right, bottom + 4), f"step {last_step}", "black", anchor="ra")
    xs, ys = np.interp(steps, (0, last_step), (_LEFT, right)), np.interp(values, (low, high), (bottom, _ABOVE))
    points = np.column_stack([xs, ys])
    draw.line(points.ravel().tolist(), "steelblue", width=2)
    draw.ellipse([*(points[-1] - 3), *(points[-1] + 3)], "steelblue")
    return np.asarray(panel)
