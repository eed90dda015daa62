"""`sonosynth evaluate refiner` from end to end, with a stand-in for Inception."""

import json

import numpy as np
import pytest
from PIL import Image

from sonosynth.cli.main import main
from sonosynth.images.writing import write_segmentation

pytest.importorskip("torch")


def evaluate(*arguments):
    return main(["evaluate", "refiner", *arguments])


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (folder / "images").mkdir()
    lines = ["id,split,fan_ok,apex_x,apex_y,left_deg,right_deg,r_inner,r_outer"]
    for number in range(9):
        pixels = np.random.default_rng(number).integers(0, 100 + number, (200, 200), np.uint8)
        Image.fromarray(pixels).save(folder / "images" / f"{number}.jpg")
        lines.append(f"{number},{'test' if number else 'val'},1,100,-20,-25,25,40,200")
    (folder / "index.csv").write_text("\n".join(lines))
    return folder


@pytest.mark.usefixtures("stand_in_judges")
def test_the_shipped_refiner_is_scored_and_reported(sample_case, real, tmp_path, capsys):
    write_segmentation(sample_case.labels, tmp_path / "<b>" / "labels.seg.nrrd")
    counts = ("--views", 8, "--frames", 8)
    assert evaluate("--cases", tmp_path, "--engines", "pix2pix", "--real", real, *counts, "-o", tmp_path / "out") == 0

    scores = json.loads((tmp_path / "out" / "scores.json").read_text())
    rows = scores["table"]["rows"]
    assert list(rows) == ["raycast", "raycast, refined", "pix2pix", "pix2pix, refined", "raycast, refined in one look"]
    assert rows["raycast"]["realism"]["fid"] != rows["raycast, refined"]["realism"]["fid"]
    assert rows["raycast"]["liver"] is None  # these real images have no masks
    assert "SHA-256" in scores["inputs"]["refiner"]
    assert all(list(check["outcomes"]) == ["raycast", "pix2pix"] for check in scores["checks"])
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert f"<td>{rows['pix2pix, refined']['realism']['kid']['value']:.2f} [" in page
    assert "6 mm polyp: the worst view" in page
    assert Image.open(tmp_path / "out" / "pictures" / "00.png").size == (1280, 960)
    assert "blob detector" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--views", 3], "number of views is 3"),
        (["--refiner-weights", "absent.safetensors"], "absent.safetensors is not a file"),
        (["--split", "val"], "real images in the split val is 1"),
        (["--split", "train"], "no split 'train'"),
    ],
)
def test_bad_options_are_refused_before_any_scan(real, tmp_path, capsys, options, message):
    assert evaluate("--phantom", "--real", real, *options, "-o", tmp_path / "scores") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
