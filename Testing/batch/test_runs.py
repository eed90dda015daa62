"""Whole runs, with real processes."""

import asyncio
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from batch_jobs import contents, results, step, write_job
from PIL import Image

from sonosynth import Tissue
from sonosynth.batch.output_folder import workspace
from sonosynth.batch.previews import preview
from sonosynth.batch.records import Plan
from sonosynth.batch.workers import worker_pool
from sonosynth.cli.main import main
from sonosynth.errors import InputError
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.markups_files import write_landmarks
from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_volume

SCAN = step("simulate", "view = 'spleen'", "no-detail = true")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
TABLE = "case,labels\n=a,a.seg.nrrd\nb,b.seg.nrrd\n"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, labels_bytes):
    folder = tmp_path_factory.mktemp("first")
    for name, content in labels_bytes.items():
        (folder / f"{name}.seg.nrrd").write_bytes(content)
    assert main(["batch", write_job(SCAN, TABLE, folder=folder)]) == 0
    return folder / "out"


@pytest.fixture
def finished(project, first_run):
    """The project, moved elsewhere after a first run."""
    shutil.copytree(first_run, project / "out")
    return write_job(SCAN, TABLE)


def states(capsys):
    lines = [line.partition("] ")[2] for line in capsys.readouterr().out.splitlines() if line.startswith("[")]
    return dict(line.split(": ", 1) for line in lines)


@pytest.mark.usefixtures("project")
def test_a_case_is_what_the_command_writes_and_is_reported(first_run):
    assert main(["simulate", "--labels=b.seg.nrrd", "--view=spleen", "--no-detail", "-o", "alone"]) == 0
    assert contents("alone") == contents(first_run / "b" / "simulate")
    assert {name: row["status"] for name, row in results(first_run).items()} == {"'=a": "done", "b": "done"}
    sheet = np.asarray(Image.open(first_run / "contact-sheets" / "001.png"))
    picture = np.asarray(Image.open("alone/images/0000.png").resize((320, 240)))
    np.testing.assert_array_equal(sheet[26:266, 324:644, 0], picture)


@pytest.mark.usefixtures("project")
def test_two_workers_and_another_order_give_the_same_bytes(first_run):
    assert main(["batch", write_job(SCAN, "labels,case\nb.seg.nrrd,b\na.seg.nrrd,=a\n"), "--workers", 2]) == 0
    assert contents("out") == contents(first_run)


@pytest.mark.usefixtures("project")
def test_a_dask_cluster_gives_the_same_bytes(first_run):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        assert main(["batch", write_job(SCAN, TABLE), "--dask", cluster.scheduler_address]) == 0
        assert cluster.scheduler.n_tasks >= 2
    assert contents("out") == contents(first_run)


def test_a_run_ends_when_its_scheduler_is_lost(tmp_path):
    import dask
    from distributed import LocalCluster

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        worker_pool(1, cluster.scheduler_address) as pool,
        workspace(tmp_path) as space,
    ):

        async def close_once_busy():
            while not cluster.scheduler.tasks:
                await asyncio.sleep(0.05)
            await cluster.scheduler.close()

        cluster.loop.add_callback(close_once_busy)
        with pytest.raises(InputError, match="scheduler was lost"):
            list(pool([Plan("a", (), 1)], space))


def test_only_what_changed_is_redone(finished, first_run, capsys):
    assert main(["batch", finished]) == 0
    assert states(capsys) == {"=a": "up to date", "b": "up to date"}
    assert contents("out") == contents(first_run)
    shutil.copyfile("a.seg.nrrd", "b.seg.nrrd")
    assert main(["batch", finished]) == 0
    assert states(capsys) == {"=a": "up to date", "b": "done"}
    assert contents("out/b/simulate") == contents("out/=a/simulate")


def test_a_deleted_output_is_made_again_but_a_user_s_file_is_never_lost(finished, first_run, capsys):
    Path("out/b/simulate/poses.csv").unlink()
    Path("out/=a/my notes.txt").write_text("mine")
    Path("cases.csv").write_text("case,labels,gain\n=a,a.seg.nrrd,3\nb,b.seg.nrrd,\n")
    assert main(["batch", finished]) == 2
    assert "my notes.txt" in states(capsys)["=a"]
    assert Path("out/=a/my notes.txt").read_text() == "mine"
    assert contents("out/b") == contents(first_run / "b")


def test_an_edited_output_is_noted_and_kept_even_if_its_size_is_the_same(finished, capsys):
    poses = Path("out/b/simulate/poses.csv")
    poses.write_bytes(edited := poses.read_bytes().replace(b"0000.png", b"mine.png"))
    assert main(["batch", finished]) == 0
    assert "poses.csv has changed" in results()["b"]["warnings"]
    Path("cases.csv").write_text("case,labels,gain\n=a,a.seg.nrrd,\nb,b.seg.nrrd,3\n")
    assert main(["batch", finished]) == 2
    assert "earlier run's output" in states(capsys)["b"]
    assert poses.read_bytes() == edited


def test_a_changed_setting_is_redone(finished, first_run, capsys):
    Path("cases.csv").write_text("case,labels,gain\n=a,a.seg.nrrd,\nb,b.seg.nrrd,9\n")
    assert main(["batch", finished]) == 0
    assert states(capsys) == {"=a": "up to date", "b": "done"}
    before, after = (np.mean(Image.open(Path(each, "b/simulate/images/0000.png"))) for each in (first_run, "out"))
    assert after > 1.1 * before


