"""The panel's Engine section: the choice, the refiner, users' weights, installing packages, and SDM's progress."""

from __future__ import annotations

from functools import partial

from slicer.i18n import tr as _

from sonosynth.scanning.simulator import ENGINES
from sonosynth.scene.network_controls import InstallButton, WeightsRow
from sonosynth.scene.panels import Panel, offer, show_value
from USSimulationLib.controls import NETWORKS
from USSimulationLib.engine_checks import NETWORK_PACKAGES, MissingPackages, title_of
from USSimulationLib.logic import LiveScan


class EngineSection:
    def __init__(self, panel: Panel, scan: LiveScan) -> None:
        self._panel, self._scan, ui = panel, scan, panel.ui
        self._refused_changes: dict[str, object] = {}  # made once their packages are installed
        self._install = InstallButton(panel, NETWORK_PACKAGES, lambda: self._change(**self._refused_changes))
        self._weights = {
            name: WeightsRow(panel, name, title_of(name), partial(self._choose_weights, name)) for name in NETWORKS
        }
        offer(ui.engine_choice, ((engine, title_of(engine)) for engine in ENGINES))
        panel.on_value(ui.engine_choice, lambda engine: self._change(engine=engine), slow=True)
        panel.on_value(ui.refine_choice, lambda refine: self._change(refine=refine), slow=True)
        panel.on_click(ui.draw_still, scan.draw_still)
        panel.on_click(ui.cancel_still, scan.cancel_still)

    def show(self) -> None:
        ui, scan, steps = self._panel.ui, self._scan, self._scan.still.steps
        show_value(ui.engine_choice, scan.controls.engine)
        show_value(ui.refine_choice, scan.controls.refine)
        for name, row in self._weights.items():
            row.show(scan.controls.weights_of(name))
        self._install.show()
        self._install.show_progress(ui.engine_progress, ui.cancel_still, steps)
        ui.draw_still.visible = scan.controls.engine == "sdm" and steps is None
        ui.draw_still.enabled = scan.case.anatomy is not None
        self._panel.show_text(ui.engine_status, self._install.status or self._status())

    def _status(self) -> str:
        if self._scan.still.steps is not None:
            return str(_("SDM is drawing the frozen pose."))
        if self._scan.shows_still:
            return str(_("SDM drew this picture. Unfreeze to go on."))
        if self._scan.controls.engine == "sdm" and not self._scan.controls.frozen:
            return str(_("The live picture is ray-cast. SDM draws the pose that you freeze."))
        return ""

    def _choose_weights(self, name: str, path: str) -> None:
        self._change(**{f"{name}_weights": path})

    def _change(self, **changes: object) -> None:
        self._refused_changes = {}
        try:
            self._scan.set_controls(**changes)
        except MissingPackages as error:
            self._install.missing, self._refused_changes = error.packages, changes
            raise
