"""The commands, on files and folders as users have them, and with none of the optional packages."""

import io
import json
import os
import resource
import signal
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from blocks import ball, block_labels
from PIL import Image

from sonosynth import Tissue
from sonosynth.cli.main import main
from sonosynth.images.writing import write_segmentation

LABELS = block_labels((Tissue.SPLEEN, ball(60, 40)), spacing_mm=4.0)
CASE = "--labels labels.seg.nrrd"
SCAN = f"simulate {CASE} --view spleen"
WRITERS = [
    *(f"{SCAN} -o out/a.{ending}" for ending in ("png", "gif", "mp4", "dcm", "seq.nrrd", "mrb")),
    f"{SCAN} -o out/frames",
    f"lesion tumor {CASE} -o out/a.seg.nrrd",
    f"breathe {CASE} --states 2 -o out/states",
    f"sweep {CASE} --view spleen --angle 5 --spacing 3 -o out/a.nii.gz",
]


@pytest.fixture(autouse=True)
def _case(tmp_path, monkeypatch):
    folder = tmp_path / "données de José, 肝 (1) 100%"
    folder.mkdir()
    monkeypatch.chdir(folder)
    write_segmentation(LABELS, "labels.seg.nrrd")


def in_full(line):
    return [os.path.abspath(word) if word.startswith(("labels.", "out/")) else word for word in line.split()]  # noqa: PTH100


def written(tmp_path):
    return [path for path in tmp_path.glob("*/out/**/*") if path.is_file()]


@pytest.mark.parametrize("line", WRITERS)
def test_paths_with_spaces_and_accents(line, tmp_path):
    assert main(in_full(line)) == 0
    assert min(path.stat().st_size for path in written(tmp_path)) > 100


@pytest.mark.parametrize("line", WRITERS)
def test_a_disk_that_fills_up_gets_one_line_and_leaves_no_file(line, tmp_path, capsys):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        status = main(in_full(line))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert status == 2
    assert "cannot be written" in capsys.readouterr().err.splitlines()[-1]
    assert not written(tmp_path)


@pytest.mark.parametrize("line", WRITERS)
def test_a_read_only_folder_gets_one_line(line, tmp_path, capsys):
    (folder := next(tmp_path.iterdir()) / "out").mkdir(mode=0o555)
    if os.access(folder, os.W_OK):  # root writes anywhere, except below a file
        folder.rmdir()
        folder.touch()
    assert main(in_full(line)) == 2
    assert "cannot be written" in capsys.readouterr().err.splitlines()[-1]


def test_float_labels_in_a_4d_file_give_the_same_picture_unless_one_is_nan(tmp_path, capsys):
    (layer,), names = LABELS.layers, tmp_path / "names.json"
    names.write_text(json.dumps({1: "liver", 2: "spleen"}))
    array = layer.array.T[..., None].astype(np.float32)
    words = ["simulate", "--labels", "floats.nii.gz", "--names", names, "--view", "spleen", "-o", "floats.png"]
    nibabel.save(nibabel.Nifti1Image(array, layer.ijk_to_ras), "floats.nii.gz")
    assert main(words) == main([*SCAN.split(), "-o", "clean.png"]) == 0
    np.testing.assert_array_equal(Image.open("floats.png"), Image.open("clean.png"))
    array[0, 0, 0] = np.nan
    nibabel.save(nibabel.Nifti1Image(array, layer.ijk_to_ras), "floats.nii.gz")
    assert main(words) == 2
    assert "NaN" in capsys.readouterr().err


def test_a_name_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(in_full(f"{SCAN} -o out/a.png")) == 0
    assert rb"\u809d" in sys.stdout.buffer.getvalue()


def test_without_the_extras_the_rest_works_and_the_networks_say_what_to_install():
    needs = {
        f"{SCAN} --engine pix2pix -o a.png": "torch",
        f"{SCAN} --engine sdm -o a.png": "torch",
        f"{SCAN} --refine -o a.png": "torch",
        f"{SCAN} -o a.mp4": "imageio-ffmpeg",
        "pseudo-ct out/a.nii.gz": "monai",
        "train pix2pix --data data -o run": "accelerate",
    }
    code = f"""
import sys
from importlib.machinery import PathFinder
class WithoutExtras(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        extras = "torch torchvision safetensors monai timm accelerate imageio_ffmpeg distributed".split()
        return None if name in extras else super().find_spec(name, *rest)
sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutExtras
from sonosynth.cli.main import main
assert not any(main(line.split()) for line in {[line for line in WRITERS if "mp4" not in line]})
assert all(main(line.split()) == 2 for line in {list(needs)})
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for package, message in zip(needs.values(), result.stderr.splitlines()[-len(needs) :], strict=True):
        assert package in message.partition("-m pip install")[2].split()
