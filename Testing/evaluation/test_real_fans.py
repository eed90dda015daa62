import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sonosynth.errors import InputError
from sonosynth.evaluation.real_fans import Fan, load_real_polar, unwrap

INDEX = """id,has_mass,fan_ok,apex_x,apex_y,left_deg,right_deg,r_inner,r_outer,split
a,1,1,50,-20,-25,25,30,90,train
b,0,1,50,-20,-25,25,30,90,train
c,1,0,,,,,,,train
d,1,1,50.5,-20,-25,25,30,90,test
"""


@pytest.fixture
def a_folder(tmp_path):
    """Pictures a to d, of greys 40 to 160."""
    (tmp_path / "images").mkdir()
    for number, name in enumerate("abcd", 1):
        Image.new("L", (100, 80), 40 * number).save(tmp_path / "images" / f"{name}.jpg")
    (tmp_path / "index.csv").write_text(INDEX)
    return tmp_path


def greys(polar):
    return polar.mean(axis=(1, 2)).tolist()


@given(st.floats(180, 220), st.floats(-25, 0), st.floats(-40, -15), st.floats(15, 40), st.floats(100, 240))
def test_rows_are_radii_and_columns_are_angles(apex_x, apex_y, left_deg, right_deg, r_outer):
    fan = Fan(apex_x, apex_y, left_deg, right_deg, 40, r_outer)
    down, across = np.indices((260, 400)) - np.array([apex_y, apex_x])[:, None, None]
    radii, angles_deg = np.hypot(down, across), np.degrees(np.arctan2(across, down))
    assert np.abs(unwrap(radii, fan) - np.linspace(43, r_outer - 3, 256)[:, None]).max() < 0.52
    expected = 125 + 3 * np.linspace(left_deg + 1, right_deg - 1, 256)
    assert np.abs(unwrap(125 + 3 * angles_deg, fan) - expected).max() < 0.52


def test_a_clipped_fan_is_black_beyond_the_picture():
    polar = unwrap(np.full((80, 100), 200, np.uint8), Fan(50, -20, -25, 25, 30, 150))
    assert (polar.shape, polar.dtype) == ((256, 256), np.uint8)
    assert (polar[:120] == 200).all()
    assert not polar[-60:].any()


def test_rows_are_chosen_by_split_fan_and_mass(a_folder):
    assert greys(load_real_polar(a_folder, "train")) == [40, 80]
    assert greys(load_real_polar(a_folder, ["Test", "train"])) == [40, 80, 160]
    assert greys(load_real_polar(a_folder, ["test", "train"], healthy_only=True)) == [80]


def test_an_index_saved_by_a_spreadsheet_gives_the_same_images(a_folder):
    clean = load_real_polar(a_folder, ["train", "test"])
    saved = INDEX.replace(",", ";").replace(".", ",").replace("train", "Train").replace("fan_ok", "Fan OK")
    (a_folder / "index.csv").write_text("Liver images\n\n" + saved + ";;;\n", encoding="utf-8-sig")
    assert np.array_equal(load_real_polar(a_folder, ["train", "test"]), clean)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("train", "learn", "no split 'train': choose from learn, test"),
        ("b,0,1", "b,1,1", "no healthy image"),
        ("b,0,1,50,-20,-25,25", "b,0,1,50,-20,-0.4,0.4", "line 3: the fan is empty"),
        ("b,0,1", "e,0,1", "e.jpg is missing"),
        ("r_outer", "radius", "no column r_outer"),
    ],
)
def test_a_faulty_index_is_refused_with_the_cause(a_folder, old, new, cause):
    (a_folder / "index.csv").write_text(INDEX.replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_real_polar(a_folder, "train", healthy_only=True)


def test_a_truncated_picture_is_named(a_folder):
    picture = a_folder / "images" / "d.jpg"
    picture.write_bytes(picture.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"d\.jpg"):
        load_real_polar(a_folder, "test")


def test_the_real_test_set_has_233_images(real_data):
    assert load_real_polar(real_data / "us" / "aul_liver", "test").shape == (233, 256, 256)
