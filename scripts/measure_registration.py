"""How the landmark fit and its checks do on real points: RESECT's 22 sets of MR and ultrasound landmarks."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from skimage.transform import estimate_transform

from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.volume import transform_points
from sonosynth.pseudoct.registration import register

DRAWS = 10
TRUSTED_POINTS = 7
SLIPS_MM = (5, 10, 20)


def trial(us: np.ndarray, mr: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
    points, untouched = Landmarks(us), register(Landmarks(us), Landmarks(mr))
    found = {
        "untouched: an outlier is flagged": any(pair.outlier for pair in untouched.pairs),
        "untouched: called shuffled": untouched.suggested_order is not None,
    }
    for slip_mm in SLIPS_MM:
        slipped, index, direction = mr.copy(), rng.integers(len(us)), rng.normal(size=3)
        slipped[index] += slip_mm * direction / np.linalg.norm(direction)
        found[f"a point moved {slip_mm} mm is flagged"] = register(points, Landmarks(slipped)).pairs[index].outlier
    order = rng.permutation(len(us))
    suggested = register(points, Landmarks(mr[order])).suggested_order
    is_right = suggested == tuple(np.argsort(order))
    return found | {"shuffled: the right order": is_right, "shuffled: a wrong order": bool(suggested) and not is_right}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the .tag files")
    paths, rng = sorted(parser.parse_args().folder.glob("*.tag")), np.random.default_rng(0)
    sets = [[read_landmarks(path, tag_volume=volume).points_ras for volume in (2, 1)] for path in paths]
    gap_mm = max(
        np.abs(
            transform_points(register(Landmarks(us), Landmarks(mr), rigid=kind == "euclidean").us_to_ct, us)
            - estimate_transform(kind, us, mr)(us)
        ).max()
        for us, mr in sets
        for kind in ("similarity", "euclidean")
    )
    print(f"{len(sets)} sets: the fits differ from scikit-image's by {gap_mm:.1e} mm at most")
    for title, count in (("all points", None), (f"{TRUSTED_POINTS} points", TRUSTED_POINTS)):
        totals: Counter[str] = Counter()
        for us, mr in sets * DRAWS:
            chosen = rng.permutation(len(us))[:count]
            totals.update({name: int(happened) for name, happened in trial(us[chosen], mr[chosen], rng).items()})
        print(f"{title}, {len(sets) * DRAWS} trials")
        for name, total in totals.items():
            print(f"  {name:36}{total / len(sets) / DRAWS:7.1%}")


if __name__ == "__main__":
    main()
