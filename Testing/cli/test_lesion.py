import numpy as np
import pytest
from editing.cases import phantom, points_of, same_voxels, values_under

from sonosynth.cli.main import main
from sonosynth.editing.lesion_records import list_lesions
from sonosynth.editing.lesion_settings import Aneurysm, Cyst, Polyp, Stone, Tumor
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.reading import read_ct
from sonosynth.images.writing import write_segmentation, write_volume


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("case"), phantom(spacing_mm=3)
    write_segmentation(made.labels, folder / "labels.seg.nrrd")
    write_volume(made.ct, folder / "labels_ct.nii.gz")
    return folder


def lesion(words, case, output, *more):
    return main(["lesion", *words.split(), "--labels", case / "labels.seg.nrrd", "-o", output, *more])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("tumor --diameter 25 --appearance Halo --lobulation 1", [Tumor(25, "halo", 1)]),
        ("tumour --count 3", [Tumor()] * 3),
        ("cyst --organ left-kidney", [Cyst(organ="left-kidney")]),
        ("stone --diameter 12 --organ gallbladder", [Stone(12, "gallbladder")]),
        ("polyp --diameter 7 --stalk 3", [Polyp(7, 3)]),
        ("aneurysm --diameter 45 --shape saccular --length 40 --thrombus 0.5", [Aneurysm(45, "saccular", 40, 0.5)]),
    ],
)
def test_each_option_reaches_the_file(case, tmp_path, words, expected):
    assert lesion(words, case, tmp_path / "out.seg.nrrd") == 0
    assert [each.recipe.settings for each in list_lesions(read_segmentation(tmp_path / "out.seg.nrrd"))] == expected


def test_a_point_with_a_minus_sign_and_a_ct(case, tmp_path):
    centre = points_of(phantom(spacing_mm=3).labels, "kidney_left").mean(axis=0)
    assert centre[0] < 0
    at = ",".join(f"{value:.1f}" for value in centre)
    assert (
        lesion(f"stone --diameter 12 --at {at}", case, tmp_path / "out.seg.nrrd", "--ct", case / "labels_ct.nii.gz")
        == 0
    )
    stone = points_of(read_segmentation(tmp_path / "out.seg.nrrd"), "Kidney stone 1")
    assert stone.mean(axis=0) == pytest.approx(centre, abs=3)
    assert np.median(values_under(read_ct(tmp_path / "out_ct.nii.gz"), stone)) > 600


def test_list_and_remove(case, tmp_path, capsys):
    added, removed = tmp_path / "added.seg.nrrd", tmp_path / "removed.seg.nrrd"
    assert lesion("aneurysm --name AAA", case, added) == 0
    capsys.readouterr()
    assert main(["lesion", "list", "--labels", added]) == 0
    name, diameter_mm = capsys.readouterr().out.split()[:2]
    assert (name, float(diameter_mm)) == ("AAA:", pytest.approx(50, abs=3))
    assert main(["lesion", "remove", "AAA", "--labels", added, "-o", removed]) == 0
    assert same_voxels(read_segmentation(removed), read_segmentation(case / "labels.seg.nrrd"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tumor --at 900,0,0", "labels.seg.nrrd: The point RAS (900, 0, 0) is outside the liver"),
        ("tumor --at 1,2", "not three numbers"),
        ("tumor --diameter 190", "does not fit in the liver"),
        ("tumor --diameter -3", "give a value from 2 to 200 mm"),
        ("tumor --count 0", "number of lesions"),
        ("tumor --count 2 --at 1,2,3", "for one lesion"),
        ("tumor --name liver", "belongs to another segment"),
        ("tumor --ct-output ct.nrrd", "give the original with --ct"),
        ("stone --stalk 3", "unrecognized arguments"),
        ("remove lump", "no lesion named 'lump'"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(case, tmp_path, capsys, words, message):
    assert lesion(words, case, tmp_path / "out.seg.nrrd") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_no_input_is_replaced(case, tmp_path, capsys):
    ct = case / "labels_ct.nii.gz"
    assert lesion("tumor", case, case / "labels.seg.nrrd") == 2
    assert lesion("tumor", case, tmp_path / "out.seg.nrrd", "--ct", ct, "--ct-output", ct) == 2
    assert capsys.readouterr().err.count("is also an input") == 2
