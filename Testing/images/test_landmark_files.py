import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonosynth.images.landmark_files import UndeclaredFrame, read_landmarks, write_landmarks
from sonosynth.images.landmarks import Landmarks

POINTS = np.array([[10.5, 20, 30], [-40, 50.25, 60], [70, -80, 95]])
RAS = "10.5,20,30\n-40,50.25,60\n70,-80,95\n"
LPS = "-10.5,-20,30\n40,-50.25,60\n-70,80,95\n"
FCSV_HEADER = (
    "# Markups fiducial file version = 4.11\n# CoordinateSystem = {}\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
)
TAG_HEADER = "MNI Tag Point File\nVolumes = {};\n% a comment; with a semicolon\n\nPoints =\n"


def rows(numbers, pattern):
    return "".join(pattern.format(line, name) + "\n" for line, name in zip(numbers.split(), "abc", strict=True))


def fcsv(frame, numbers):
    return FCSV_HEADER.format(frame) + rows(numbers, "1,{},0,0,0,1,1,1,0,{},,,2,0")


def markups(*controls, **fields):
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": list(controls), **fields}]})


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, text, *frame, **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_landmarks(tmp_path / name, *frame, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.fcsv", fcsv("RAS", RAS)),
        ("p.fcsv", fcsv("LPS", LPS)),
        ("p.fcsv", fcsv(0, RAS)),
        ("P.FCSV", fcsv(1, LPS).replace("\n", "\r\n")),
        ("p.fcsv", fcsv("LPS", LPS).replace(",", ";").replace(".", ",")),
        ("p.fcsv", "# Fiducial List file x\n# columns = label,x,y,z,sel,vis\n" + rows(RAS, "{1},{0},1,1")),
        ("p.csv", "label,l,p,s,defined,selected\n" + rows(LPS, "{1},{0},1,1")),
        ("p.csv", "\ufeffKidney points,,\n\nName,R (mm),A (mm),S (mm)\n" + rows(RAS, '"{1}",{0}\n,,,')),
        ("p.csv", "name;r;a;s\n" + rows(RAS, "{1},{0}").replace(",", ";").replace(".", ",")),
        ("p.csv", ",x_lps,y_lps,z_lps,name\n" + rows(LPS, "0,{},{}")),
        ("p.csv", "```csv\nname,r,a,s\n" + rows(RAS, "{1},{0}") + "```"),
        ("p.fcsv", fcsv("RAS", RAS).replace("\n1,", "\n#NAME?,").replace(",2,0", ",2.0,0.0")),
        ("p.csv", "s,a,r,name\n30,20,10.5,a\n60,50.25,-40,b\n95,-80,70,c"),
        ("p.txt", "# coordinate system: LPS\n" + rows(LPS, "{1},{0}").replace(",", "  \t")),
        ("p.txt", "Points in RAS, 5 March 2026\n" + rows(RAS, "{},{}").replace(",", " ")),
        ("p.tag", TAG_HEADER.format(1) + rows(RAS, ' {} 1 -1 -1 "{}"').replace(",", " ") + ";"),
        ("p.tag", TAG_HEADER.format(1) + rows(RAS, "{} {}").replace(",", " ").replace("\n", " ") + ";"),
        (
            "p.mrk.json",
            markups(
                *({"label": name, "position": list(point)} for name, point in zip("abc", POINTS * 1000, strict=True)),
                coordinateSystem="RAS",
                coordinateUnits=["um", "UCUM", "micrometer"],
            ),
        ),
    ],
)
def test_a_file_that_declares_its_frame_needs_none(read, name, text):
    landmarks = read(name, text)
    assert landmarks.points_ras == pytest.approx(POINTS)
    assert (landmarks.names, landmarks.frame_declared) == (("a", "b", "c"), True)


