"""Compare the fans that `sonosynth adapt` finds with those that a folder's index.csv gives."""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path

import numpy as np
from PIL import Image

from sonosynth.errors import InputError
from sonosynth.evaluation.fan_finding import find_fan
from sonosynth.evaluation.real_fans import Fan
from sonosynth.images.tables import read_table


def corners(fan: Fan) -> np.ndarray:
    turns = np.exp(1j * np.radians([fan.left_deg, fan.right_deg]))
    return fan.apex_y + 1j * fan.apex_x + np.outer([fan.r_inner, fan.r_outer], turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="holds index.csv and images/")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    rows = read_table(arguments.real / "index.csv", ("id", "split", "fan_ok"))
    rows = [row for row in rows if row.text("split") == arguments.split and row.number("fan_ok") == 1]
    errors = []
    for row in rows:
        given = Fan(*(row.number(field.name) for field in fields(Fan)))
        try:
            found = find_fan(np.asarray(Image.open(arguments.real / "images" / f"{row.text('id')}.jpg").convert("L")))
        except InputError as error:
            print(f"{row.text('id')}: {error}")
            continue
        errors.append(np.abs(corners(found[0]) - corners(given)).max() / (given.r_outer - given.r_inner))
        if errors[-1] > 0.1:
            print(f"{row.text('id')}: {errors[-1]:.0%} off")
    median, high = np.percentile(errors, [50, 90])
    print(f"Found {len(errors)} of {len(rows)} fans.")
    print(f"The worst corner is off by {median:.1%} of the fan's depth in the median, and under {high:.1%} in 90%.")


if __name__ == "__main__":
    main()
