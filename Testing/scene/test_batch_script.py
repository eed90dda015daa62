"""scripts/slicer_batch.py, run as Slicer runs a script."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer
from batch_jobs import results, step, write_job
from blocks import Block, ball
from PIL import Image

from host.application import CHECKOUT
from sonosynth import Tissue
from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.poses import read_poses
from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume
from sonosynth.scene.batch_scenes import export_scene
from sonosynth.scene.parameters import Parameters
from sonosynth.scene.segmentations import add_segmentation_node
from sonosynth.scene.transforms import vtk_matrix
from sonosynth.scene.unregistered import REGISTRATION_ATTRIBUTE
from sonosynth.scene.volumes import add_volume_node

SHIFT = np.array([[1.0, 0, 0, 30], [0, 1, 0, -20], [0, 0, 1, 5], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def block():
    return Block((Tissue.SPLEEN, ball(60, 40)), spacing_mm=5.0)


def run_script(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["slicer_batch.py", *words])
    runpy.run_path(str(CHECKOUT / "scripts" / "slicer_batch.py"), run_name="__main__")
    return slicer.app.exit_status


def transform_node(matrix):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(vtk_matrix(matrix))
    return node


def test_a_saved_scene_is_scanned_from_its_probe_and_an_unclear_one_fails(scene, block, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    _, labels = (add_segmentation_node(block.anatomy.segmentation, name) for name in ("other", "patient"))
    assert scene.WriteToMRB(str(tmp_path / "unclear.mrb"))
    labels.SetAndObserveTransformNodeID(transform_node(SHIFT).GetID())
    chosen = Parameters("USSimulation", dict, 1)
    chosen.set("Segmentation", labels)
    chosen.set("ScanPose", transform_node(SHIFT @ block.pose))
    assert scene.WriteToMRB(str(tmp_path / "scène 1.mrb"))

    job = write_job(step("simulate", "no-detail = true"), "case,scene\ngood,scène 1.mrb\nbad,unclear.mrb\nx,x.mrb\n")
    assert run_script(monkeypatch, job) == 2
    assert "unclear what to scan" in results()["bad"]["problem"]
    assert "x.mrb cannot be opened" in results()["x"]["problem"]
    np.testing.assert_allclose(read_poses("out/good/simulate/poses.csv")[0], block.pose, atol=1e-6)
    assert np.abs(np.asarray(Image.open("out/good/simulate/images/0000.png"), int) - block.frame().image).mean() < 1

    Path("cases.csv").write_text("case,scene\ngood,scène 1.mrb\n", "utf-8")
    assert run_script(monkeypatch, job) == 0
    assert "good: up to date" in capsys.readouterr().out


def test_slicer_is_told_to_exit_after_a_bad_job_or_option(monkeypatch, tmp_path, capsys):
    assert run_script(monkeypatch, str(tmp_path / "absent.toml")) == 2
    assert "absent.toml" in capsys.readouterr().err
    assert run_script(monkeypatch, "--help") == 0


def test_a_pair_is_exported_as_it_lay_before_its_registration(scene, tmp_path):
    registration, chosen = transform_node(SHIFT), Parameters("USPseudoCT", dict, 1)
    registration.SetAttribute(REGISTRATION_ATTRIBUTE, "1")
    points = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint([1, 2, 3], "upper pole")
    points.SetNthControlPointSelected(points.AddControlPoint([4, 5, 6], "excluded"), False)
    us = add_volume_node(Volume(np.ones((4, 5, 6), np.uint8), np.eye(4)), "us")
    for role, node in {"Ultrasound": us, "UltrasoundMask": us, "UltrasoundLandmarks": points}.items():
        node.SetAndObserveTransformNodeID(registration.GetID())
        chosen.set(role, node)
    assert scene.WriteToMRB(str(tmp_path / "pair.mrb"))
    export_scene(tmp_path / "pair.mrb", tmp_path / "files", for_registration=True)
    exported = read_landmarks(tmp_path / "files" / "us-landmarks.mrk.json")
    np.testing.assert_array_equal(exported.points_ras, [[1, 2, 3], [np.nan] * 3])
    for name in ("us.nrrd", "us-mask.nrrd"):
        np.testing.assert_allclose(read_volume(tmp_path / "files" / name).ijk_to_ras, np.eye(4))
