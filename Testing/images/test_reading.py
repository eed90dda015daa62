import gzip
import subprocess
import sys
import tracemalloc
from itertools import product

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from images.grid_strategies import affines, assert_same, seeds, shapes

from sonosynth.errors import InputError
from sonosynth.images.reading import read_ct, read_volume
from sonosynth.images.volume import Volume, transform_points
from sonosynth.images.writing import write_volume

ENDINGS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


def write_with_itk(volume, path, compress=False):
    image = sitk.GetImageFromArray(volume.array)
    ijk_to_lps = np.diag([-1, -1, 1, 1]) @ volume.ijk_to_ras
    image.SetSpacing(volume.spacing_mm.tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / volume.spacing_mm).ravel().tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    sitk.WriteImage(image, path, compress)
    return path


@given(affines(skewed=False), shapes, seeds, st.sampled_from(ENDINGS), st.sampled_from("BhHifd"), st.booleans())
def test_reads_what_itk_wrote(tmp_path_factory, ijk_to_ras, shape, seed, ending, value_type, compress):
    volume = Volume(np.random.default_rng(seed).integers(0, 200, shape).astype(value_type), ijk_to_ras)
    found = read_volume(write_with_itk(volume, tmp_path_factory.mktemp("é b") / f"Müller 1{ending}", compress))
    assert_same(found, volume)
    assert found.array.dtype == volume.array.dtype
    assert found.array.flags.c_contiguous


@given(affines(), shapes, st.sampled_from([".nii", ".nii.gz", ".nrrd"]), st.sampled_from("?bBhHiqefd"))
def test_skewed_grids_survive_writing_and_reading(tmp_path_factory, ijk_to_ras, shape, ending, value_type):
    volume = Volume((np.arange(np.prod(shape)).reshape(shape[::-1]).T % 100).astype(value_type), ijk_to_ras)
    path = tmp_path_factory.mktemp("skewed") / f"volume{ending}"
    write_volume(volume, path)
    assert_same(read_volume(path), volume)


def test_a_known_nrrd_voxel_lies_at_its_known_place(tmp_path):
    for space, expected_ras in (("left-posterior-superior", [-12, -20, 34]), ("right-anterior-superior", [12, 20, 34])):
        (tmp_path / "a.nrrd").write_text(
            f"NRRD0004\ntype: short\ndimension: 3\nspace: {space}\nsizes: 2 2 2\nencoding: ascii\n"
            "space directions: (2,0,0) (0,3,0) (0,0,4)\nspace origin: (10,20,30)\n\n0 0 0 0 0 7 0 0\n"
        )
        np.testing.assert_allclose(read_volume(tmp_path / "a.nrrd").points_ras(), [expected_ras])


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("stored", "slope", "intercept"), [("<u2", 1, -1024), (">i2", 1, -1024), ("<i2", 0.5, -3)])
def test_nifti_scaling_and_byte_order(tmp_path, a_ct, kind, stored, slope, intercept):
    raw = ((a_ct.array - intercept) / slope).astype(stored)
    image = kind(raw.T, a_ct.ijk_to_ras, kind.header_class(endianness=stored[0]), dtype=stored)
    image.header.set_slope_inter(slope, intercept)
    image.to_filename(tmp_path / "ct.nii.gz")
    assert_same(read_ct(tmp_path / "ct.nii.gz"), a_ct)


def test_nifti_in_metres_with_only_a_qform(tmp_path, a_ct):
    image = nibabel.Nifti1Image(a_ct.array.T, None)
    image.set_qform(np.diag([0.001, 0.001, 0.001, 1]) @ a_ct.ijk_to_ras, "scanner")
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "ct.nii")
    assert_same(read_ct(tmp_path / "ct.nii"), a_ct)


