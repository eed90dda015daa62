import json

import numpy as np
import pytest
import SimpleITK as sitk
from pseudoct.kidney_scans import ct_and_mask, save_nifti, scan, with_round_off

from sonosynth.cli.main import main
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.markups_files import write_landmarks
from sonosynth.pseudoct.pair_files import list_pairs, read_pair
from sonosynth.pseudoct.preparation import dice

MADE = scan("R", 1.04)
FLIP = np.array([-1, -1, 1])
WRITERS = {
    "ras.fcsv": lambda path, points: np.savetxt(path, points, "a,%.17g,%.17g,%.17g", header="columns = label,x,y,z"),
    "lps.fcsv": lambda path, points: np.savetxt(
        path, points * FLIP, "1,%.17g,%.17g,%.17g,0,0,0,1,1,1,0,,,", header="CoordinateSystem = LPS"
    ),
    "p.mrk.json": lambda path, points: write_landmarks(Landmarks(points), path),
    "p.csv": lambda path, points: np.savetxt(path, points, delimiter=",", header="R,A,S", comments=""),
    "p.txt": lambda path, points: np.savetxt(path, points * FLIP),
    "p.tag": lambda path, points: np.savetxt(
        path, points, header="MNI Tag Point File\nVolumes = 1;\nPoints =", footer=";", comments=""
    ),
}


