import numpy as np
import pytest
from hypothesis import given
from images.grid_strategies import affines, seeds, shapes

from sonosynth.images.differences import differing_box, edited_box, note_edit
from sonosynth.images.resampling import aligned_view, axes_ras, ras_grid, resample_linear, resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume, bounding_box, grow_box, transform_points


def numbered(shape, ijk_to_ras):
    return Volume(np.arange(1, np.prod(shape) + 1).reshape(shape), ijk_to_ras)


def centres_ras(volume):
    return volume.with_array(np.ones(volume.array.shape)).points_ras()


def test_known_measures(a_label_map):
    assert a_label_map.spacing_mm.tolist() == [1.5, 2, 3]
    assert a_label_map.voxel_mm3 == pytest.approx(9)
    assert a_label_map.bounds_ras.tolist() == [[-13, -20.75, 28.5], [11, 0.25, 55.5]]
    box = bounding_box(a_label_map.array)
    assert box == (slice(1, 7), slice(2, 9), slice(1, 11))
    assert grow_box(box, [2, 0.5, 9], (9, 12, 14)) == (slice(0, 9), slice(1, 10), slice(0, 14))
    assert bounding_box(np.zeros((2, 2, 2))) is None


def test_a_segments_mask_is_cropped_in_place(a_label_map):
    segmentation = Segmentation((a_label_map,), ())
    mask = segmentation.mask(Segment("kidney", 2))
    assert mask.array.shape == (2, 2, 3)
    assert mask.points_ras()[0].tolist() == [4, -8, 36]
    assert segmentation.mask(Segment("absent", 9)) is None


@given(affines(), shapes, seeds)
def test_a_box_holds_every_voxel_within_its_bounds(ijk_to_ras, shape, seed):
    volume = numbered(shape, ijk_to_ras)
    bounds_ras = np.sort(np.random.default_rng(seed).uniform(*volume.bounds_ras, (2, 3)), axis=0)
    centres = centres_ras(volume)
    within = ((centres > bounds_ras[0]) & (centres < bounds_ras[1])).all(axis=1)
    cropped = volume.crop(volume.box_around(bounds_ras))
    assert set(volume.array.ravel()[within]) <= set(cropped.array.ravel())
    np.testing.assert_allclose(centres_ras(cropped), centres[cropped.array.ravel() - 1], atol=1e-9)


@given(affines(oblique=False, skewed=False), shapes)
def test_an_aligned_view_follows_ras_and_moves_no_voxel(ijk_to_ras, shape):
    volume = numbered(shape, ijk_to_ras)
    view = aligned_view(volume, ras_grid(volume.bounds_ras, 1))
    assert np.shares_memory(view.array, volume.array)
    s, a, r = np.meshgrid(*axes_ras(view), indexing="ij")
    np.testing.assert_allclose(np.stack([r, a, s], axis=-1), centres_ras(volume)[view.array - 1], atol=1e-9)
    assert (view.ijk_to_ras.diagonal() > 0).all()


@given(affines(), shapes, seeds)
def test_nearest_resampling_agrees_with_looking_up_each_point(ijk_to_ras, shape, seed):
    volume, random = numbered(shape, ijk_to_ras), np.random.default_rng(seed)
    grid = ras_grid(volume.bounds_ras + random.uniform(-4, 4, 3), random.uniform(1, 3, 3))
    kji = transform_points(volume.ras_to_ijk, centres_ras(grid))[:, ::-1]
    nearest = np.clip(np.rint(kji).astype(int), -1, shape) + 1
    expected = np.pad(volume.array, 1, constant_values=-7)[tuple(nearest.T)]
    # A slight skew may be passed over, which moves a point by a twentieth of a voxel of the volume.
    clear = (np.abs(kji - np.rint(kji)) < 0.44).all(axis=1)
    np.testing.assert_array_equal(resample_nearest(volume, grid, -7).array.ravel()[clear], expected[clear])


@given(affines(), shapes)
def test_linear_resampling_is_exact_on_a_ramp(ijk_to_ras, shape):
    volume = numbered(shape, ijk_to_ras)
    ramp = volume.with_array((centres_ras(volume) @ [1, -2, 3]).reshape(shape))
    grid = ras_grid(volume.bounds_ras, 1.3)
    kji = transform_points(volume.ras_to_ijk, centres_ras(grid))[:, ::-1]
    inside = ((kji > 0) & (kji < np.subtract(shape, 1))).all(axis=1)
    found = resample_linear(ramp, grid).array.ravel()
    np.testing.assert_allclose(found[inside], centres_ras(grid)[inside] @ [1, -2, 3], atol=1e-6)


@given(shapes, seeds)
def test_the_box_of_differences_is_the_same_with_and_without_a_note(shape, seed):
    rng = np.random.default_rng(seed)
    old = rng.integers(0, 3, shape)
    box = tuple(slice(*sorted(rng.integers(0, size + 1, 2).tolist())) for size in shape)
    new = old.copy()
    new[box] = 1
    places = np.argwhere(old != new)
    expected = tuple(map(slice, places.min(axis=0), places.max(axis=0) + 1)) if len(places) else None
    assert differing_box(old, new) == expected
    note_edit(new, old, box)
    assert differing_box(old, new) == differing_box(new, old) == expected
    assert edited_box(new, old.copy()) is None
