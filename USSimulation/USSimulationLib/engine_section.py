"""The panel's Engine section: the choice, users' weights, installing packages, and SDM's progress."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from sonosynth.scene.installing import install_packages, missing_packages
from sonosynth.scene.panels import Panel, offer, show_value
from sonosynth.synthesis.engines import NETWORK_ENGINES
from USSimulationLib.engine_checks import ENGINE_TITLES, NETWORK_PACKAGES, MissingPackages
from USSimulationLib.logic import LiveScan


class EngineSection:
    def __init__(self, panel: Panel, scan: LiveScan) -> None:
        self._panel, self._scan = panel, scan
        self._missing = missing_packages(NETWORK_PACKAGES)
        self._refused_changes: dict[str, str] = {}  # made once their packages are installed
        self._is_installing = False
        ui = panel.ui
        offer(ui.engine_choice, ENGINE_TITLES.items())
        panel.on_value(ui.engine_choice, lambda engine: self._change(engine=engine), slow=True)
        for engine in NETWORK_ENGINES:
            panel.on_click(getattr(ui, f"{engine}_browse"), partial(self._browse, engine))
            panel.on_click(getattr(ui, f"{engine}_shipped"), partial(self._change, **{f"{engine}_weights": ""}))
        panel.on_click(ui.install, self._install)
        panel.on_click(ui.draw_still, scan.draw_still)
        panel.on_click(ui.cancel_still, scan.cancel_still)

    def show(self) -> None:
        ui, scan, steps = self._panel.ui, self._scan, self._scan.still.steps
        show_value(ui.engine_choice, scan.controls.engine)
        for engine in NETWORK_ENGINES:
            path = scan.controls.weights_of(engine)
            getattr(ui, f"{engine}_file").text = path or ""
            getattr(ui, f"{engine}_shipped").enabled = path is not None
        ui.install.visible, ui.install.enabled = bool(self._missing), not self._is_installing
        ui.install.text = _("Install {names}…").format(names=", ".join(self._missing))
        ui.draw_still.visible = scan.controls.engine == "sdm" and steps is None
        ui.draw_still.enabled = scan.case.anatomy is not None
        ui.cancel_still.visible = steps is not None
        ui.engine_progress.visible = steps is not None or self._is_installing
        done, total = steps or (0, 0)
        ui.engine_progress.setRange(0, total)  # with no total, it just shows that work goes on
        ui.engine_progress.value = done
        ui.engine_status.text = self._status()
        ui.engine_status.visible = bool(ui.engine_status.text)

    def _status(self) -> str:
        if self._is_installing:
            return str(_("Installing. This can take several minutes; the Python console shows the log."))
        if self._scan.still.steps is not None:
            return str(_("SDM is drawing the frozen pose."))
        if self._scan.shows_still:
            return str(_("SDM drew this picture. Unfreeze to go on."))
        if self._scan.controls.engine == "sdm" and not self._scan.controls.frozen:
            return str(_("The live picture is ray-cast. SDM draws the pose that you freeze."))
        return ""

    def _change(self, **changes: str) -> None:
        self._refused_changes = {}
        try:
            self._scan.set_controls(**changes)
        except MissingPackages as error:
            self._missing, self._refused_changes = error.packages, changes
            raise

    def _browse(self, engine: str) -> None:
        current = self._scan.controls.weights_of(engine)
        title = _("Weights for {engine}").format(engine=ENGINE_TITLES[engine])
        dialog = qt.QFileDialog(self._panel.widget, title, str(Path(current).parent) if current else "")
        dialog.setNameFilters([_("Weights (*.safetensors)"), _("All files (*)")])
        dialog.setFileMode(qt.QFileDialog.ExistingFile)
        chosen = dialog.selectedFiles() if dialog.exec() else ()
        dialog.deleteLater()
        if chosen:
            self._change(**{f"{engine}_weights": chosen[0]})

    def _install(self) -> None:
        self._is_installing = True
        self._panel.redraw()
        slicer.app.processEvents()
        try:
            install_packages(self._missing)
        finally:
            self._is_installing, self._missing = False, missing_packages(self._missing)
        self._change(**self._refused_changes)
