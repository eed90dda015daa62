import pytest

from host import studies, user
from host.fixtures import *  # noqa: F403


@pytest.fixture
def module(open_module):
    return open_module("USPseudoCT")


@pytest.fixture
def ui(module):
    return module.panel.ui


@pytest.fixture
def study(module):
    return module.logic


@pytest.fixture
def volumes(ui):
    """The ultrasound's node and the CT's, both chosen."""
    nodes = studies.add_volumes()
    user.choose(ui.us, "US")
    user.choose(ui.ct, "CT")
    return nodes


@pytest.fixture
def lists(ui, volumes):  # noqa: ARG001
    """Exact landmarks on both volumes, chosen."""
    nodes = studies.add_points(studies.US_POINTS, "On US"), studies.add_points(studies.CT_POINTS, "On CT")
    user.choose(ui.us_landmarks, "On US")
    user.choose(ui.ct_landmarks, "On CT")
    return nodes
