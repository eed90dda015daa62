import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from blocks import Block, ball

from sonosynth import InputError, Probe, Simulator, Tissue
from sonosynth.export.destination import export_frames
from sonosynth.export.pictures import Picture
from sonosynth.probe.geometry import PROBES


def validate(tool, *paths):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is absent: install Debian's dicom3tools")
    done = subprocess.run([tool, *paths], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    # Pixel Spacing is there on purpose, for ITK, and is all that makes the file a "Standard Extended SOP Class".
    expected = re.compile("Warning.*(Pixel Spacing|Standard Extended SOP Class)")
    return [line for line in done.stderr.splitlines() if not expected.match(line)]


@pytest.mark.parametrize("overlay", [False, True])
@pytest.mark.parametrize(("count", "kind"), [(1, "USImage"), (3, "USMultiFrameImage")])
def test_the_validator_finds_nothing_wrong(frames, tmp_path, count, kind, overlay):
    export_frames(frames[:count], tmp_path / "a.dcm", overlay=overlay, frames_per_second=7)
    assert validate("dciodvfy", tmp_path / "a.dcm") == [kind]


def test_a_folder_is_one_valid_series_in_order(frames, tmp_path):
    export_frames(frames, tmp_path, dicom=True)
    paths = sorted(tmp_path.glob("images/*"))
    datasets = list(map(pydicom.dcmread, paths))
    assert [dataset.InstanceNumber for dataset in datasets] == [1, 2, 3]
    assert len({dataset.SeriesInstanceUID for dataset in datasets}) == 1
    assert len({dataset.SOPInstanceUID for dataset in datasets}) == 3
    np.testing.assert_array_equal([dataset.pixel_array for dataset in datasets], [frame.image for frame in frames])
    assert len(list(tmp_path.glob("labels/*.png"))) == 3
    assert validate("dciodvfy", paths[2]) == ["USImage"]
    assert validate("dcentvfy", *paths) == []


@pytest.mark.parametrize("probe", [Probe(), Probe(depth_mm=100), PROBES["phased"], Probe("linear", depth_mm=70)])
def test_a_ruler_measures_a_ball_at_its_true_size_and_depth(tmp_path, probe):
    block = Block((Tissue.CYST, ball(25, 24)), spacing_mm=1.5, probe=probe)
    frame = block.frame()
    export_frames([frame], tmp_path / "a.dcm")
    (region,) = pydicom.dcmread(tmp_path / "a.dcm").SequenceOfUltrasoundRegions
    assert (region.PhysicalUnitsXDirection, region.PhysicalUnitsYDirection) == (3, 3)  # centimetres
    rows, columns = np.nonzero(frame.fan_tissues == Tissue.CYST)
    across_cm = (columns - region.ReferencePixelX0) * region.PhysicalDeltaX
    depths_cm = (rows - region.ReferencePixelY0) * region.PhysicalDeltaY
    assert (np.ptp(across_cm), np.ptp(depths_cm)) == pytest.approx((2.4, 2.4), abs=0.12)
    assert (across_cm.mean(), depths_cm.mean()) == pytest.approx((0, 2.5 + block.pose[1, 3] / 10), abs=0.1)


@pytest.mark.parametrize("count", [1, 3])
def test_itk_reads_the_pixels_and_their_size(frames, tmp_path, count):
    export_frames(frames[:count], tmp_path / "a.dcm")
    image = sitk.ReadImage(tmp_path / "a.dcm")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), [frame.image for frame in frames[:count]])
    assert image.GetSpacing()[:2] == pytest.approx([frames[0].pixel_mm] * 2)


def test_a_clip_is_timed_marked_as_synthetic_and_identified_by_its_content(frames, tmp_path):
    for name, chosen in {"a": frames, "same": frames, "other": [*frames[:2], frames[0]]}.items():
        export_frames(chosen, tmp_path / f"{name}.dcm", frames_per_second=25)
    clip, other = pydicom.dcmread(tmp_path / "a.dcm"), pydicom.dcmread(tmp_path / "other.dcm")
    assert (clip.NumberOfFrames, clip.FrameTime) == (3, 40)
    for text in (clip.PatientName, clip.PatientID, clip.SeriesDescription, clip.ImageComments):
        assert "synthetic" in str(text).lower()
    assert (tmp_path / "a.dcm").read_bytes() == (tmp_path / "same.dcm").read_bytes()
    assert not {clip.SOPInstanceUID, clip.SeriesInstanceUID} & {other.SOPInstanceUID, other.SeriesInstanceUID}


def test_an_odd_number_of_pixels_is_padded(frames, tmp_path):
    picture = replace(Picture.of(frames[0]), pixels=frames[0].image[200:205, 300:303])
    export_frames([picture], tmp_path / "a.dcm")
    np.testing.assert_array_equal(pydicom.dcmread(tmp_path / "a.dcm").pixel_array, picture.pixels)


def test_a_change_of_depth_is_refused_in_a_clip_and_calibrated_in_a_folder(block, frames, tmp_path):
    mixed = [frames[0], Simulator(block.anatomy, probe=Probe(depth_mm=100)).render(block.pose)]
    with pytest.raises(InputError, match="one scale"):
        export_frames(mixed, tmp_path / "a.dcm")
    assert not list(tmp_path.iterdir())
    export_frames(mixed, tmp_path, dicom=True)
    regions = [pydicom.dcmread(path).SequenceOfUltrasoundRegions[0] for path in sorted(tmp_path.glob("images/*"))]
    assert [10 * region.PhysicalDeltaX for region in regions] == pytest.approx([frame.pixel_mm for frame in mixed])
