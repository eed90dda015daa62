import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pseudoct.kidney_scans import centres_of, ct_and_mask, in_kidney, ramp_hu, scan, similarity, with_round_off
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume, bounding_box, transform_points
from sonosynth.pseudoct.cropping import mask_box, roi_box
from sonosynth.pseudoct.field_of_view import field_of_view
from sonosynth.pseudoct.normalising import hounsfield, normalise_ct, normalise_us
from sonosynth.pseudoct.pair_files import list_pairs, read_pair, write_pair
from sonosynth.pseudoct.preparation import dice, prepare_pair
from sonosynth.pseudoct.resizing import resize, resize_pair


@pytest.fixture(scope="module")
def pair():
    made, (ct, ct_mask) = scan("R", 1.06), ct_and_mask()
    return prepare_pair(made.us, ct, made.us_to_ct, us_mask=with_round_off(made.us_mask), ct_mask=ct_mask)


def test_it_gives_the_voxels_of_the_papers_order_of_steps(pair):
    made, (ct, ct_mask) = scan("R", 1.06), ct_and_mask()
    matrix = np.linalg.inv(ct.ijk_to_ras) @ made.us_to_ct @ made.us.ijk_to_ras
    whole_ct, whole_mask = (
        ndimage.affine_transform(
            volume.array.T.astype(float), matrix, output_shape=made.us.array.T.shape, order=order
        ).T
        for volume, order in ((ct, 1), (ct_mask, 0))
    )
    voxels = np.argwhere(made.us_mask.array)
    box = tuple(map(slice, voxels.min(axis=0) - 5, voxels.max(axis=0) + 6))
    fan = made.fan[box]
    assert 0.5 < fan.mean() < 1
    assert np.array_equal(pair.fov.array, fan)
    assert np.array_equal(pair.us.array, made.us.array[box] * fan)
    assert np.abs(pair.ct.array - np.where(fan, whole_ct[box], -1000)).max() < 0.501
    assert np.array_equal(pair.ct_mask.array, whole_mask[box])
    assert np.array_equal(pair.us_mask.array, made.us_mask.array[box])
    assert dice(pair.us_mask, pair.ct_mask) > 0.9
    assert not pair.notes


def test_every_voxel_keeps_its_place_through_resizing_and_files(pair, tmp_path):
    write_pair(resize_pair(pair, (20, 50, 31)), tmp_path)
    for result in (pair, read_pair(tmp_path)):
        assert result.ct.bounds_ras == pytest.approx(pair.us.bounds_ras)
        in_ct = transform_points(result.us_to_ct, centres_of(result.ct))
        kidney = in_kidney(in_ct, "R")
        plain = ndimage.binary_erosion(result.fov.array & ~ndimage.binary_dilation(kidney, iterations=5))
        assert plain.sum() > 500
        assert np.abs(result.ct.array - ramp_hu(in_ct))[plain].max() < 2
        assert dice(result.ct_mask, result.ct.with_array(kidney)) > 0.93
        assert result.ct.array[result.fov.array].min() > -100
        assert (result.ct.array[~result.fov.array] == -1000).all()


@given(st.tuples(*[st.integers(3, 30)] * 3))
def test_resizing_keeps_the_extent_and_a_linear_field(shape):
    grid = Volume(np.zeros((12, 15, 18)), similarity([0.3, 1, -2], 1, (5, 6, 7)) @ np.diag([0.5, -0.7, 0.9, 1]))
    resized = resize(grid.with_array(centres_of(grid)[..., 0]), shape)
    assert resized.array.shape == shape
    assert resized.bounds_ras == pytest.approx(grid.bounds_ras)
    assert np.abs(resized.array - centres_of(resized)[..., 0])[1:-1, 1:-1, 1:-1].max() < 0.1
    assert resize(resized, grid.array.shape).ijk_to_ras == pytest.approx(grid.ijk_to_ras)


def test_shrinking_averages_speckle():
    speckle = Volume(np.random.default_rng(0).normal(size=(40, 40, 40)), np.eye(4))
    assert resize(speckle, (8, 8, 8)).array.std() < 0.1


def test_overlays_are_not_field_of_view_and_voids_are():
    made = scan()
    found = field_of_view(made.us).array
    assert (made.us.array[~made.fan] > 0).sum() > 5000
    assert (made.us.array[made.fan] == 0).sum() > 300
    assert found[made.fan].mean() > 0.999
    assert not found[:, :24, :20].any()
    assert not found[:, :10, 65:].any()
    assert not found[~made.fan].any()
    through_the_cyst = slice(0, 28), slice(30, 50), slice(30, 60)
    assert np.array_equal(field_of_view(made.us, through_the_cyst).array, found[through_the_cyst])


def test_fine_voxels_and_black_speckle_keep_the_fans_exact_edge():
    k, j, i = np.ogrid[-50:50, 0:110, -60:60]
    fan = (np.abs(i) < 0.5 * j + 6) & (np.abs(k) < 0.3 * j + 10) & (j > 3) & (j < 105)
    greys = fan * (np.random.default_rng(0).random(fan.shape) > 0.1).astype(np.uint8)
    found = field_of_view(Volume(greys, np.diag([0.4, 0.4, 0.4, 1]))).array
    assert found[ndimage.binary_erosion(fan, iterations=3)].mean() > 0.9999
    assert found[fan].mean() > 0.98
    assert found[~fan].mean() < 0.002


