from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from sonosynth.errors import InputError
from sonosynth.evaluation.realism import MAX_IMAGES, compare, fid, kid

seeds, counts = st.integers(0, 10_000), st.integers(8, 40)


def two_sets(seed, count_a, count_b, length):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 1, (count_a, length)), rng.normal(0.5, 1, (count_b, length)) * np.linspace(0.5, 2, length)


@given(seeds, counts, counts, st.sampled_from([3, 20, 60]))
def test_fid_is_the_textbook_formula_whatever_the_rank(seed, count_a, count_b, length):
    a, b = two_sets(seed, count_a, count_b, length)
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    root_trace = np.sqrt(linalg.eigvals(cov_a @ cov_b)).real.sum()
    expected = np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2) + np.trace(cov_a + cov_b) - 2 * root_trace
    assert fid(a, b) == pytest.approx(expected, rel=1e-5)


def test_fid_of_a_shifted_or_scaled_copy():
    a = two_sets(0, 30, 30, 100)[0]
    a -= a.mean(axis=0)
    assert fid(a, a) == pytest.approx(0, abs=1e-9)
    assert fid(a, a + 0.2) == pytest.approx(100 * 0.2**2)
    assert fid(a, 3 * a) == pytest.approx(4 * a.var(axis=0, ddof=1).sum())


@given(seeds, counts, counts)
def test_kid_is_the_mean_over_pairs_of_different_images(seed, count_a, count_b):
    a, b = two_sets(seed, count_a, count_b, 12)

    def mean(pairs):
        return np.mean([(np.dot(x, y) / 12 + 1) ** 3 for x, y in pairs])

    expected = mean(permutations(a, 2)) + mean(permutations(b, 2)) - 2 * mean(product(a, b))
    assert kid(a, b) == pytest.approx(1000 * expected)


def test_kid_averages_zero_between_samples_of_one_distribution():
    values = [kid(*np.random.default_rng(seed).normal(1, 1, (2, 20, 16))) for seed in range(300)]
    assert abs(np.mean(values)) < 3 * np.std(values) / np.sqrt(len(values))


def test_intervals_cover_the_mean_of_fresh_samples_without_being_loose():
    results = [compare(*two_sets(seed, 40, 50, 60)) for seed in range(80)]
    for estimates in ([result.fid for result in results], [result.kid for result in results]):
        values, lows, highs = np.array([(each.value, each.low, each.high) for each in estimates]).T
        assert np.mean((lows < values.mean()) & (values.mean() < highs)) >= 0.85
        assert np.mean(highs - lows) < 2 * 3.92 * values.std()


def test_a_comparison_holds_the_plain_values_and_repeats():
    a, b = two_sets(1, 20, 25, 30)
    result = compare(a, b)
    assert (result.fid.value, result.kid.value, result.counts) == (fid(a, b), kid(a, b), (20, 25))
    assert result == compare(a, b) != compare(a, b, seed=1)
    assert compare(a, a).fid.low == 0


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (np.ones((10, 5)), "shapes"),
        (np.ones(4), "shapes"),
        (np.ones((1, 4)), "number of images"),
        (np.ones((MAX_IMAGES + 1, 4)), "number of images"),
        (np.full((10, 4), np.nan), "NaN"),
    ],
)
def test_bad_features_are_refused(features, cause):
    for pair in permutations([features, np.ones((10, 4))]):
        with pytest.raises(InputError, match=cause):
            compare(*pair)
