import re
import sys
import tomllib
import types
from itertools import chain
from pathlib import Path

import pytest

from sonosynth import optional
from sonosynth.errors import InputError
from sonosynth.optional import require

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(InputError, match=r"^MP4 .* is missing: run .*python.* -m pip install imageio-ffmpeg pydicom$"):
        require("imageio_ffmpeg", "pydicom", purpose="MP4")


def test_monai_on_too_new_a_torch_names_the_torch_that_the_extra_asks_for(monkeypatch, tmp_path):
    (tmp_path / "monai.py").write_text("raise AttributeError('torch.jit has no interface')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "monai", raising=False)
    with pytest.raises(InputError, match=r'monai is broken .* -m pip install "torch<2.16" monai'):
        require("monai", purpose="Pseudo-CT")
    assert optional.TORCH_FOR_MONAI in PROJECT["optional-dependencies"]["pseudoct"]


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


def test_every_package_that_a_message_asks_for_is_declared():
    lines = chain(PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in lines}
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("sonosynth/**/*.py"))
    asked = set(re.findall(r'"(\w+)"', "".join(re.findall(r"\brequire\(([^)]*?)purpose=", source))))
    assert {"torch", "monai"} <= asked <= declared
