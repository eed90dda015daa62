"""Fixtures for tests that need Slicer. A folder's conftest.py takes them with `from host.fixtures import *`."""

# ruff: noqa: ARG001 (a fixture names another in order to be set up after it, and torn down before)
import pytest
import slicer

from host import views
from host.problems import Problems

__all__ = ["green_view", "open_module", "problems", "red_view", "scene", "three_d_view"]


@pytest.fixture
def problems():
    with Problems() as collected:
        yield collected
        left = collected.take()
    if left:
        pytest.fail("\n".join(left), pytrace=False)


@pytest.fixture(autouse=True)
def scene(problems):
    """An empty scene. The test fails if a slot or an observer raises, or if VTK reports an error or a warning."""
    yield slicer.mrmlScene
    slicer.app.unload_modules()
    slicer.app.close_scene()
    slicer.app.processEvents()


@pytest.fixture
def open_module(scene):
    """Loads a module of the checkout by name, shows its panel and returns its Python widget."""

    def open_named(name):
        holder = slicer.app.load_module(name).widgetRepresentation()
        holder.show()
        holder.enter()
        slicer.app.processEvents()
        return holder.self()

    return open_named


@pytest.fixture
def red_view(scene):
    view = views.SliceView("Red")
    yield view
    view.close()


@pytest.fixture
def green_view(scene):
    view = views.SliceView("Green")
    yield view
    view.close()


@pytest.fixture
def three_d_view(scene):
    view = views.ThreeDView()
    yield view
    view.close()
