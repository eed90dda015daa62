"""The USSimulation panel."""

from __future__ import annotations

from dataclasses import fields
from functools import partial

from slicer.i18n import tr as _

from sonosynth.scanning.views import STANDARD_VIEWS
from sonosynth.scene.panels import Panel, Widget, offer, show_node, show_value, value_of
from USSimulationLib.controls import SLICE_VIEWS, Controls
from USSimulationLib.engine_section import EngineSection
from USSimulationLib.export_section import ExportSection
from USSimulationLib.logic import LiveScan
from USSimulationLib.sweeping import add_sweep
from USSimulationLib.tissue_table import TissueTable

_STEPS = {"slide_x_mm": 2.0, "slide_z_mm": 2.0, "rock_deg": 2.0, "fan_deg": 2.0, "rotate_deg": 3.0}
_UNKNOWN_NAMES_SHOWN = 5


class CasePanel(Panel):
    """A form that chooses the patient of a live scan, with widgets `segmentation`, `ct` and `load_sample`."""

    def __init__(self, ui_path: str, scan: LiveScan) -> None:
        super().__init__(ui_path)
        self.scan, self.is_open = scan, False
        self.on_node(self.ui.segmentation, lambda node: scan.choose_case(node, scan.case.ct_node))
        self.on_node(self.ui.ct, lambda node: scan.choose_case(scan.case.segmentation_node, node))
        self.on_click(self.ui.load_sample, scan.load_sample, slow=True)
        scan.listeners.append(self.redraw)

    def set_open(self, is_open: bool) -> None:
        """What is slow to show waits until the module is open, so that it delays no edit made in another."""
        self.is_open = is_open
        self.redraw()

    def show_state(self) -> str:
        picture = self.scan.picture_node
        self.ui.ct.sortFilterProxyModel().hiddenNodeIDs = [] if picture is None else [picture.GetID()]
        show_node(self.ui.segmentation, self.scan.case.segmentation_node)
        show_node(self.ui.ct, self.scan.case.ct_node)
        return self.scan.problem


class SimulationPanel(CasePanel):
    def __init__(self, ui_path: str, scan: LiveScan) -> None:
        super().__init__(ui_path, scan)
        ui = self.ui
        offer(ui.probe_kind, {"convex": _("convex"), "phased": _("phased"), "linear": _("linear")}.items())
        offer(ui.slice_view, zip(SLICE_VIEWS, (_("Red"), _("Yellow"), _("Green"), _("None")), strict=True))
        self._knobs = {field.name: getattr(ui, field.name) for field in fields(Controls) if hasattr(ui, field.name)}
        self._tgc = [getattr(ui, f"tgc_{zone}") for zone in range(len(scan.controls.tgc_db))]
        self._views: dict[str, Widget] = {
            name: getattr(ui, f"view_{name.replace('-', '_')}") for name in STANDARD_VIEWS
        }
        self._tissues, self._engine = TissueTable(self), EngineSection(self, scan)
        self._export = ExportSection(self, scan)
        self._listed_revision = -1
        for name, widget in self._knobs.items():
            self.on_value(widget, partial(self._set_control, name))
        for slider in self._tgc:
            self.on_value(slider, lambda _db: scan.set_controls(tgc_db=tuple(map(value_of, self._tgc))))
        for name, button in self._views.items():
            self.on_click(button, partial(scan.go_to_view, name), slow=True)
        for name, step in _STEPS.items():
            self.on_click(getattr(ui, f"{name}_less"), partial(scan.move_probe, **{name: -step}))
            self.on_click(getattr(ui, f"{name}_more"), partial(scan.move_probe, **{name: step}))
        self.on_click(ui.sweep, lambda: add_sweep(scan), slow=True)
        self.on_node(ui.probe, scan.choose_probe)
        self.on_value(ui.record, lambda on: scan.start_recording() if on else scan.stop_recording())
        self.redraw()

    def show_state(self) -> str:
        ui, scan, controls = self.ui, self.scan, self.scan.controls
        for name, widget in self._knobs.items():
            show_value(widget, getattr(controls, name))
        for slider, gain_db in zip(self._tgc, controls.tgc_db, strict=True):
            show_value(slider, gain_db)
        available = scan.available_views() if self.is_open else STANDARD_VIEWS
        for name, button in self._views.items():
            button.enabled = name in available
        for widget in (ui.movements, ui.record, ui.frozen, ui.sweep):
            widget.enabled = scan.case.anatomy is not None
        ui.record.checked = scan.recording is not None
        for widget in (ui.breath_hold, ui.breaths_per_minute, ui.breath_depth_mm):
            widget.enabled = controls.breathing
        self._engine.show()
        self._export.show()
        show_node(ui.probe, scan.probe.chosen)
        if self.is_open and self._listed_revision != scan.case.revision:
            self._listed_revision = scan.case.revision
            self._tissues.show(scan.case.segmentation_node)
            if scan.case.anatomy is None and self._tissues.unknown_names:
                ui.tissues_section.collapsed = False  # the remedy is there
        return super().show_state() or self._unknown_segments_note()

    def _set_control(self, name: str, value: object) -> None:
        self.scan.set_controls(**{name: value})

    def _unknown_segments_note(self) -> str:
        names = self._tissues.unknown_names
        if not names:
            return ""
        listed = ", ".join(names[:_UNKNOWN_NAMES_SHOWN]) + ", …" * (len(names) > _UNKNOWN_NAMES_SHOWN)
        return _("Left out, as their tissue is unknown: {names}. Choose it under Tissues.").format(names=listed)
