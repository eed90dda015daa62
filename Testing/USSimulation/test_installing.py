"""The offer to install packages. The stand-ins have the signatures of Slicer 5.12.3 and of its PyTorch extension."""

import sys
import types
from subprocess import CalledProcessError

import pytest
import slicer

from host import studies, user
from sonosynth.scene import installing


class Installers:
    """`answer` is the user's at each question, or an error to raise."""

    def __init__(self):
        self.present, self.calls, self.answer, self.meanwhile = set(), [], True, lambda: None

    def _asked(self, *call):
        self.calls.append(call)
        self.meanwhile()
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer

    def installTorch(self, askConfirmation=False, forceComputationBackend=None, torchVersionRequirement=None):
        assert (askConfirmation, forceComputationBackend) == (True, None)
        if self._asked("torch", torchVersionRequirement):
            self.present.add("torch")

    def pip_ensure(self, requirements, *, requester=None):
        assert requester
        if not self._asked("pip", *requirements):
            raise RuntimeError("User declined package installation")
        self.present.update(requirement.partition(">")[0] for requirement in requirements)

    def installExtensionFromServer(self, name, restart, /):
        return self._asked("extension", name, restart)


@pytest.fixture(autouse=True)
def installers(monkeypatch):
    found = Installers()
    monkeypatch.setattr(installing, "find_spec", lambda package: package in found.present or None)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", types.SimpleNamespace(PyTorchUtilsLogic=lambda: found))
    monkeypatch.setitem(sys.modules, "slicer.packaging", found)
    monkeypatch.setattr(slicer.app, "extensionsManagerModel", lambda: found, raising=False)
    return found


def test_an_engine_without_torch_is_refused_and_chosen_once_it_is_installed(installers, ui, scan):
    user.choose(ui.engine_choice, "SDM")
    assert ui.message.text == "SDM needs torch and safetensors: click Install, under Engine."
    assert (ui.engine_choice.currentText, scan.controls.engine, installers.calls) == ("Ray-caster", "raycast", [])

    seen = []
    installers.meanwhile = lambda: seen.append((ui.engine_progress.visible, ui.install.enabled))
    user.click(ui.install)
    assert installers.calls == [("torch", ">=2.2,<2.16"), ("pip", "safetensors")]
    assert seen == [(True, False)] * 2
    assert (ui.engine_choice.currentText, ui.message.text) == ("SDM", "")
    assert (ui.install.visible, ui.engine_progress.visible) == (False, False)


def test_refine_is_ticked_once_its_packages_are_installed(installers, ui):
    pytest.importorskip("torch")
    user.click(ui.refine_choice)
    assert (ui.message.text[:18], ui.refine_choice.checked) == ("Refine needs torch", False)
    user.click(ui.install)
    assert (ui.refine_choice.checked, len(installers.calls)) == (True, 2)


def test_the_pseudo_ct_waits_for_its_packages(installers, open_module):
    ui = open_module("USPseudoCT").panel.ui
    studies.add_volumes()
    user.choose(ui.us, "US")
    assert not ui.run.enabled
    user.click(ui.install)
    assert installers.calls == [("torch", ">=2.2,<2.16"), ("pip", "safetensors", "monai>=1.4")]
    assert (ui.run.enabled, ui.install.visible) == (True, False)


@pytest.mark.parametrize(("torch", "fits"), [("2.15.1+cu130", True), ("2.16.0", False), ("2.1.2", False)])
def test_monai_is_installed_only_beside_a_torch_that_it_works_with(installers, open_module, monkeypatch, torch, fits):
    installers.present.add("torch")
    monkeypatch.setattr(installing, "version", {"torch": torch}.get)
    ui = open_module("USPseudoCT").panel.ui
    user.click(ui.install)
    assert (bool(installers.calls), f"not work with torch {torch}" in ui.message.text) == (fits, not fits)


@pytest.mark.parametrize(
    ("present", "answer", "message"),
    [
        (set(), False, "Not installed: torch"),
        ({"torch"}, False, "declined"),
        (set(), CalledProcessError(1, "pip"), "installation failed"),
    ],
)
def test_declining_or_failing_stops_there_and_can_be_tried_again(installers, ui, present, answer, message):
    installers.present, installers.answer = present, answer
    user.click(ui.install)
    assert message in ui.message.text
    assert (len(installers.calls), ui.install.enabled, ui.engine_progress.visible) == (1, True, False)
    installers.answer = True
    user.click(ui.install)
    assert (ui.message.text, ui.install.visible, ui.engine_choice.currentText) == ("", False, "Ray-caster")


@pytest.mark.parametrize(("answer", "message"), [(True, "restart Slicer"), (False, "Extensions Manager")])
def test_the_pytorch_extension_is_offered_if_it_is_absent(installers, ui, monkeypatch, answer, message):
    monkeypatch.setitem(sys.modules, "PyTorchUtils", None)
    installers.answer = answer
    user.click(ui.install)
    assert installers.calls == [("extension", "PyTorch", False)]
    assert message in ui.message.text