@pytest.mark.parametrize(
    "text",
    [
        RAS,
        "x,y,z\n" + RAS,
        "# x y z\n" + RAS.replace(",", " "),
        "# converted between RAS and LPS\n" + RAS.replace(",", "\t"),
        "point\n3\n" + RAS.replace(",", " "),
        RAS.replace(",", " ").replace(".", ",").replace("-", "\N{MINUS SIGN}"),
        rows(RAS, "({})"),
        rows(RAS, "[{}]").replace(",", ", "),
        "1,10.5,20,30\n2,-40,50.25,60\n3,70,-80,95",
        "#1 10.5 20 30\n#2 -40 50.25 60\n#3 70 -80 95",
    ],
)
def test_a_file_that_declares_no_frame_takes_the_users(read, text):
    with pytest.raises(UndeclaredFrame, match=r"RAS .* or LPS"):
        read("p.txt", text)
    assert read("p.txt", text, "RAS").points_ras == pytest.approx(POINTS)
    assert read("p.txt", text, "lps").points_ras == pytest.approx(POINTS * (-1, -1, 1))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("p.fcsv", fcsv("LPS", LPS), "says that it is LPS"),
        ("p.fcsv", fcsv(2, RAS), "voxel indices"),
        ("p.fcsv", FCSV_HEADER.format("RAS"), "no points"),
        ("p.csv", "# CoordinateSystem = LPS\nr,a,s\n" + RAS, "both RAS and LPS"),
        ("p.csv", "i,j,k\n" + RAS, "line 1: the columns"),
        ("p.csv", "x (cm),y (cm),z (cm)\n" + RAS, "line 1: the columns"),
        ("p.csv", "0,1,2\n" + RAS, "column numbers"),
        ("p.csv", "x,y,z\n" + RAS.replace(".", ","), "line 2: there are more cells"),
        ("p.csv", "x,y,z\n" + RAS.replace("60", "6O"), "line 3: z is '6O'"),
        ("p.csv", "x,y,z,x,y,z\n1,2,3,4,5,6", "two columns"),
        ("p.csv", "x,y,z\n" + RAS.replace("-40", "(40)"), "line 3: x is '(40)'"),
        ("p.txt", "(1) (2) 3\n" + RAS.replace(",", " "), "line 1"),
        ("p.csv", "name,x,y,z\n" + rows(RAS, "{1},{0}") + "Total,40.5,-9.75,185", "line 5: 'Total'"),
        ("p.csv", 'name,x,y,z\n"upper\npole",1,2,3', "line 2: a quote"),
        ("p.mrk.json", markups({"position": [1, 2, 3], "positionStatus": "set"}), "'set'"),
        ("p.txt", RAS.replace("20", "2O"), "line 1"),
        ("p.txt", RAS + "1,2", "line 4"),
        ("p.txt", rows(RAS, "{},1"), "three numbers"),
        ("p.txt", "index\n3\n" + RAS, "voxel indices"),
        ("p.txt", "nothing here", "no points"),
        ("p.txt", RAS * 400, "1,000"),
        ("p.xlsx", RAS, "save it as CSV"),
        ("p.tag", RAS, "not an MNI tag file"),
        ("p.tag", TAG_HEADER.format(1) + "1 2 3\n", "cut short"),
        ("p.tag", TAG_HEADER.format(1) + "1 2 3\n1 2;", "line 7"),
        ("p.tag", TAG_HEADER.format(2) + "1 2 3 4 5 6;", "two volumes"),
        ("p.mrk.json", "{", "not JSON"),
        ("p.mrk.json", "[1]", "not a Slicer markups file"),
        ("p.mrk.json", markups({"position": [1, 2]}), "damaged"),
        ("p.mrk.json", markups({"position": [1, 2, 3]}, coordinateSystem="IJK"), "IJK"),
        ("p.mrk.json", markups({"position": [1, 2, 3]}, type="ROI"), "no list of points"),
    ],
)
def test_what_could_be_misread_is_refused(read, refused, name, text, words):
    refused(lambda: read(name, text, "ras"), name, words)


def test_the_files_that_slicer_wrote_hold_their_known_points(real_data):
    paths = list(real_data.glob("formats/written_with_slicer_core/points_*"))
    assert len(paths) == 4
    for path in paths:
        assert read_landmarks(path).points_ras.tolist() == [[10, 20, 30], [-40, 50, 60], [70, -80, 95]]


def test_a_tag_file_of_two_volumes_gives_either(read):
    text = TAG_HEADER.format(2) + '1 2 3 4 5 6 "50% # here";'
    assert read("p.tag", text, tag_volume=1).points_ras.tolist() == [[1, 2, 3]]
    second = read("p.tag", text, tag_volume=2)
    assert (second.points_ras.tolist(), second.names) == ([[4, 5, 6]], ("50% # here",))


coordinates = st.floats(-2000, 2000)


@given(st.lists(st.tuples(coordinates, coordinates, coordinates), min_size=1, max_size=6), st.sampled_from(" \t,;"))
def test_any_points_survive_numpys_text_and_our_markups(points, separator):
    with tempfile.TemporaryDirectory() as folder:
        text, stored = Path(folder, "p.txt"), Path(folder, "p.mrk.json")
        np.savetxt(text, [*points, [np.nan] * 3], delimiter=separator)
        write_landmarks(read_landmarks(text, "ras"), stored)
        assert np.array_equal(read_landmarks(stored).points_ras, [*points, [np.nan] * 3], equal_nan=True)


def test_names_of_any_kind_survive(tmp_path):
    names = ('pôle "sup", 1', "=1+1", "")
    write_landmarks(Landmarks(POINTS, names), tmp_path / "p.mrk.json")
    assert read_landmarks(tmp_path / "p.mrk.json").names == names