def test_nifti_is_read_whatever_its_ending_says_of_compression(tmp_path, a_ct):
    plain = write_with_itk(a_ct, tmp_path / "ct.nii").read_bytes()
    (tmp_path / "UNPACKED.NII.GZ").write_bytes(plain)
    (tmp_path / "parts.nii").write_bytes(gzip.compress(plain[:999]) + gzip.compress(plain[999:]))
    assert_same(read_ct(tmp_path / "UNPACKED.NII.GZ"), a_ct)
    assert_same(read_ct(tmp_path / "parts.nii"), a_ct)


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_a_4d_file_is_read_if_it_holds_one_volume(tmp_path, a_ct, refused, ending):
    image = sitk.ReadImage(write_with_itk(a_ct, tmp_path / "ct.nrrd"))
    sitk.WriteImage(sitk.JoinSeries([image]), tmp_path / f"one{ending}")
    sitk.WriteImage(sitk.JoinSeries([image] * 2), tmp_path / f"two{ending}")
    assert_same(read_ct(tmp_path / f"one{ending}"), a_ct)
    refused(lambda: read_ct(tmp_path / f"two{ending}"), "2 values per voxel")


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_file_cut_anywhere_is_refused(tmp_path, a_ct, refused, ending, compress):
    path = write_with_itk(a_ct, tmp_path / f"ct{ending}", compress)
    whole = path.read_bytes()
    for length in (0, 1, 30, 100, 200, 350, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        refused(lambda: read_ct(path), path, "truncated" if length else "empty")


@pytest.mark.parametrize("ending", [".nhdr", ".mhd"])
def test_a_header_without_its_data_file_is_refused(tmp_path, a_ct, refused, ending):
    path = write_with_itk(a_ct, tmp_path / f"ct{ending}")
    (tmp_path / "ct.raw").unlink()
    refused(lambda: read_ct(path), path, "data file")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sform_code", [0, 1])
def test_any_damaged_nifti_header_is_read_or_refused(tmp_path, a_ct, sform_code):
    path = write_with_itk(a_ct, tmp_path / "ct.nii")
    whole = bytearray(path.read_bytes())
    whole[254] = sform_code
    refusals = 0
    for position, byte in product([*range(4), *range(40, 124), *range(252, 352)], (0, 127, 255)):
        path.write_bytes(whole[:position] + bytes([byte]) + whole[position + 1 :])
        try:
            assert read_volume(path).voxel_mm3 > 0
        except InputError:
            refusals += 1
    assert refusals > 30


def test_a_changed_byte_fails_the_nifti_checksum(tmp_path, a_ct, refused):
    packed = bytearray(gzip.compress(write_with_itk(a_ct, tmp_path / "ct.nii").read_bytes(), 0))
    packed[-100] ^= 1
    (tmp_path / "ct.nii.gz").write_bytes(packed)
    refused(lambda: read_ct(tmp_path / "ct.nii.gz"), "damaged")


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_wrong_kinds_are_refused(tmp_path, a_ct, a_label_map, refused, ending):
    path = tmp_path / f"wrong{ending}"
    refused(lambda: read_ct(path), path, "No such file")
    for array, cause in (
        (a_label_map.array, "not a CT in Hounsfield units"),
        (a_ct.array / 1000, "not a CT in Hounsfield units"),
        (a_ct.array[:1], "2D"),
        (np.stack([a_ct.array] * 3, axis=-1), "3 values per voxel"),
        (np.where(a_ct.array > 1400, np.nan, a_ct.array), "NaN"),
        (a_ct.array * 1j, "complex"),
    ):
        sitk.WriteImage(sitk.GetImageFromArray(array, isVector=array.ndim == 4), path)
        refused(lambda: read_ct(path), path, cause)
    sitk.WriteImage(sitk.GetImageFromArray(a_ct.array[0]), path)
    refused(lambda: read_ct(path), "2D")
    path.write_text("a letter, not a scan\n" * 50)
    refused(lambda: read_ct(path), path)
    refused(lambda: read_ct(path.rename(tmp_path / "ct.png")), "not a volume file")


def test_a_file_that_does_not_say_how_the_patient_lies_is_refused(tmp_path, a_ct, refused):
    nibabel.Nifti1Image(a_ct.array.T, None).to_filename(tmp_path / "ct.nii")
    refused(lambda: read_ct(tmp_path / "ct.nii"), "which way")
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 2 2 2\nspacings: 1 1 1\nencoding: ascii\n\n"
    (tmp_path / "ct.nrrd").write_text(header + "-1000 " * 8)
    refused(lambda: read_ct(tmp_path / "ct.nrrd"), "which way")


def test_a_flat_grid_is_refused(tmp_path, a_ct, refused):
    image = nibabel.Nifti1Image(a_ct.array.T, None)
    image.header.set_sform(np.diag([1, 1, 0, 1]), "scanner")
    image.to_filename(tmp_path / "ct.nii")
    refused(lambda: read_ct(tmp_path / "ct.nii"), "voxel size")


def test_size_is_refused_from_the_header_alone(tmp_path, refused):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    header.set_sform(np.eye(4), "scanner")
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nspace: RAS\nsizes: 3000 3000 3000\nencoding: gzip\n"
        "space directions: (1,0,0) (0,1,0) (0,0,1)\n\n"
    )
    (tmp_path / "a.mha").write_text(
        "ObjectType = Image\nNDims = 3\nDimSize = 3000 3000 3000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    for path in tmp_path.iterdir():
        refused(lambda path=path: read_ct(path), "too large", "3000 x 3000 x 3000")


@pytest.mark.parametrize(("ending", "arrays_made"), [(".nii.gz", 1), (".nrrd", 0)])
def test_reading_makes_no_copy(tmp_path, ending, arrays_made):
    ct = Volume(np.full((100, 256, 256), -1000, np.int16), np.eye(4))
    path = write_with_itk(ct, tmp_path / f"ct{ending}", compress=True)
    tracemalloc.start()
    found = read_ct(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (arrays_made + 0.3) * ct.array.nbytes
    assert_same(found, ct)


def test_only_nifti_needs_nibabel(tmp_path, a_ct, refused, monkeypatch):
    imports = "import sys, sonosynth.images.label_reading, sonosynth.images.writing; sys.exit('nibabel' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", imports], check=False).returncode == 0
    monkeypatch.setitem(sys.modules, "nibabel", None)
    refused(lambda: read_ct(write_with_itk(a_ct, tmp_path / "ct.nii")), "pip install nibabel")


def test_real_cts_agree_with_itk(real_data):
    for path in (real_data / "ct/totalseg_example/ct.nii.gz", real_data / "formats/slicerio/CTChest4.nrrd"):
        ct, image = read_ct(path), sitk.ReadImage(path)
        np.testing.assert_array_equal(ct.array, sitk.GetArrayViewFromImage(image))
        point_lps = image.TransformIndexToPhysicalPoint((3, 20, 30))
        np.testing.assert_allclose(transform_points(ct.ijk_to_ras, (3, 20, 30)) * [-1, -1, 1], point_lps, atol=1e-3)
