"""Fixtures that every test folder shares."""

import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from sonosynth import Anatomy
from sonosynth.anatomy.phantom import make_phantom

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# slicer-core has no build past Python 3.13, so scripts/test.sh runs these in a second environment.
collect_ignore_glob = [] if find_spec("slicer") else ["host", "scene", "US*", "test_cmake.py"]

# MONAI, timm and torch's optimisers load Triton, which crashes a process only if that has rendered with OpenGL first.
with suppress(ImportError):
    import triton  # noqa: F401


@pytest.fixture(autouse=True)
def _outside_slicer(request, monkeypatch):
    """Collecting the modules' tests starts the test host. Tests without a scene must not be taken for Slicer's."""
    if "scene" not in request.fixturenames and "slicer" in sys.modules:
        monkeypatch.delattr(sys.modules["slicer"], "app", raising=False)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real cases beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data (../shared/data) is absent")
    return folder


@pytest.fixture(scope="session")
def sample_case():
    return make_phantom(spacing_mm=2.5)


@pytest.fixture(scope="session")
def sample_anatomy(sample_case):
    """Shared by many tests, so never updated."""
    return Anatomy(sample_case.labels, sample_case.ct)


@pytest.fixture(scope="session")
def load_real_case(real_data):
    @cache
    def load(name, labels=True, ct=True):
        folder = real_data / "ct" / name
        if not labels:
            return Anatomy.load(ct=folder / "ct.nii.gz")
        return Anatomy.load(folder / "labels.nii.gz", folder / "ct.nii.gz" if ct else None, folder / "labels.json")

    return load
