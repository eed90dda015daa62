"""A sweep shows the patient where the patient is."""

import numpy as np
import pytest

from sonosynth import Simulator
from sonosynth.anatomy.tissues import Tissue
from sonosynth.cli.main import main
from sonosynth.errors import InputError
from sonosynth.images.reading import read_volume
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import transform_points
from sonosynth.images.writing import write_volume
from sonosynth.probe.geometry import PROBES
from sonosynth.scanning.sweep import PIVOT_MM, sweep_volume


@pytest.fixture(scope="module")
def scan(sample_anatomy):
    simulator = Simulator(sample_anatomy)
    pose = simulator.standard_view("right-kidney")
    return simulator, pose, sweep_volume(simulator, pose, spacing_mm=2)


def test_the_fan_has_the_volume_of_its_solid_of_revolution(scan):
    simulator, _, sweep = scan
    near, far, half = 60, 220, np.radians(30)
    area_mm2 = half * (far**2 - near**2)
    centroid_mm = 2 / 3 * (far**3 - near**3) / (far**2 - near**2) * np.sin(half) / half
    pappus_mm3 = area_mm2 * (centroid_mm - simulator.probe.radius_mm + PIVOT_MM) * np.radians(60)
    assert np.count_nonzero(sweep.array) * sweep.voxel_mm3 == pytest.approx(pappus_mm3, rel=0.01)


def test_the_middle_plane_is_the_frame_at_the_pose(scan):
    simulator, pose, sweep = scan
    frame = simulator.render(pose)
    rows, columns = np.nonzero(frame.fan_tissues)
    points_ras = transform_points(frame.image_to_ras, np.column_stack([columns, rows, 0 * rows]))
    i, j, k = np.rint(transform_points(sweep.ras_to_ijk, points_ras)).astype(int).T
    greys, wanted = sweep.array[k, j, i], frame.image[rows, columns]
    assert np.corrcoef(greys[greys > 0], wanted[greys > 0])[0, 1] > 0.9
    assert greys[greys > 0].mean() == pytest.approx(wanted[greys > 0].mean(), abs=1.5)


def test_the_bright_sinus_lies_where_the_labels_put_it(scan, sample_anatomy):
    sweep = scan[2]
    tissues = resample_nearest(sample_anatomy.tissues, sweep).array
    sinus, cortex = ((tissues == tissue) & (sweep.array > 0) for tissue in (Tissue.RENAL_SINUS, Tissue.KIDNEY))

    def contrast(shift, axis):
        greys = np.roll(sweep.array, shift, axis)
        return greys[sinus].mean() - greys[cortex].mean()

    assert contrast(0, 0) > 30
    assert all(contrast(0, 0) > contrast(shift, axis) for shift in (-1, 1) for axis in range(3))


@pytest.mark.parametrize("kind", ["phased", "linear"])
def test_other_probes_sweep_to_their_depth(scan, sample_anatomy, kind):
    pose, probe = scan[1], PROBES[kind]
    sweep = sweep_volume(Simulator(sample_anatomy, probe=probe), pose, sweep_deg=10, spacing_mm=2)
    assert transform_points(np.linalg.inv(pose), sweep.points_ras())[:, 1].max() == pytest.approx(probe.depth_mm, abs=2)


def test_a_sweep_in_the_air_is_refused(scan):
    simulator, pose, _ = scan
    lifted = pose.copy()
    lifted[:3, 3] -= 80 * pose[:3, 1]
    with pytest.raises(InputError, match="hits nothing"):
        sweep_volume(simulator, lifted, sweep_deg=5, spacing_mm=4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--angle", "170"], "angle"), (["--spacing", "0.01"], "voxel size"), (["-o", "sweep.png"], "ending")],
)
def test_the_command_refuses_bad_options_before_reading(options, cause, capsys):
    assert main(["sweep", "--ct", "absent.nrrd", "--view", "liver", "-o", "sweep.nrrd", *options]) == 2
    assert cause in capsys.readouterr().err


def test_the_command_sweeps_through_a_point_of_an_unlabelled_ct(sample_case, tmp_path):
    labels, ct, output = sample_case.labels, tmp_path / "ct.nrrd", tmp_path / "sweep.nrrd"
    point_ras = labels.mask(next(each for each in labels.segments if each.name == "kidney_left")).points_ras().mean(0)
    write_volume(sample_case.ct, ct)
    at = "--at=" + ",".join(map(str, point_ras))
    assert main(["sweep", "--ct", str(ct), at, "--angle", "10", "--spacing", "3", "-o", str(output)]) == 0
    sweep = read_volume(output)
    assert np.allclose(sweep.spacing_mm, 3)
    assert np.linalg.norm(sweep.points_ras() - point_ras, axis=1).min() < 3
