import numpy as np
import pydicom
import pytest
import slicer
from PIL import Image
from PySide6.QtWidgets import QApplication, QProgressDialog

from host import cases, studies, user
from host.scans import picture
from sonosynth.images.poses import read_poses
from sonosynth.images.volume import transform_points
from USSimulationLib import exporting

SHIFT = studies.motion((0, 0, 30), (100, -40, 30))
PNG_FOLDER = "Folder: PNG pictures, labels and poses (CSV)"


@pytest.fixture(autouse=True)
def _moved_patient(labels, ui, scan):
    labels.SetAndObserveTransformNodeID(cases.add_transform(SHIFT).GetID())
    scan.update()
    scan.probe.put(cases.across_the_front())
    user.click(ui.export_section)
    user.click(ui.sweep_section)


@pytest.fixture
def frames(ui, scan):
    user.click(ui.record)
    recorded = [scan.frame]
    for _ in range(2):
        user.click(ui.slide_x_mm_more)
        recorded.append(scan.frame)
    user.click(ui.record)
    return recorded


def read_picture(path):
    with Image.open(path) as image:
        return np.array(image)


def test_a_sweep_lies_on_the_patient_and_leaves_the_scan_in_its_view(ui):
    user.enter(ui.sweep_spacing_mm, 3)
    user.enter(ui.sweep_deg, 40)
    user.click(ui.sweep)
    node = slicer.util.getNode("Ultrasound sweep")

    def grey_at(point_ras):
        i, j, k = np.rint(transform_points(np.linalg.solve(studies.ijk_to_world(node), SHIFT), point_ras)).astype(int)
        return slicer.util.arrayFromVolume(node)[k - 1 : k + 2, j - 1 : j + 2, i - 1 : i + 2].mean()

    assert node.GetSpacing() == pytest.approx((3, 3, 3))
    assert 0 < grey_at(cases.GALLBLADDER_RAS) < grey_at((40, 15, 17)) / 2
    assert (studies.layers("Red")[0], studies.layers("Green")[0]) == ("Ultrasound", "Ultrasound sweep")


def test_a_reopened_recording_is_exported_with_its_labels_and_its_poses_in_the_world(ui, frames, tmp_path):
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    folder = tmp_path / "my frámes"
    folder.mkdir()
    user.choose(ui.export_format, PNG_FOLDER)
    user.pick_file(ui.export_recording, folder)
    assert ui.export_status.text == f"Wrote 3 frames to {folder}"
    for number, (frame, pose) in enumerate(zip(frames, read_poses(folder / "poses.csv"), strict=True)):
        assert np.array_equal(read_picture(folder / "images" / f"000{number}.png"), frame.image)
        assert set(read_picture(folder / "labels" / f"000{number}.png").flat) == set(frame.labels.flat)
        assert pose == pytest.approx(SHIFT @ frame.probe_to_ras, abs=1e-3)


def test_each_clip_format_holds_the_recording(ui, frames, tmp_path):
    imageio_ffmpeg = pytest.importorskip("imageio_ffmpeg")
    for title in (
        "GIF clip",
        "MP4 clip",
        "DICOM ultrasound",
        "Slicer volume sequence",
        "Slicer scene of sequences, with poses",
    ):
        user.choose(ui.export_format, title)
        user.pick_file(ui.export_recording, tmp_path / "clip")
        assert ui.message.text == ""
    with Image.open(tmp_path / "clip.gif") as gif:
        assert gif.n_frames == 3
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "clip.mp4")[0] == 3
    dicom = pydicom.dcmread(tmp_path / "clip.dcm")
    assert np.array_equal(dicom.pixel_array, [frame.image for frame in frames])
    assert 10 * dicom.SequenceOfUltrasoundRegions[0].PhysicalDeltaX == pytest.approx(frames[0].pixel_mm)
    sequence = slicer.modules.sequences.logic().AddSequence(str(tmp_path / "clip.seq.nrrd"))
    assert np.array_equal(slicer.util.arrayFromVolume(sequence.GetNthDataNode(2))[0], frames[2].image)
    assert (tmp_path / "clip.mrb").stat().st_size > frames[0].image.size / 10


def test_the_exported_picture_is_the_one_in_view(ui, scan, frames, tmp_path):
    def exported():
        user.pick_file(ui.export_picture, tmp_path / "picture.png", then="Yes")
        return read_picture(tmp_path / "picture.png")

    user.choose(ui.export_format, "One PNG picture")
    assert not ui.export_recording.enabled
    user.click(ui.overlay)
    assert np.array_equal(exported(), frames[2].overlay())
    user.click(ui.overlay)
    scan.parameters.get("Recording").SetSelectedItemNumber(1)
    user.idle()
    assert np.array_equal(exported(), frames[1].image)
    user.click(ui.frozen)
    user.click(ui.fan_deg_more)
    user.click(ui.frozen)
    frozen = picture(scan)
    user.save_close_and_reopen(tmp_path / "scene.mrb")
    assert np.array_equal(exported(), frozen)


@pytest.mark.usefixtures("frames")
def test_a_cancelled_or_refused_export_leaves_no_file(ui, scene, tmp_path, monkeypatch):
    def cancelling(*arguments):
        next(each for each in QApplication.allWidgets() if isinstance(each, QProgressDialog)).cancel()
        return read(*arguments)

    read = exporting.recorded_picture
    user.choose(ui.export_format, "DICOM ultrasound")
    with monkeypatch.context() as patch:
        patch.setattr(exporting, "recorded_picture", cancelling)
        user.pick_file(ui.export_recording, tmp_path / "clip")
    assert ui.message.text == "Cancelled after 1 of 3."
    scene.RemoveNode(scene.GetNodesByClassByName("vtkMRMLSequenceNode", "Recorded probe to RAS").GetItemAsObject(0))
    user.pick_file(ui.export_recording, tmp_path / "clip")
    assert "record it again" in ui.message.text
    assert (ui.export_status.visible, list(tmp_path.iterdir())) == (False, [])
