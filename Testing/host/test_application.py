import os
import subprocess
import sys

import ctk
import pytest
import slicer

from host import user
from host.application import CHECKOUT

HIDDEN_FAILURES = """
from host.fixtures import *
import qt, vtk

def test_slot():
    button = qt.QPushButton()
    button.clicked.connect(lambda: 1 / 0)
    button.click()

def test_observer(scene):
    node = scene.AddNewNodeByClass("vtkMRMLTextNode")
    node.AddObserver(vtk.vtkCommand.ModifiedEvent, lambda *_: [][0])
    node.Modified()

def test_vtk_error(scene):
    scene.AddNewNodeByClass("vtkMRMLNoSuchNode")

def test_clean(scene):
    scene.AddNewNodeByClass("vtkMRMLTextNode")
"""


def test_an_exception_in_a_slot_or_observer_and_a_vtk_error_each_fail_their_test(tmp_path):
    (tmp_path / "test_hidden.py").write_text(HIDDEN_FAILURES)
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "Testing")}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rE"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    failed = {
        line.split("::")[1].split()[0] for line in run.stdout.splitlines() if line.startswith("ERROR test_hidden.py::")
    }
    assert run.returncode == 1
    assert failed == {"test_slot", "test_observer", "test_vtk_error"}
    assert all(cause in run.stdout for cause in ("ZeroDivisionError", "IndexError", "vtkMRMLNoSuchNode"))


def test_members_that_nobody_implemented_raise():
    for owner, name in [(slicer.app, "layoutManager"), (ctk.ctkSliderWidget(), "setRange"), (slicer, "getNode")]:
        with pytest.raises(AttributeError):
            getattr(owner, name)


@pytest.mark.parametrize(
    ("widget", "cause"),
    [
        ('class="ctkSliderWidget"><property name="sufix"><string>mm</string></property>', "sufix"),
        ('class="ctkRangeWidget">', "no stand-in"),
    ],
)
def test_a_ui_file_may_use_only_known_widgets_and_properties(tmp_path, widget, cause):
    path = tmp_path / "panel.ui"
    path.write_text(f'<ui version="4.0"><widget name="depth" {widget}</widget></ui>')
    with pytest.raises((AttributeError, NotImplementedError), match=cause):
        slicer.util.loadUI(str(path))


def test_a_node_selector_follows_the_scene(scene):
    selector, chosen = slicer.qMRMLNodeComboBox(), []
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    selector.showChildNodeTypes = False
    selector.noneEnabled = True
    selector.setMRMLScene(scene)
    selector.connect("currentNodeChanged(vtkMRMLNode*)", chosen.append)
    ct = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT")
    scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "Labels")

    user.choose(selector, "CT")
    assert selector.currentNodeID == ct.GetID()
    scene.RemoveNode(ct)
    assert chosen == [ct, None]
    selector.setMRMLScene(None)
