import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from images.grid_strategies import seeds
from scipy.spatial.transform import Rotation

from sonosynth.images.poses import checked_pose, read_poses, write_poses

POSE = np.array([[0, -1, 0, 10.5], [1, 0, 0, 20], [0, 0, 1, -30], [0, 0, 0, 1]])
HEADER = (
    "origin_r_mm,origin_a_mm,origin_s_mm,"
    "x_axis_r,x_axis_a,x_axis_s,y_axis_r,y_axis_a,y_axis_s,z_axis_r,z_axis_a,z_axis_s"
)
ROW = "10.5,20,-30,0,1,0,-1,0,0,0,0,1"


def random_pose(seed):
    random = np.random.default_rng(seed)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(random.normal(size=3)).as_matrix()
    pose[:3, 3] = random.uniform(-500, 500, 3)
    return pose


@given(seeds)
def test_a_pose_typed_with_two_decimals_is_made_rigid(seed):
    pose = random_pose(seed)
    np.testing.assert_array_equal(checked_pose(pose), pose)
    mended = checked_pose(pose.round(2))
    np.testing.assert_allclose(mended, pose, atol=0.01)
    np.testing.assert_allclose(mended[:3, :3] @ mended[:3, :3].T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ("liver", "not a matrix"),
        (np.eye(3), "shape"),
        (POSE * np.nan, "NaN"),
        (POSE.T, "last column"),
        (POSE @ np.diag([2, 1, 1, 1]), "scaled"),
        (POSE @ np.diag([-1, 1, 1, 1]), "mirrored"),
        ([[1, 0.6, 0, 0], [0, 0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], "sheared"),
    ],
)
def test_invalid_poses_are_refused(refused, matrix, cause):
    refused(lambda: checked_pose(matrix), cause)


def test_poses_survive_writing_exactly(tmp_path):
    poses = [random_pose(seed) for seed in range(4)]
    write_poses(poses, tmp_path / "poses.csv", ["#1.png", 'a, "b"', "=1+1", "two\nlines"])
    np.testing.assert_array_equal(read_poses(tmp_path / "poses.csv"), poses)
    assert "\n'=1+1," in (tmp_path / "poses.csv").read_text()


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"\ufeffMy poses\r\n\r\n{HEADER.upper().replace('_', ' ')},\r\n# first\r\n{ROW},\r\n,,,\r\n",
        f"{HEADER}\n{ROW}\n".replace(",", ";").replace(".", ","),
        f"{HEADER}\n{ROW}\n".replace(",", "\t").replace("-", "\N{MINUS SIGN}"),
        f"{HEADER}\n{ROW}\n".replace(",", "   "),
        "\n".join(",".join(line.split(",")[::-1]) for line in (HEADER, ROW)),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "poses.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(read_poses(tmp_path / "poses.csv"), [POSE])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "no rows"),
        (ROW, "no column origin_r_mm"),
        (f"{HEADER.replace('_r', '_l')}\n{ROW}", "no column origin_r_mm"),
        (f"{HEADER}\n{ROW[:-2]}", "line 2: z_axis_s"),
        (f"{HEADER}\n{ROW.replace('.', ',')}", "more cells"),
        (f"{HEADER}\n{ROW}\n{ROW[:-1]}-1", "line 3: the pose is mirrored"),
        (f'{HEADER}\n"1,050"{ROW[4:]}', "thousands or decimals"),
        (f"{HEADER},format\n{ROW},sonosynth-synthetic-poses-2", "update SonoSynth"),
    ],
)
def test_faulty_tables_are_refused(tmp_path, refused, text, cause):
    (tmp_path / "poses.csv").write_text(text)
    refused(lambda: read_poses(tmp_path / "poses.csv"), "poses.csv", cause)


@pytest.mark.parametrize("ending", [".tfm", ".txt", ".h5", ".mat"])
def test_an_itk_transform_is_inverted_and_turned_to_ras(tmp_path, ending):
    sitk.WriteTransform(sitk.TranslationTransform(3, (1, 2, 3)), str(tmp_path / f"pose{ending}"))
    np.testing.assert_allclose(read_poses(tmp_path / f"pose{ending}")[0][:3], np.column_stack([np.eye(3), [1, 2, -3]]))


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_transform_saved_by_a_text_editor(tmp_path, line_end):
    lines = ["\ufeff#Insight Transform File V1.0", "Transform: AffineTransform_double_3_3"]
    lines += ["Parameters: 0 1 0 -1 0 0 0 0 1 20 -10.5 30", "FixedParameters: 0 0 0"]
    (tmp_path / "POSE.TFM").write_bytes(line_end.join(lines).encode())
    np.testing.assert_allclose(read_poses(tmp_path / "POSE.TFM"), [POSE], atol=1e-12)


def test_a_composite_of_linear_transforms_is_one_pose(tmp_path):
    steps = [sitk.TranslationTransform(3, (1, 2, 3)), sitk.Euler3DTransform((0, 0, 0), 0, 0, 0, (10, 0, 0))]
    sitk.WriteTransform(sitk.CompositeTransform(steps), str(tmp_path / "pose.tfm"))
    np.testing.assert_allclose(read_poses(tmp_path / "pose.tfm")[0][:3, 3], [11, 2, -3])


def test_transforms_that_are_no_pose_are_refused(tmp_path, refused):
    path = tmp_path / "pose.tfm"
    refused(lambda: read_poses(path), "No such file")
    for transform, cause in (
        (sitk.BSplineTransform(3), "not a linear"),
        (sitk.Euler2DTransform(), "not a linear 3D"),
        (sitk.ScaleTransform(3, (2, 2, 2)), "scaled"),
        (sitk.AffineTransform([0.0] * 9, (0, 0, 0)), "not a readable"),
    ):
        sitk.WriteTransform(transform, str(path))
        refused(lambda: read_poses(path), path, cause)
    sitk.WriteTransform(sitk.AffineTransform(3), str(path))
    whole = path.read_text()
    for length in range(0, len(whole) - 1, 7):
        path.write_text(whole[:length])
        refused(lambda: read_poses(path), path)
    for text, cause in ((whole * 2, "several transforms"), (whole.replace(" 0\n", " 0,5\n"), "not a readable")):
        path.write_text(text)
        refused(lambda: read_poses(path), cause)
    (tmp_path / "pose.h5").write_text("not HDF5")
    refused(lambda: read_poses(tmp_path / "pose.h5"), "pose.h5")


def test_transforms_that_slicer_wrote(real_data, refused):
    for ending in ("tfm", "h5"):
        [pose] = read_poses(real_data / f"formats/written_with_slicer_core/linear.{ending}")
        np.testing.assert_allclose(pose[:3], [[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30]], atol=1e-12)
    folder = real_data / "formats/slicer"
    assert read_poses(folder / "affine.tfm")[0][1, 2] == pytest.approx(-0.5)
    refused(lambda: read_poses(folder / "rotationAndAffine.tfm"), "several transforms")
    for name in ("Bspline-f-m.tfm", "TpsTransform.h5", "BSplineLinearCompositeTransform.h5"):
        refused(lambda name=name: read_poses(folder / name), name)
