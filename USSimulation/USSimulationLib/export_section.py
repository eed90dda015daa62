"""The panel's Export section."""

from __future__ import annotations

from slicer.i18n import tr as _

from sonosynth.scene.dialogs import file_to_save, folder_to_fill, progress
from sonosynth.scene.installing import install_packages
from sonosynth.scene.panels import Panel, offer, value_of
from USSimulationLib.exporting import export_picture, export_recording
from USSimulationLib.logic import RECORDING, LiveScan

_PNG_FOLDER, _DICOM_FOLDER = "png folder", "dicom folder"


class ExportSection:
    def __init__(self, panel: Panel, scan: LiveScan) -> None:
        self._panel, self._scan, ui = panel, scan, panel.ui
        formats = {
            _PNG_FOLDER: _("Folder: PNG pictures, labels and poses (CSV)"),
            _DICOM_FOLDER: _("Folder: DICOM pictures, labels and poses (CSV)"),
            ".png": _("One PNG picture"),
            ".gif": _("GIF clip"),
            ".mp4": _("MP4 clip"),
            ".dcm": _("DICOM ultrasound"),
            ".seq.nrrd": _("Slicer volume sequence"),
            ".mrb": _("Slicer scene of sequences, with poses"),
        }
        offer(ui.export_format, formats.items())
        panel.on_value(ui.export_format, lambda _format: self._report(""))
        panel.on_click(ui.export_picture, self._export_picture)
        panel.on_click(ui.export_recording, self._export_recording)
        self._report("")

    def show(self) -> None:
        ui = self._panel.ui
        ui.export_picture.enabled = self._scan.case.anatomy is not None
        has_recording = self._scan.parameters.get(RECORDING) is not None
        ui.export_recording.enabled = has_recording and value_of(ui.export_format) != ".png"

    def _export_picture(self) -> None:
        if path := self._choose_path(_("Export the picture")):
            export_picture(self._scan, path, dicom=self._is_dicom_folder)
            self._report(_("Wrote the picture to {path}").format(path=path))

    def _export_recording(self) -> None:
        if path := self._choose_path(_("Export the recording")):
            with progress(self._panel.widget, _("Exporting the recording…")) as on_step:
                count = export_recording(self._scan, path, dicom=self._is_dicom_folder, on_step=on_step)
            self._report(_("Wrote {count} frames to {path}").format(count=count, path=path))

    @property
    def _is_dicom_folder(self) -> bool:
        return bool(value_of(self._panel.ui.export_format) == _DICOM_FOLDER)

    def _choose_path(self, title: str) -> str | None:
        self._report("")
        chosen = value_of(self._panel.ui.export_format)
        if chosen in (_PNG_FOLDER, _DICOM_FOLDER):
            return folder_to_fill(self._panel.widget, title)
        if chosen == ".mp4":
            install_packages(["imageio_ffmpeg"])
        return file_to_save(self._panel.widget, title, "synthetic-ultrasound", chosen)

    def _report(self, text: str) -> None:
        self._panel.show_text(self._panel.ui.export_status, text)
