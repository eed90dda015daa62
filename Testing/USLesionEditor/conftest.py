import pytest

from host import cases, user
from host.fixtures import *  # noqa: F403


@pytest.fixture
def module(open_module):
    return open_module("USLesionEditor")


@pytest.fixture
def ui(module):
    return module.panel.ui


@pytest.fixture
def editor(module):
    return module.logic


@pytest.fixture
def scan(editor):
    return editor.scan


@pytest.fixture
def labels(ui):
    """The phantom's segmentation node, chosen in the panel."""
    node = cases.add_labels(cases.phantom().labels)
    user.choose(ui.segmentation, "Organs")
    return node


@pytest.fixture
def block(ui, scan):
    """The block's segmentation node, scanned across the middle of its front."""
    node = cases.add_labels(cases.block_labels())
    scan.set_controls(detail=False)
    user.choose(ui.segmentation, "Organs")
    scan.probe.put(cases.across_the_front())
    scan.update()
    return node
