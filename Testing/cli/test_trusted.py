"""On a small folder in TRUSTED's layout, with each of its traps. The real data set is not available."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pseudoct.kidney_scans import ct_and_mask, save_nifti, scan, with_round_off

from sonosynth.cli.main import main
from sonosynth.pseudoct.pair_files import list_pairs, read_pair
from sonosynth.pseudoct.preparation import dice
from sonosynth.pseudoct.trusted_layout import Kidney

KIDNEYS = ("206L", "206R", "418R", "561L")
SMALL = ["--size", "48,32,32"]


def save_points(points, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, points)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("download")
    root = folder / "TRUSTED_dataset_for_nsd" / "TRUSTED_dataset_for_nsd"
    us_data, ct_data, (ct, kidneys) = root / "US_DATA", root / "CT_DATA", ct_and_mask()
    with_speck = kidneys.array.copy()
    with_speck[23, 28, 36] = True
    for patient in ("206", "239", "418", "561"):
        save_nifti(ct, ct_data / f"CT_images/{patient}_imgCT.nii.gz")
        mask = with_round_off(ct.with_array(with_speck))
        save_nifti(mask, ct_data / f"CT_masks/GT_estimated_masksCT/{patient}_maskCT.nii.gz")
    for name in KIDNEYS:
        made = scan(name[3])
        save_nifti(made.us, us_data / f"US_images/{name}_imgUS{'.nii' if name == '418R' else '.nii.gz'}", np.float32)
        save_nifti(with_round_off(made.us_mask), us_data / f"US_masks/GT_estimated_masksUS/{name}_maskUS.nii.gz")
        save_points(made.us_points, us_data / f"US_landmarks/GT_estimated_ldksUS/{name}_ldkUS.txt")
        save_points(made.us_points + 9, us_data / f"US_landmarks/Annotator1/{name}1_ldkUS.txt")
        save_points(
            made.ct_points - ct.ijk_to_ras[:3, 3], ct_data / f"CT_landmarks/GT_estimated_ldksCT/{name}_ldkCT.txt"
        )
        if name != "561L":
            save_points(made.ct_points, ct_data / f"CT_landmarks_inimg/GT_estimated_ldksCT/{name}_ldkCT.txt")
    (us_data / "US_images/._206L_imgUS.nii.gz").write_bytes(b"resource fork")
    for name in ("US_DATA", "CT_DATA"):
        (folder / "__MACOSX" / root.name / name).mkdir(parents=True)
    return folder


def test_the_official_first_fold_splits_the_59_kidneys_47_to_12():
    folds = [
        "263R 263L 794R 794L 592R 206R 206L 579R 579L 915L 250R 250L",
        "561R 418R 418L 636R 258R 258L 283L 610L 517R 517L",
        "443R 506R 506L 641R 641L 398R 711L 532R 532L 371R 721L 735R 680L",
        "755R 755L 510R 510L 701R 701L 948R 948L 329R 329L 704L 399R",
        "861R 861L 200R 220R 716R 348R 348L 466R 466L 738R 314R 314L",
    ]
    names = " ".join(folds).split()
    assert [Kidney(name, None).split(1) for name in names] == ["test"] * 12 + ["train"] * 47
    for fold, tested in enumerate(folds, 1):
        assert [name for name in names if Kidney(name, None).split(fold) == "test"] == tested.split()


def test_each_trap_is_passed_and_a_second_run_keeps_the_pairs(archive, tmp_path):
    command = ["trusted", archive, "-o", tmp_path, "--prepare-only", *SMALL]
    assert main(command) == 0
    records = list_pairs(tmp_path / "pairs")
    assert {record.name: record.split for record in records} == dict(
        zip(KIDNEYS, ["test"] * 2 + ["train"] * 2, strict=True)
    )
    for record in records:
        pair = read_pair(record.folder)
        assert pair.us_to_ct == pytest.approx(scan(record.name[3]).us_to_ct, abs=1e-4)
        assert pair.us.array.shape == (32, 32, 48)
        assert dice(pair.us_mask, pair.ct_mask) > 0.9
        assert pair.us.array.max() < 180
        assert not pair.notes
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nrrd")}
    assert main(command) == 0
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_faulty_kidneys_are_named_and_skipped_only_when_asked(archive, tmp_path, capsys):
    copy = shutil.copytree(archive, tmp_path / "copy")
    next(copy.rglob("418R_maskUS.nii.gz")).unlink()
    plain, in_image = sorted(copy.rglob("206L_ldkCT.txt"))
    shutil.copy(plain, in_image)
    command = ["trusted", copy, "-o", tmp_path / "out", "--prepare-only", *SMALL]
    assert main(command) == 2
    out, err = capsys.readouterr()
    assert "418R_maskUS.nii.gz is missing" in out
    assert "206L, 418R could not be prepared" in err
    assert "different origins" in err
    assert main([*command, "--skip-faulty"]) == 0
    assert [record.name for record in list_pairs(tmp_path / "out/pairs")] == ["206R", "561L"]


def test_another_folder_is_refused(archive, tmp_path, capsys):
    assert main(["trusted", tmp_path, "-o", tmp_path / "out", "--prepare-only"]) == 2
    assert "holds US_DATA and CT_DATA" in capsys.readouterr().err
    assert main(["trusted", archive, "-o", tmp_path / "out", "--fold", "3"]) == 2
    assert "no usable kidney to test on" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_one_command_trains_and_scores_both_networks(archive, tmp_path, capsys):
    pytest.importorskip("monai")
    from sonosynth.synthesis.weights_header import read_description

    command = ["trusted", archive, "-o", tmp_path, *SMALL, "--preset", "compact", "--steps", "1", "--batch-size", "1"]
    command += ["--validation-images", "1", "--device", "cpu"]
    assert main(command) == 0
    for run, has_transformer in (("bt-resunet3d", True), ("resunet3d", False)):
        settings, provenance = read_description(tmp_path / "runs" / run / "weights.safetensors", "pseudo-ct")
        assert bool(settings["transformer"]) == has_transformer
        assert (provenance["patients"], provenance["validated_on"]) == (["418", "561"], "train")
    with (tmp_path / "report/scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["kidney"], row["network"]) for row in rows] == [
        (kidney, network) for kidney in KIDNEYS[:2] for network in ("BT-ResUNet3D", "ResUNet3D")
    ]
    scores = json.loads((tmp_path / "report/scores.json").read_text())["scores"]
    for row in rows:
        assert float(row["psnr_db"]) == pytest.approx(scores[row["network"]][row["kidney"]]["psnr_db"], abs=0.005)
        assert 5 < float(row["psnr_db"]) < float(row["crop_psnr_db"]) < 40
    pictures = [np.asarray(Image.open(path)) for path in (tmp_path / "report/pictures").iterdir()]
    assert [(picture == (255, 200, 0)).all(axis=2).sum() > 2000 for picture in pictures] == [True, True]

    shutil.rmtree(tmp_path / "report")
    assert main(command) == 0
    assert json.loads((tmp_path / "report/scores.json").read_text())["scores"] == scores
    assert main([*command, "--fold", "2"]) == 2
    assert "trained with other settings" in capsys.readouterr().err
    assert [record.name for record in list_pairs(tmp_path / "pairs", "test")] == ["206L", "206R"]