@pytest.mark.parametrize(("left", "gap_mm", "stub_mm"), [(4, 1.1, 0), (12, 0.3, 1.5)])
def test_a_caption_beside_the_fan_is_left_out_and_one_that_touches_leaves_a_stub(left, gap_mm, stub_mm):
    k, j, i = np.ogrid[-20:20, 0:120, -90:90]
    fan = (np.abs(i) < 0.5 * j + 12) & (np.abs(k) < 18)
    page = Image.new("L", (180, 120))
    ImageDraw.Draw(page).text((left, 30), "7CF1", 254, font_size=20)
    caption = (np.asarray(page) > 0) & ~fan
    away_mm = ndimage.distance_transform_edt(~fan[20], 0.3)
    assert away_mm[caption[20]].min() == pytest.approx(gap_mm, abs=0.3)
    found = field_of_view(Volume((fan * 90 + caption * 254).astype(np.uint8), np.diag([0.3, 0.3, 0.3, 1]))).array
    assert away_mm[(found & caption).any(axis=0)].max(initial=0) <= stub_mm
    assert found[fan].mean() > 0.999


def test_the_real_sweeps_field_of_view_is_found(real_data):
    us, known = (read_volume(real_data / f"us/imfusion_liver_sweep/volume_1mm{end}.nrrd") for end in ("", "_fov"))
    assert dice(field_of_view(us), known.with_array(known.array > 0)) > 0.999


def test_a_mask_on_another_grid_gives_the_same_crop():
    made = scan()
    filled = made.us_mask.crop(bounding_box(made.us_mask.array))
    turned = Volume(filled.array.T, filled.ijk_to_ras[:, [2, 1, 0, 3]])
    assert mask_box(made.us, turned) == mask_box(made.us, made.us_mask)
    assert mask_box(made.us, turned, 100) == tuple(slice(0, size) for size in made.us.array.shape)


def test_an_roi_is_measured_along_a_tilted_grid():
    tilt = similarity([0.4, 0.5, 0.6])
    grid = Volume(np.zeros((40, 40, 40)), tilt)
    box = roi_box(grid, tilt @ similarity([0, 0, np.pi / 2], 1, (19.5, 9.5, 29.5)), (4, 10, 30))
    assert box == (slice(15, 40), slice(8, 12), slice(15, 25))


def test_a_ct_that_falls_short_or_misses_is_reported():
    made, (ct, ct_mask) = scan(), ct_and_mask()
    cut = ct.crop((slice(0, 24), slice(0, 56), slice(0, 92)))
    assert "covers only" in prepare_pair(made.us, cut, made.us_to_ct, us_mask=made.us_mask).notes[0]
    off = similarity([0, 0, 0], 1, (-25, 0, 0)) @ made.us_to_ct
    assert "overlap poorly" in prepare_pair(made.us, ct, off, us_mask=made.us_mask, ct_mask=ct_mask).notes[0]
    with pytest.raises(InputError, match="outside the CT"):
        prepare_pair(made.us, ct, np.linalg.inv(made.us_to_ct), us_mask=made.us_mask)


def test_what_gives_no_crop_is_refused():
    made, (ct, ct_mask) = scan(), ct_and_mask()
    for options, words in (
        ({}, "nothing to crop"),
        ({"us_mask": made.us.with_array(made.us.array * 0)}, "empty"),
        ({"us_mask": ct_mask}, "outside the ultrasound volume"),
        ({"box": (slice(0, 9), slice(2, 12), slice(2, 12))}, "outside the ultrasound's field of view"),
    ):
        with pytest.raises(InputError, match=words):
            prepare_pair(made.us, ct, made.us_to_ct, **options)
    with pytest.raises(InputError, match="no field of view"):
        field_of_view(made.us.with_array(made.us.array * 0))


def test_normalising_ignores_the_stored_range_and_can_be_undone(pair):
    us, seen = pair.us.array, pair.fov.array
    assert normalise_us(us * 257.0, seen) == pytest.approx(normalise_us(us, seen), abs=1e-6)
    assert normalise_ct(np.array([-1000, -200, 50, 300, 900])).tolist() == [0, 0, 0.5, 1, 1]
    assert np.array_equal(hounsfield(normalise_ct(pair.ct.array), seen), pair.ct.array)


def test_a_set_keeps_each_patient_in_one_split(pair, tmp_path):
    small = resize_pair(pair, (4, 4, 4))
    for name in ("1L", "1R", "2L", "3L", "3R"):
        write_pair(small, tmp_path / name, patient=name[0])
    write_pair(small, tmp_path / "more" / "2R", patient="2", split="test")
    splits = {record.name: record.split for record in list_pairs(tmp_path)}
    assert splits == {"1L": "train", "1R": "train", "2L": "test", "3L": "val", "3R": "val", "more/2R": "test"}
    write_pair(small, tmp_path / "2L", patient="2", split="train")
    with pytest.raises(InputError, match="patient 2 in both"):
        list_pairs(tmp_path)


def test_a_failed_write_leaves_no_pair_and_a_later_format_is_refused(pair, tmp_path):
    write_pair(pair, tmp_path)
    record = json.loads((tmp_path / "pair.json").read_text())
    (tmp_path / "fov.nrrd").unlink()
    (tmp_path / "fov.nrrd").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write_pair(pair, tmp_path)
    with pytest.raises(InputError, match="no prepared pair"):
        list_pairs(tmp_path)
    (tmp_path / "pair.json").write_text(json.dumps(record | {"format": "sonosynth-pair-2"}))
    with pytest.raises(InputError, match="update SonoSynth"):
        read_pair(tmp_path)
