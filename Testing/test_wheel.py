import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonosynth.scanning.views import STANDARD_VIEWS

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **options):
    return subprocess.run([sys.executable, *command], check=True, capture_output=True, text=True, **options).stdout


def test_a_wheel_installed_elsewhere_runs_the_demo(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "sonosynth", source / "sonosynth")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run("-m", "build", "--wheel", "--no-isolation", source)
    run("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *source.glob("dist/*.whl"))
    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert str(site) in run("-c", "import sonosynth; print(sonosynth.__file__)", **elsewhere)

    models = [{path.name for path in folder.glob("sonosynth/models/*")} for folder in (site, ROOT)]
    assert models[0] == models[1]

    run(site / "bin" / "sonosynth", "demo", "-o", "demo", **elsewhere)
    for name in STANDARD_VIEWS:
        assert np.asarray(Image.open(tmp_path / "demo" / f"{name}.png")).std() > 20
    assert Image.open(tmp_path / "demo" / "kidney-sweep.gif").n_frames > 20


@pytest.mark.parametrize("words", [[], ["simulate"], ["train"], ["evaluate", "engines"]])
def test_the_help_imports_only_the_standard_library(words):
    code = f"""
import contextlib, io, sys
before = set(sys.modules)
from sonosynth.cli.main import main
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()) as text:
    main({[*words, "--help"]})
assert "usage:" in text.getvalue()
print(*{{name.partition(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
"""
    assert run("-c", code).split() == ["sonosynth"]
