"""Series written by ITK and rewritten by pydicom, in the ways that scanners store them."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from images.grid_strategies import assert_same
from pydicom import uid

from sonosynth.images.reading import read_ct
from sonosynth.images.volume import transform_points


def write_series(folder, ct, number=1, tags=()):
    """Slices under shuffled names, so that only their positions give the order."""
    ijk_to_lps = np.diag([-1, -1, 1, 1]) @ ct.ijk_to_ras
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    paths = [folder / f"{number}-{name}.dcm" for name in np.random.default_rng(1).permutation(len(ct.array))]
    for k, path in enumerate(paths):
        image = sitk.GetImageFromArray(ct.array[k])
        image.SetSpacing(ct.spacing_mm[:2].tolist())
        numbers = {
            "0020|0032": transform_points(ijk_to_lps, [0, 0, k]),
            "0020|0037": (ijk_to_lps[:3, :2] / ct.spacing_mm[:2]).T.ravel(),
        }
        texts = {key: "\\".join(f"{value:.8g}" for value in values) for key, values in numbers.items()}
        texts |= {"0008|0060": "CT", "0020|000e": f"1.2.3.{number}", "0020|0011": str(number), **dict(tags)}
        for key, text in texts.items():
            image.SetMetaData(key, text)
        writer.SetFileName(str(path))
        writer.Execute(image)
    return paths


@pytest.mark.parametrize("tilt_mm", [0, 0.8])
def test_a_dicom_folder_among_other_files(tmp_path, a_ct, tilt_mm):
    a_ct.ijk_to_ras[0, 2] = tilt_mm
    write_series(tmp_path, a_ct, tags={"0028|1052": "-1024", "0028|1053": "1"})
    write_series(tmp_path, a_ct, 2, {"0008|0008": "ORIGINAL\\PRIMARY\\LOCALIZER"})
    (tmp_path / "readme.txt").write_text("notes")
    assert_same(read_ct(tmp_path), a_ct)


def test_one_of_several_series_is_chosen_by_one_of_its_files(tmp_path, a_ct, refused):
    write_series(tmp_path, a_ct, 1, {"0008|103e": "arterial"})
    venous = a_ct.with_array(a_ct.array + 1)
    paths = write_series(tmp_path, venous, 2, {"0008|103e": "venous"})
    refused(lambda: read_ct(tmp_path), "2 series", "arterial", "venous", "give one file")
    assert_same(read_ct(paths[3]), venous)


def test_dicom_with_missing_or_doubled_slices_is_refused(tmp_path, a_ct, refused):
    refused(lambda: read_ct(tmp_path), "no DICOM series")
    path = write_series(tmp_path, a_ct)[4]
    copy = tmp_path / "copy"
    copy.write_bytes(path.read_bytes())
    refused(lambda: read_ct(tmp_path), "several slices at one position")
    copy.unlink()
    path.unlink()
    refused(lambda: read_ct(tmp_path), "3 to 6 mm apart")


@pytest.mark.parametrize("k", [0, 4])
def test_a_truncated_dicom_slice_is_refused(tmp_path, a_ct, refused, k):
    path = write_series(tmp_path, a_ct)[k]
    path.write_bytes(path.read_bytes()[:-100])
    refused(lambda: read_ct(tmp_path), path.name, "truncated")


def twelve_bits_with_flags_above(slice_, hu):
    slice_.BitsStored, slice_.HighBit, slice_.PixelRepresentation = 12, 11, 0
    slice_.RescaleIntercept, slice_.PixelData = -1024, ((hu + 1024).astype("<u2") | 0xA000).tobytes()


def twelve_signed_bits(slice_, hu):
    slice_.BitsStored, slice_.HighBit, slice_.PixelData = 12, 11, (hu & 0xFFF).astype("<i2").tobytes()


def unsigned_beyond_int16(slice_, hu):
    slice_.PixelRepresentation, slice_.RescaleIntercept = 0, -32768
    slice_.PixelData = (hu.astype(int) + 32768).astype("<u2").tobytes()


def with_a_slope(slice_, hu):
    slice_.RescaleSlope, slice_.RescaleIntercept, slice_.PixelData = 0.1, 5, ((hu - 5) * 10).astype("<i2").tobytes()


def explicit(slice_, _):
    slice_.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian


def big_endian(slice_, hu):
    slice_.file_meta.TransferSyntaxUID, slice_.PixelData = uid.ExplicitVRBigEndian, hu.astype(">i2").tobytes()
    slice_["PixelData"].VR = "OW"


def run_length_coded(slice_, hu):
    slice_.RescaleIntercept = -1024
    slice_.compress(uid.RLELossless, hu + np.int16(1024))


@pytest.mark.parametrize(
    "store",
    [
        twelve_bits_with_flags_above,
        twelve_signed_bits,
        unsigned_beyond_int16,
        with_a_slope,
        explicit,
        big_endian,
        run_length_coded,
    ],
)
def test_each_way_of_storing_pixels_gives_the_same_ct(tmp_path, a_ct, store):
    for path, hu in zip(write_series(tmp_path, a_ct), a_ct.array, strict=True):
        slice_ = pydicom.dcmread(path)
        store(slice_, hu)
        pydicom.dcmwrite(path, slice_, **encoding_of(slice_))
    assert_same(read_ct(tmp_path), a_ct)


def encoding_of(slice_):
    syntax = slice_.file_meta.TransferSyntaxUID
    list(slice_)  # decodes each value, which is then written in the new byte order
    return {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian, "force_encoding": True}


def test_a_slice_cut_anywhere_in_its_header_is_refused(tmp_path, a_ct, refused):
    path = write_series(tmp_path, a_ct)[4]
    whole = path.read_bytes()
    for length in range(100, len(whole) - a_ct.array[0].nbytes, 23):
        path.write_bytes(whole[:length])
        refused(lambda: read_ct(tmp_path), "damaged")


def test_a_volume_in_one_file_agrees_with_itk(tmp_path, a_ct):
    image = sitk.GetImageFromArray(a_ct.array)
    image.SetSpacing((0.5, 0.75, 3))
    image.SetMetaData("0008|0016", "1.2.840.10008.5.1.4.1.1.2.1")  # enhanced CT
    sitk.WriteImage(image, tmp_path / "ct.dcm")
    ct = read_ct(tmp_path)
    np.testing.assert_array_equal(ct.array, a_ct.array)
    np.testing.assert_allclose(ct.spacing_mm, (0.5, 0.75, 3))
