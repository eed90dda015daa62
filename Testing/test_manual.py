"""The manual's examples run as written, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from manual_examples import ROOT, follow

from sonosynth.cli.main import COMMANDS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROMISED_FILES = {
    "commands": ["kidney.png", "from-ct/images/0009.png"],
    "lesions": ["healthy.seg.nrrd"],
    "breathing": ["states/ct_7.nii.gz"],
    "phantom": [],
    "export": ["kidney.dcm", "path.mrb", "clip.seq.nrrd"],
    "registration": ["us_to_ct.tfm", "pairs/from-python/pair.json"],
    "for-clinicians": ["stone.png", "tumor.dcm", "breath.gif"],
    "for-registration": ["us_to_ct.tfm", "pairs/phantom/ct.nrrd", "pseudo-ct.nrrd"],
    "for-batches": ["results/results.csv", "results/dark/tumor/labels.seg.nrrd", "results/dark/simulate/poses.csv"],
    "own-data": ["run/curves.png", "run/samples", "liver.png"],
}


@pytest.mark.parametrize("page", PROMISED_FILES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page)
    assert not [name for name in PROMISED_FILES[page] if not Path(name).exists()]


def links_of(page):
    """Each link's file and anchor."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in links]


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_to_a_file_and_its_heading():
    assert not [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]


def test_the_readme_lists_every_page():
    assert not set(PAGES[1:]) - {path for path, _ in links_of(PAGES[0])}


def test_every_command_is_listed():
    assert set(COMMANDS) <= set(re.findall(r"`([\w-]+)", (ROOT / "docs" / "commands.md").read_text("utf-8")))
