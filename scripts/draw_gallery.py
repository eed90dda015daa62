"""Redraw the manual's pictures of the eight views and the three probes."""

from __future__ import annotations

import argparse
from pathlib import Path

from PIL import Image

from sonosynth import Anatomy, Simulator
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.probe.geometry import PROBES
from sonosynth.scanning.gallery import gallery

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="a folder with labels.nii.gz, labels.json and ct.nii.gz")
    case = parser.parse_args().case
    phantom = make_phantom()
    sample = Anatomy(phantom.labels, phantom.ct)
    patient = Anatomy.load(case / "labels.nii.gz", case / "ct.nii.gz", case / "labels.json")
    sheets = {}
    for source, simulator in {"patient": Simulator(patient), "phantom": Simulator(sample)}.items():
        frames = {name: simulator.render(simulator.standard_view(name)) for name in simulator.available_views()}
        sheets[f"views-{source}"] = gallery({name: frame.image for name, frame in frames.items()})
    sheets["views-named"] = gallery({name: frame.overlay() for name, frame in frames.items()})
    pose = frames["gallbladder"].probe_to_ras
    sheets["probes"] = gallery(
        {kind: Simulator(sample, probe=probe).render(pose).image for kind, probe in PROBES.items()}
    )
    for name, sheet in sheets.items():
        Image.fromarray(sheet).save(IMAGES / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
