"""The `qt` stand-in against answers recorded from PythonQt itself."""

import functools
import gc
import json
import pathlib
import sys

import numpy as np
import pytest
import qt

from host import user
from host.application import CHECKOUT

RECORDING = CHECKOUT.parent / "shared" / "sketches" / "pythonqt_behaviour.json"
NO_RECORDING = pytest.param(None, marks=pytest.mark.skip(reason="PythonQt's recorded answers are absent"), id="absent")
CASES = (
    [pytest.param(case, id=case["name"]) for case in json.loads(RECORDING.read_text())["cases"]]
    if RECORDING.is_file()
    else [NO_RECORDING]
)
DELIBERATELY_STRICTER = {
    "connect bad str": "ValueError",  # PythonQt only logs a misspelt signature
    "qt.Signal": "AttributeError",  # logic reports through Python callbacks
}


@pytest.mark.parametrize("case", CASES)
def test_answers_as_pythonqt_does_or_raises(case, monkeypatch):
    hook = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: hook.append(kind.__name__))
    names = {"qt": qt, "np": np, "gc": gc, "pathlib": pathlib, "functools": functools}
    names |= {"got": [], "hook": hook, "idle": user.idle}
    try:
        for statement in case["statements"]:
            exec(statement, names)
        answer = {"repr": repr(eval(case["expression"], names))}
    except Exception as error:
        answer = {"raises": type(error).__name__}

    if case["name"] in DELIBERATELY_STRICTER:
        assert answer == {"raises": DELIBERATELY_STRICTER[case["name"]]}
    else:
        assert answer == {key: case[key] for key in ("repr", "raises") if key in case}


def test_flags_combine_and_go_back_to_qt():
    item = qt.QTableWidgetItem("liver")
    item.setFlags(item.flags() & ~qt.Qt.ItemIsEditable)
    assert not item.flags() & qt.Qt.ItemIsEditable
    assert item.flags() & (qt.Qt.ItemIsEnabled | qt.Qt.ItemIsEditable) == qt.Qt.ItemIsEnabled


def test_a_disconnected_slot_is_not_called():
    button, calls = qt.QPushButton(), []
    button.clicked.connect(calls.append)
    button.click()
    assert button.clicked.disconnect(calls.append)
    button.click()
    assert calls == [False]


def test_overriding_a_virtual_method_is_refused():
    with pytest.raises(TypeError, match="eventFilter"):
        type("Filter", (qt.QObject,), {"eventFilter": lambda *_: False})