@pytest.mark.usefixtures("project")
def test_a_crashed_case_stops_no_other_and_a_killed_run_resumes(first_run, capsys):
    def when_writing(case):
        while not list(Path("out/.batch").glob(f"*/unfinished/{case}/simulate/images/0*.png")):
            assert run.poll() is None
            time.sleep(0.02)
        return psutil.Process(run.pid).children()[0]

    job = write_job(SCAN, "case,labels,frames\n1,a.seg.nrrd,9000\n=a,a.seg.nrrd,\nb,b.seg.nrrd,9000\n")
    with subprocess.Popen([sys.executable, "-m", "sonosynth", "batch", job], stdout=subprocess.PIPE, text=True) as run:
        when_writing("1").kill()
        orphan = when_writing("b")
        run.kill()
        orphan.kill()
        assert "1: FAILED simulate: the process ended" in run.stdout.read()
    assert [path.name for path in Path("out").glob("[!.]*")] == ["=a"]
    assert main(["batch", write_job(SCAN, TABLE)]) == 0
    assert states(capsys) == {"=a": "up to date", "b": "done"}
    assert contents("out") == contents(first_run)


@pytest.mark.usefixtures("project")
def test_a_case_that_runs_out_of_space_says_so_and_leaves_nothing():
    resource = pytest.importorskip("resource")
    job = write_job(SCAN + "output = 'a.seq.nrrd'", "case,labels\na,a.seg.nrrd\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    command = [sys.executable, "-m", "sonosynth", "batch", job]
    small_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (30_000, limits[1]))
    assert subprocess.run(command, preexec_fn=small_files, capture_output=True, check=False).returncode == 2
    assert "free space" in results()["a"]["problem"]
    assert set(contents("out")) == {Path("results.csv"), Path("contact-sheets/001.png")}


def test_a_run_stops_when_another_takes_over_its_output(tmp_path):
    with workspace(tmp_path) as first, workspace(tmp_path):
        first.unfinished("a").mkdir(parents=True)
        with pytest.raises(InputError, match="Another run"):
            first.publish("a")
    assert not (tmp_path / "a").exists()


@pytest.mark.usefixtures("project")
def test_a_lesion_and_a_damaged_file_are_both_in_the_table(capsys):
    Path("b.seg.nrrd").write_bytes(Path("b.seg.nrrd").read_bytes()[:900])
    steps = step("lesion cyst", "diameter = 24", "name = '=1+1'", "at = [-50, -100, 0]")
    assert main(["batch", write_job(steps + step("simulate", "random-views = 1", "through = 'cyst'"), TABLE)]) == 2
    assert "1 of 2 cases failed" in capsys.readouterr().err
    good, bad = results().values()
    assert good["cyst"].startswith("'=1+1: 2")
    assert (bad["status"], "b.seg.nrrd" in bad["problem"], Path("out/b").exists()) == ("failed", True, False)
    assert len(np.unique(Image.open("out/=a/simulate/labels/0000.png"))) > 3
    colours = preview("lesion", Path("out/=a/cyst/labels.seg.nrrd")).reshape(-1, 3)
    assert (colours == Tissue.CYST.color).all(axis=1).sum() > 500


@pytest.mark.usefixtures("project")
def test_each_state_of_a_breath_is_swept():
    steps = step("breathe", "states = 2", "model = 'paper'") + step("sweep", "view = 'spleen'", "spacing = 4")
    assert main(["batch", write_job(steps + "angle = 10", "case,labels\na,a.seg.nrrd\n")]) == 0
    out, breathed_in = (read_volume(f"out/a/sweep/state-{number}/us.nrrd").array for number in (0, 1))
    assert out.any()
    assert not np.array_equal(out, breathed_in)
    assert np.mean(np.asarray(Image.open("out/a/preview.png")) > 0) > 0.1
    at_rest, moved = np.hsplit(preview("breathe", Path("out/a/breathe")), 2)
    assert all((half == Tissue.LIVER.color).all(axis=2).sum() > 100 for half in (at_rest, moved))


@pytest.mark.usefixtures("project")
def test_registration_preparation_and_pseudo_ct_follow_one_another():
    points = np.array([[10, 10, 10], [30, 12, 14], [14, 30, 10], [20, 20, 30.0]])
    shifted = np.eye(4)
    shifted[:3, 3] = 100, 0, -50
    kidney = np.zeros((40, 40, 40), np.uint8)
    kidney[8:32, 8:32, 8:32] = 1
    write_volume(Volume(40 + 60 * kidney, np.eye(4)), "data/p/us.nrrd")
    write_volume(Volume(kidney, np.eye(4)), "data/p/us_mask.nrrd")
    write_volume(Volume(1150 * kidney.astype(np.int16) - 1000, shifted), "data/p/ct.nii.gz")
    write_landmarks(Landmarks(points), "data/p/us_landmarks.mrk.json")
    write_landmarks(Landmarks(points + shifted[:3, 3]), "data/p/CT landmarks.mrk.json")
    steps = "[options]\nrigid = true\ndepth-axis = '+j'\n" + step("register") + step("prepare") + step("pseudo-ct")
    assert main(["batch", write_job(steps, head="version = 1\ncases = 'data'\noutput = 'out'\n")]) == 0
    row = results()["p"]
    assert (float(row["register.scale"]), float(row["register.rms_mm"])) == pytest.approx((1, 0), abs=1e-6)
    assert "simulated" in row["warnings"]
    ct, pseudo = read_volume("out/p/prepare/ct.nrrd"), read_volume(*Path("out/p/pseudo-ct").glob("*simulated*.nrrd"))
    assert (ct.array == 150).sum() == 24**3
    assert pseudo.array.shape == ct.array.shape