def landmarks(folder, kind="p.csv", us=MADE.us_points, ct=MADE.ct_points):
    WRITERS[kind](folder / f"us-{kind}", us)
    WRITERS[kind](folder / f"ct-{kind}", ct)
    return ["--us-landmarks", folder / f"us-{kind}", "--ct-landmarks", folder / f"ct-{kind}"]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, (ct, ct_mask) = tmp_path_factory.mktemp("images"), ct_and_mask()
    volumes = {"us": MADE.us, "ct": ct, "ct-mask": with_round_off(ct_mask), "us-mask": with_round_off(MADE.us_mask)}
    for name, volume in volumes.items():
        save_nifti(volume, folder / f"{name}.nii.gz")
    return [word for name in volumes for word in (f"--{name}", folder / f"{name}.nii.gz")]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_known_transform_is_recovered_through_each_format(kind, tmp_path, capsys):
    assert main(["register", *landmarks(tmp_path, kind), "--frame", "LPS", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert np.array(result["us_to_ct"]) == pytest.approx(MADE.us_to_ct, abs=1e-9)
    assert [result["scale"], result["rms_mm"], *result["residuals_mm"]] == pytest.approx([1.04] + [0] * 8, abs=1e-9)


@pytest.mark.parametrize("name", ["t.tfm", "t.h5"])
def test_simpleitk_resamples_the_ultrasound_onto_the_ct_with_the_saved_transform(images, tmp_path, name):
    assert main(["register", *landmarks(tmp_path), *images, "-o", tmp_path / name]) == 0
    ct_mask, us_mask = (sitk.ReadImage(str(path)) > 0.5 for path in images[5::2])
    moved = sitk.Resample(us_mask, ct_mask, sitk.ReadTransform(str(tmp_path / name)), sitk.sitkNearestNeighbor)
    moved, kidneys = sitk.GetArrayFromImage(moved) > 0, sitk.GetArrayFromImage(ct_mask) > 0
    assert moved.sum() == pytest.approx(kidneys.sum() / 2, rel=0.1)
    assert kidneys[moved].mean() > 0.95


def test_an_outlier_is_listed_and_excluded_by_its_number(tmp_path, capsys):
    options = landmarks(tmp_path, ct=MADE.ct_points + np.eye(7, 3, -6) * 15)
    assert main(["register", *options]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[7].split()[::5] == ["7", "outlier"]
    assert "7 looks like an outlier (15.0 mm" in err
    assert main(["register", *options, "--exclude", "7"]) == 0
    assert "RMS 0.00 mm" in capsys.readouterr().out
    assert main(["register", *options, "--exclude", "8"]) == 2


def test_resects_points_are_checked_against_its_real_volumes(real_data, capsys):
    folder = real_data / "us/resect"
    tag = folder / "landmarks/Case24-MRI-beforeUS.tag"
    images = ["--us", folder / "Case24-US-before.nii.gz", "--ct", folder / "Case24-T1.nii.gz"]
    results = []
    for order in ("ct-us", "us-ct"):
        assert (
            main(["register", "--us-landmarks", tag, "--ct-landmarks", tag, *images, "--tag-order", order, "--json"])
            == 0
        )
        results.append(json.loads(capsys.readouterr().out))
    assert results[0]["warnings"] == []
    assert results[0]["scale"] > 1 > results[1]["scale"]


def test_prepare_writes_the_same_pair_from_landmarks_and_from_their_transform(images, tmp_path, capsys):
    assert main(["register", *landmarks(tmp_path), "-o", tmp_path / "t.tfm"]) == 0
    assert main(["prepare", *images, *landmarks(tmp_path), "-o", tmp_path / "pairs/a"]) == 0
    assert main(["prepare", *images, "--transform", tmp_path / "t.tfm", "-o", tmp_path / "pairs/b"]) == 0
    assert capsys.readouterr().err == ""
    first, second = records = list_pairs(tmp_path / "pairs")
    assert first.patient == second.patient
    assert (first.details["depth_axis"], first.details["margin_mm"]) == ("+j", 7.5)
    first, second = (read_pair(record.folder) for record in records)
    assert np.abs(first.ct.array - second.ct.array).max() <= 1
    assert dice(first.us_mask, first.ct_mask) > 0.9


def test_prepare_crops_to_an_roi_and_resizes(images, tmp_path):
    roi = {"type": "ROI", "coordinateSystem": "LPS", "center": [-83.75, -62.5, 1.25], "size": [60, 31.5, 24]}
    (tmp_path / "roi.mrk.json").write_text(json.dumps({"markups": [roi]}))
    options = [*images[:4], *landmarks(tmp_path), "--roi", tmp_path / "roi.mrk.json", "-o", tmp_path / "pair"]
    for resizing, shape in ((["--size", "32,16,8"], (8, 16, 32)), (["--spacing", "3"], (8, 10, 20))):
        assert main(["prepare", *options, *resizing]) == 0
        pair = read_pair(tmp_path / "pair")
        assert pair.ct.array.shape == shape
        assert pair.ct.bounds_ras == pytest.approx(np.array([[53.75, 46.75, -10.75], [113.75, 78.25, 13.25]]))


def test_bad_input_is_one_line_and_writes_nothing(images, tmp_path, capsys):
    good, bare = landmarks(tmp_path), landmarks(tmp_path, "p.txt")
    shuffled = landmarks(tmp_path, "p.tag", ct=MADE.ct_points[[3, 0, 5, 1, 2, 6, 4]])
    pair = ["-o", tmp_path / "pair"]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, words in (
        (["register", *bare], "--us-frame"),
        (["register", *bare, "--frame", "ras", *images], "RAS or LPS"),
        (["register", *bare, "--frame", "lps", "-o", bare[1]], "also an input"),
        (["register", *good, "--us-frame", "lps"], "says that it is RAS"),
        (["register", *good, "-o", tmp_path / "t.json"], "wrong ending"),
        (["register", *good[:3], good[1]], "given for both"),
        (["prepare", *images, *bare, "--frame", "ras", *pair], "RAS or LPS"),
        (["prepare", *images, *shuffled, *pair], "--pair-by geometry"),
        (["prepare", *images, *pair], "one registration"),
        (["prepare", *images[:4], *good, *pair], "--us-mask or --roi"),
        (["prepare", *images, *good, "--us-mask", images[5], "--no-point-check", *pair], "outside the ultrasound"),
        (["prepare", *images, *good, "--ct", images[1], *pair], "not a CT"),
        (["prepare", *images, *good, "--size", "128", *pair], "three sizes"),
    ):
        assert main(arguments) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        assert words in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert main(["prepare", *images, *shuffled, "--pair-by", "geometry", *pair]) == 0
