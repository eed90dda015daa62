"""The picture and the last recording, as files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.export.destination import Destination
from sonosynth.export.pictures import Picture
from sonosynth.scene.transforms import read_matrix
from USSimulationLib.logic import RECORDING, LiveScan
from USSimulationLib.recording import recorded_picture

_FASTEST_GIF = 50.0  # frames a second


def export_picture(scan: LiveScan, path: str | Path, *, dicom: bool = False) -> None:
    """The path's ending chooses the format, and `dicom` that of a folder's images."""
    Destination(path, 1, dicom=dicom).write([_shown_picture(scan)])


def export_recording(
    scan: LiveScan, path: str | Path, *, dicom: bool = False, on_step: Callable[[int, int], None] | None = None
) -> int:
    """Frames are evenly spaced, at the browser's playback rate. Returns how many there are."""
    browser = scan.parameters.get(RECORDING)
    if browser is None:
        raise InputError(_("There is no recording: click Record, move the probe, and click Record again."))
    count = browser.GetNumberOfItems()

    def pictures() -> Iterator[Picture]:
        for number in range(count):
            if on_step is not None:
                on_step(number, count)
            yield recorded_picture(browser, number)

    rate = min(browser.GetPlaybackRateFps(), _FASTEST_GIF)
    Destination(path, count, frames_per_second=rate, dicom=dicom).write(pictures())
    return int(count)


def _shown_picture(scan: LiveScan) -> Picture:
    scan.update()
    browser, node, to_world = scan.parameters.get(RECORDING), scan.picture_node, scan.case.to_world
    if scan.shows_replay and browser is not None:
        return recorded_picture(browser, browser.GetSelectedItemNumber())
    if (frame := scan.frame) is not None:
        picture = Picture.of(frame, overlay=scan.controls.overlay)
        return replace(picture, probe_to_ras=to_world @ frame.probe_to_ras, image_to_ras=to_world @ frame.image_to_ras)
    pose = scan.display.saved_pose()
    if scan.case.anatomy is None or node is None or pose is None:
        raise InputError(_("There is no picture: choose a segmentation, a CT or both."))
    return Picture(slicer.util.arrayFromVolume(node)[0], pose, read_matrix(node.GetIJKToRASMatrix))
