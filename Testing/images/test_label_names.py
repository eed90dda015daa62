import json

import pytest

from sonosynth.images.label_names import named_segments

NAMES = {1: "spleen", 5: "Liver côté 2"}


def names_of(names):
    return {value: segment.name for value, segment in named_segments(names).items()}


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        (".json", '{"1": "spleen", "5": "Liver côté 2"}'),
        (".JSON", '\ufeff{"spleen": 1,\r\n " Liver côté 2": "5"}'),
        (".json", '{"name": "nnU-Net", "labels": {"spleen": 1, "Liver côté 2": 5}}'),
        (".ctbl", "# Color table\n1 spleen 1 2 3 255\n\n5\tLiver côté 2  0 0 0 255\n"),
        (".txt", 'Organs of case 7\r\n1 spleen\r\n5: "Liver côté 2"'),
        (".txt", "Value\tName\n1\tspleen\n5\tLiver côté 2\n"),
        (".txt", '  1  255 0 0  1 1 1  "spleen"\n  5  0 9 0  0.5 1 0  "Liver côté 2"\n'),
        (".csv", "LabelValue,Name\n1,spleen\n5,Liver côté 2\n"),
        (".csv", "My organs;;\n;;\n NAME ;Label Value;\nspleen;1,0;\n;;\nLiver côté 2;5;\n"),
        (".csv", "id,label\n1,spleen\n5,Liver côté 2\n"),
        (".csv", "Value,Name\n1.000000e+00,spleen\n5E+00,Liver côté 2\n"),
        (".tsv", "index\tname\n1\tspleen\n5\tLiver côté 2\n"),
    ],
)
def test_names_files_as_people_save_them(tmp_path, ending, text):
    path = tmp_path / f"names{ending}"
    path.write_bytes(text.encode())
    assert names_of(path) == NAMES


@pytest.mark.parametrize(
    ("ending", "content", "cause"),
    [
        (".json", b"", "empty"),
        (".json", b'{"1": "spleen",\n', "line 2"),
        (".json", b'["spleen"]', "does not pair"),
        (".json", b'{"1": "spleen", "1": "liver"}', "both 'spleen' and 'liver'"),
        (".json", b'{"spleen": 1.5}', "1.5"),
        (".json", b"{}", "names no label"),
        (".txt", b"spleen\nliver", "names no label"),
        (".txt", b"1 spleen\nliver", "line 2"),
        (".txt", b"1 spleen 300 0 0 255", "out of range"),
        (".txt", "1 côlon".encode("cp1252"), "UTF-8"),
        (".csv", b"1,spleen\n", "no column"),
        (".csv", b"Value,Name\n1.000,spleen\n", "1.000"),
        (".csv", b'Value,Name\n1,"spleen\n2,liver\n', "quotes"),
    ],
)
def test_faulty_names_files_are_refused(tmp_path, refused, ending, content, cause):
    path = tmp_path / f"names{ending}"
    path.write_bytes(content)
    refused(lambda: named_segments(path), path, cause)


def test_a_misspelt_scheme_lists_the_schemes(refused):
    refused(lambda: named_segments("totalseg"), "totalsegmentator or paper")


def test_the_schemes_at_known_values():
    total, paper = names_of("totalsegmentator"), names_of("paper")
    expected = {5: "liver", 26: "vertebrae_S1", 50: "vertebrae_C1", 79: "spinal_cord", 117: "costal_cartilages"}
    assert expected.items() < total.items()
    assert (len(total), len(paper), paper[7], paper[15]) == (118, 16, "liver", "tumor")


def test_the_scheme_matches_totalsegmentators_output(real_data):
    names = json.loads((real_data / "ct/totalseg_example/labels.json").read_text())
    assert {int(value): name for value, name in names.items()}.items() <= names_of("totalsegmentator").items()


def test_slicers_colour_tables(real_data, refused):
    folder = real_data / "formats/slicer"
    assert names_of(folder / "ColorTest.ctbl") == {0: "zero", 1: "one", 2: "two"}
    assert named_segments(folder / "ColorTest.csv")[5].color == (1, 59 / 255, 21 / 255)
    assert named_segments(folder / "AbdomenColors.txt")[3].color == (147 / 255, 59 / 255, 0)
    assert names_of(folder / "AbdominalAtlasColors.ctbl")[8] == "inferior_vena_cava"
    assert names_of(folder / "GenericAnatomyColors.txt")[216] == "liver"
    tags = named_segments(folder / "ColorTestWithTerminology.csv")[1].tags
    assert tags["TerminologyEntry"].split("~")[2:4] == ["SCT^64033007^Kidney", "SCT^7771000^Left"]
    refused(lambda: named_segments(folder / "ColorTestInvalidColor.csv"), "line 3", "foo")
    refused(lambda: named_segments(folder / "ColorTestMissingName.csv"), "no column Name")
