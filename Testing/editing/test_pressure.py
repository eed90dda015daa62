import numpy as np
import pytest
from blocks import Block, ball
from hypothesis import given
from hypothesis import strategies as st

from sonosynth import InputError, Probe, Tissue
from sonosynth.editing.pressure import contact
from sonosynth.probe.lattice import Lattice
from sonosynth.scanning.probe_handling import move_probe


@pytest.fixture(scope="module")
def ribbed():
    return Block((Tissue.BONE, lambda r, depth, _: (np.abs(r) < 10) & (depth < 10)))


def central_places_a(frame, tissue):
    """Where the picture puts a tissue along the central ray, in the patient."""
    return frame.probe_to_ras[1, 3] - frame.probe.depths_mm[frame.tissues[:, 128] == tissue]


def test_pressure_flattens_shallow_tissue_and_leaves_deep_tissue_in_place():
    block = Block((Tissue.CYST, ball(14, 20)), (Tissue.TUMOR_ISOECHOIC, ball(100, 20)))
    light, firm = (block.simulator.render(block.pose, pressure_mm=pressure) for pressure in (0, 20))
    assert firm.probe_to_ras[1, 3] == pytest.approx(light.probe_to_ras[1, 3] - 20)
    assert np.ptp(central_places_a(firm, Tissue.CYST)) < 0.85 * np.ptp(central_places_a(light, Tissue.CYST))
    assert central_places_a(firm, Tissue.TUMOR_ISOECHOIC).mean() == pytest.approx(-100, abs=0.7)
    assert firm.tissues[1, 128] == Tissue.SKIN


def test_bone_stops_the_probe_and_keeps_its_place_and_thickness(ribbed):
    light, firm = (ribbed.simulator.render(ribbed.pose, pressure_mm=pressure) for pressure in (0, 30))
    assert 3 < firm.probe_to_ras[1, 3] < 8 < light.probe_to_ras[1, 3]  # the bone's front is at 0
    before, after = central_places_a(light, Tissue.BONE), central_places_a(firm, Tissue.BONE)
    assert after[[0, -1]] == pytest.approx(before[[0, -1]], abs=0.8)


@given(st.floats(-12, 4), st.floats(-25, 25), st.floats(-30, 30))
def test_tissue_never_folds(ribbed, out_mm, rock_deg, right_mm):
    pose = move_probe(ribbed.anatomy, ribbed.moved(right_mm, out_mm), rock_deg=rock_deg, keep_on_skin=False)
    lattice = Lattice(Probe(), 128)
    directions = lattice.directions_ras(pose)
    touch = contact(ribbed.anatomy, lattice.nodes_ras(pose), directions, lattice.depths_mm)
    assert (np.diff((touch.rest_ras * directions).sum(axis=-1), axis=0)[:, touch.coupling > 0] > 0).all()


def test_a_probe_in_the_air_shows_nothing(ribbed):
    frame = ribbed.frame(out_mm=25)
    assert not frame.hits_tissue
    assert frame.polar[:128].max() < 15


def test_a_probe_inside_the_body_scans_from_where_it_is():
    block = Block((Tissue.CYST, ball(90, 20)))
    assert central_places_a(block.frame(out_mm=-80), Tissue.CYST).mean() == pytest.approx(-90, abs=0.5)


@pytest.mark.parametrize("pressure_mm", [-1, 31, np.nan])
def test_an_impossible_pressure_is_refused(ribbed, pressure_mm):
    with pytest.raises(InputError, match="pressure"):
        ribbed.simulator.render(ribbed.pose, pressure_mm=pressure_mm)
