import sys
import tomllib
import types
from pathlib import Path

import pytest

from sonosynth import optional
from sonosynth.errors import InputError
from sonosynth.optional import require


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "monai", None)
    with pytest.raises(InputError, match=r"^Training .* monai is missing: run pip install '\.\[train\]'"):
        require("monai", "einops", purpose="Training")


def test_a_broken_package_is_reported_in_one_line(monkeypatch, tmp_path):
    (tmp_path / "einops.py").write_text("raise OSError('no libcudnn\\nhere')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "einops", raising=False)
    with pytest.raises(InputError, match=r"einops is broken \(no libcudnn here\)"):
        require("einops", purpose="Training")


def test_inside_slicer_monai_is_refused_and_torch_is_not(monkeypatch):
    imported = []
    monkeypatch.setattr(optional, "import_module", imported.append)
    monkeypatch.setitem(sys.modules, "slicer", types.SimpleNamespace(app=object()))
    with pytest.raises(InputError, match=r"needs monai.*process of its own"):
        require("torch", "monai", purpose="The paper's SDM")
    require("torch", "safetensors", purpose="Pix2Pix")
    assert imported == ["torch", "safetensors"]


def test_each_extra_that_an_error_names_installs_its_package():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    for package, extra in optional._EXTRA_OF_PACKAGE.items():
        assert any(line.startswith(package) for line in project["optional-dependencies"][extra])
