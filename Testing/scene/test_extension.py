"""What Slicer and its Extensions Index show of the modules."""

import ast
import json
import re

import pytest
import slicer
from PIL import Image

from host import studies, user
from host.application import CHECKOUT

MODULES = ("USSimulation", "USLesionEditor", "USPseudoCT")
SOURCES = [path for folder in (*MODULES, "sonosynth/scene") for path in sorted((CHECKOUT / folder).rglob("*.py"))]


def calls_of(name):
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == name:
                yield f"{path.name}:{node.lineno}", node.args[0]


def test_translated_strings_are_literals_and_refusals_are_translated():
    assert len(list(calls_of("_"))) > 100
    assert not [place for place, text in calls_of("_") if not isinstance(text, ast.Constant)]
    bare = [
        place
        for place, text in calls_of("InputError")
        for part in (text.values if isinstance(text, ast.JoinedStr) else [text])
        if isinstance(part, ast.Constant) and re.search(r"[a-z]+ [a-z]+", part.value)
    ]
    assert not bare


def test_the_index_entry_agrees_with_cmake():
    entry = json.loads((CHECKOUT / "Resources" / "SonoSynth.json").read_bytes())
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (CHECKOUT / "CMakeLists.txt").read_text("utf-8")))
    assert (entry["category"], entry["build_dependencies"] or "NA") == (cmake["CATEGORY"], cmake["DEPENDS"])


def test_sample_data_offers_both_samples_and_a_saved_study_is_live_unopened(tmp_path, monkeypatch):
    def start_slicer():
        slicer.app.unload_modules()
        slicer.app.load_module("USPseudoCT")
        slicer.app.complete_startup()

    start_slicer()
    sources = {source.sampleName: source for source in slicer.modules.sampleDataSources["SonoSynth"]}
    assert sorted(sources) == ["Abdomen to scan", "Kidney ultrasound and CT"]
    for source in sources.values():
        with Image.open(source.thumbnailFileName) as thumbnail:
            assert thumbnail.size == (192, 128)

    us, ct = studies.add_volumes()
    study = slicer.util.getModuleLogic("USPseudoCT")
    study.choose("Ultrasound", us)
    study.choose("CT", ct)
    study.choose("UltrasoundLandmarks", studies.add_points(studies.US_POINTS, "On US"))
    study.choose("CTLandmarks", studies.add_points(studies.CT_POINTS, "On CT"))
    user.save_close_and_reopen(tmp_path / "scene.mrb", start_slicer)
    slicer.util.updateMarkupsControlPointsFromArray(slicer.util.getNode("On CT"), studies.CT_POINTS + 5)
    user.idle()
    assert studies.world_points(slicer.util.getNode("On US")) == pytest.approx(studies.CT_POINTS + 5, abs=1e-3)

    opened = []
    monkeypatch.setattr(slicer.util, "selectModule", opened.append)  # the host has no main window
    sources["Abdomen to scan"].customDownloader(sources["Abdomen to scan"])
    assert (opened, studies.layers("Red")[0]) == (["USSimulation"], "Ultrasound")
