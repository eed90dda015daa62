import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from sonosynth import InputError, Probe
from sonosynth.probe.geometry import centres
from sonosynth.probe.lattice import Lattice
from sonosynth.probe.scan_conversion import ScanConverter

probes = st.builds(
    Probe,
    kind=st.sampled_from(["convex", "phased", "linear"]),
    radius_mm=st.floats(5, 150),
    fan_deg=st.floats(10, 120),
    width_mm=st.floats(10, 120),
    depth_mm=st.floats(20, 300),
    rays=st.integers(32, 300),
    samples=st.integers(32, 300),
)


def test_the_default_probe_has_known_corners():
    probe = Probe()
    assert probe.points_mm(0.0, 0.5) == pytest.approx([0, 0])
    assert probe.points_mm(160.0, 0.0) == pytest.approx([110, 220 * np.sqrt(0.75) - 60])


@given(probes, st.floats(0, 1), st.floats(0, 1))
def test_depth_and_ray_are_recovered_from_a_point(probe, share, across):
    point_mm = probe.points_mm(share * probe.depth_mm, across)
    assert probe.depth_and_across(*point_mm) == pytest.approx((share * probe.depth_mm, across), abs=1e-6)


@settings(max_examples=12)
@given(probes)
def test_the_fan_fits_the_picture_and_is_a_bilinear_resampling(probe):
    converter = ScanConverter(probe)
    assert not converter.inside[[0, -1]].any()
    assert not converter.inside[:, [0, -1]].any()
    polar = np.random.default_rng(0).integers(0, 256, (probe.samples, probe.rays), np.uint8)
    rows, columns = np.nonzero(converter.inside)
    depth_mm, across = probe.depth_and_across(*(converter.image_to_probe @ [columns, rows, 0 * rows, 0 * rows + 1])[:2])
    places = [depth_mm / probe.step_mm - 0.5, across * probe.rays - 0.5]
    expected = ndimage.map_coordinates(polar, places, float, order=1, mode="nearest")
    assert np.abs(converter.picture(polar)[rows, columns] - expected).max() < 3
    area_mm2 = probe.span_mm(probe.depth_mm / 2) * probe.depth_mm
    assert len(rows) * converter.pixel_mm**2 == pytest.approx(area_mm2, rel=0.07)


def test_the_first_ray_and_the_marker_are_on_the_left():
    polar = np.zeros((256, 256), np.uint8)
    polar[:, :100] = 255
    converter = ScanConverter(Probe())
    fan = converter.picture(polar)
    assert not fan[:, 320:].any()
    assert (fan[~converter.inside] > 0).sum() > 30
    assert np.linalg.det(converter.image_to_probe) > 0


def test_the_lattice_spreads_to_the_true_sample_points():
    probe = Probe()
    lattice = Lattice(probe, 128)
    x, y, _ = lattice.spread(lattice.nodes_ras(np.eye(4)))
    assert np.abs(np.dstack([x, y]) - probe.points_mm(probe.depths_mm[:, None], centres(128))).max() < 0.15


@pytest.mark.parametrize("change", [{"kind": "round"}, {"depth_mm": 0}, {"frequency_mhz": np.nan}, {"rays": 10**6}])
def test_an_impossible_probe_is_refused(change):
    with pytest.raises(InputError):
        Probe(**change)
