import pytest

from host import cases, user
from host.fixtures import *  # noqa: F403


@pytest.fixture
def module(open_module):
    return open_module("USSimulation")


@pytest.fixture
def ui(module):
    return module.panel.ui


@pytest.fixture
def scan(module):
    return module.logic


@pytest.fixture
def labels(ui, scan):
    """The block's segmentation node, being scanned across the middle of its front by the built-in probe."""
    node = cases.add_labels(cases.block_labels())
    user.click(ui.detail)
    user.choose(ui.segmentation, "Organs")
    scan.probe.put(cases.across_the_front())
    scan.update()
    return node
