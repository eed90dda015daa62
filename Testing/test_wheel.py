import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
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

    run(site / "bin" / "sonosynth", "demo", "-o", "demo", **elsewhere)
    for name in STANDARD_VIEWS:
        assert np.asarray(Image.open(tmp_path / "demo" / f"{name}.png")).std() > 20
    assert Image.open(tmp_path / "demo" / "kidney-sweep.gif").n_frames > 20


def test_the_help_imports_nothing_heavy():
    code = "import sys; from sonosynth.cli.main import main; main(['none']); print(*sys.modules)"
    assert not {"scipy", "SimpleITK", "torch"} & set(run("-c", code).split())
