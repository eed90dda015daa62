"""`sonosynth evaluate engines` from end to end, with stand-ins for Inception and VGG16."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from sonosynth.cli.main import main
from sonosynth.evaluation.fidelity import TRIALS
from sonosynth.images.writing import write_segmentation
from sonosynth.synthesis.shipped import shipped_weights
from sonosynth.synthesis.weights_header import read_description

NAME = "a&b <img src=x>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.texts, self.pictures = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_data(self, data):
        self.texts.append(data)

    def handle_starttag(self, tag, attributes):
        self.pictures += [dict(attributes)["src"]] if tag == "img" else []


@pytest.fixture(scope="module")
def cases(sample_case, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    write_segmentation(sample_case.labels, folder / NAME / "labels.seg.nrrd")
    return folder


def evaluate(*arguments):
    return main(["evaluate", "engines", *arguments])


@pytest.mark.usefixtures("stand_in_judges")
def test_the_shipped_engines_are_scored_and_the_report_keeps_names_as_text(cases, tmp_path, capsys):
    pytest.importorskip("torch")
    assert evaluate("--cases", cases, "--views", 8, "--lesions", 0, "-o", tmp_path) == 0

    scores = json.loads((tmp_path / "scores.json").read_text())
    rows = scores["table"]["rows"]
    assert (scores["format_version"], scores["inputs"]["patients"]) == (1, NAME)
    assert {"pix2pix", "sdm", "flat grey", "raycast, other seed", "sdm, other seed"} <= rows.keys()
    for engine in ("pix2pix", "sdm"):
        assert len(rows[engine]["mae"]["by_image"]) == 8
        assert rows[engine]["mae"]["value"] < rows[f"{engine}, other seed"]["mae"]["value"]
        assert rows[engine]["miou"]["value"] > rows["flat grey"]["miou"]["value"]
    page = Page(tmp_path / "report.html")
    assert NAME in page.texts
    assert f"{rows['sdm']['mae']['value']:.2f} ± {rows['sdm']['mae']['deviation']:.2f}" in page.texts
    assert {np.asarray(Image.open(tmp_path / name)).shape for name in page.pictures} == {(480, 4 * 640, 3)}
    printed = capsys.readouterr().out
    assert "not measured" in printed
    assert all(line.isascii() for line in printed.splitlines()[:-1])


def test_the_ray_caster_draws_every_trial_as_named(cases, tmp_path):
    assert evaluate("--cases", cases, "--engines", "--checks-only", "--views", 32, "--lesions", 1, "-o", tmp_path) == 0
    checks = {check["name"]: check for check in json.loads((tmp_path / "scores.json").read_text())["checks"]}
    assert all(check["views"] for check in checks.values())
    assert checks["gallbladder"]["values"]["raycast"] < 25
    for name in TRIALS.keys() - {"30 mm isoechoic tumor"}:
        sign = 1 if any(word in name for word in ("hyperechoic", "stone", "polyp")) else -1
        assert sign * checks[name]["values"]["raycast"] > 8, name


def test_a_patient_that_the_weights_were_trained_on_is_pointed_out(tmp_path, capsys):
    name = read_description(shipped_weights("pix2pix"), "pix2pix")[1]["training_patients"][0]
    (tmp_path / name).mkdir()
    (tmp_path / name / "labels.nrrd").touch()  # the warning comes before the patient is read
    evaluate("--cases", tmp_path, "--checks-only", "-o", tmp_path / "scores")
    assert f"pix2pix was trained or validated on {name}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--views", 3], "number of views is 3"),
        (["--engines", "gan"], "'gan'"),
        (["--engines", "sdm", "SDM=other"], "at most once"),
        (["--engines", "sdm=absent.safetensors"], "absent.safetensors is not a file"),
        (["--patients", "nobody"], "no case 'nobody'"),
        (["--cache", __file__], "not a folder"),
    ],
)
def test_bad_options_are_refused_before_any_scan(cases, tmp_path, capsys, options, message):
    assert evaluate("--cases", cases, *options, "-o", tmp_path / "scores") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "scores").exists()
