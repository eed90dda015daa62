"""The USLesionEditor panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _

from sonosynth.editing.breathing import BREATHING_MODELS, DEFAULT_DEPTH_MM, MAX_DEPTH_MM
from sonosynth.editing.lesion_records import Lesion
from sonosynth.editing.lesions import MAX_LESIONS_AT_ONCE, LesionEdit
from sonosynth.errors import InputError
from sonosynth.scene.panels import Widget, offer, value_of
from USLesionEditorLib.breathing_sequence import add_breathing_sequence
from USLesionEditorLib.lesion_form import LesionForm
from USLesionEditorLib.lesion_table import LesionTable
from USLesionEditorLib.logic import LesionEditor
from USLesionEditorLib.picking import PointPicker, placed_points
from USSimulationLib.panel import CasePanel


class EditorPanel(CasePanel):
    def __init__(self, ui_path: str, editor: LesionEditor) -> None:
        super().__init__(ui_path, editor.scan)
        ui, self._editor = self.ui, editor
        self._notes = ""
        self._picker, self._picking_button = PointPicker(), None
        self.form = LesionForm(self)
        self._table = LesionTable(ui.lesions, lambda row: self.act(lambda: editor.aim_at(row), slow=True))
        ui.points.setMRMLScene(slicer.mrmlScene)
        ui.how_many.maximum = MAX_LESIONS_AT_ONCE
        ui.breath_depth_mm.maximum, ui.breath_depth_mm.value = MAX_DEPTH_MM, DEFAULT_DEPTH_MM
        offer(ui.breathing_model, zip(BREATHING_MODELS, BREATHING_MODELS, strict=True))
        ui.lesions.connect("itemSelectionChanged()", lambda: self.act(self._show_selected))
        self.on_click(ui.add_by_click, lambda: self._pick(ui.add_by_click, lambda point: self._add_at([point])))
        self.on_click(ui.move_by_click, lambda: self._pick(ui.move_by_click, self._change))
        self.on_click(ui.add_automatically, self._add_automatically, slow=True)
        self.on_click(ui.add_at_points, self._add_at_points, slow=True)
        self.on_click(ui.change, self._change, slow=True)
        self.on_click(ui.remove, lambda: editor.remove(self._selected()), slow=True)
        self.on_click(ui.undo, editor.undo, slow=True)
        self.on_click(ui.make_sequence, self._make_sequence, slow=True)

    def set_open(self, is_open: bool) -> None:
        self._stop_picking()
        super().set_open(is_open)

    def close(self) -> None:
        self._stop_picking()
        if self.redraw in self.scan.listeners:
            self.scan.listeners.remove(self.redraw)

    def act(self, action: Callable[[], object], *, slow: bool = False) -> None:
        if not self._is_redrawing:
            self._notes = ""
        super().act(action, slow=slow)

    def show_state(self) -> str:
        ui, case, problem = self.ui, self.scan.case, super().show_state()
        if not self.is_open:
            return problem
        try:
            self._table.show(self._editor.rows())
        except InputError as error:
            self._table.show([])
            problem = str(error)
        selected = self._table.selected
        for button in (ui.add_by_click, ui.add_automatically, ui.add_at_points):
            button.enabled = case.labels is not None
        ui.change.enabled = ui.remove.enabled = selected is not None
        ui.move_by_click.enabled = selected is not None and selected.recipe is not None
        ui.undo.enabled = self._editor.can_undo
        ui.make_sequence.enabled = case.anatomy is not None
        ui.with_ct.enabled = case.ct_node is not None and case.labels is not None
        ui.add_by_click.checked = self._picking_button is ui.add_by_click
        ui.move_by_click.checked = self._picking_button is ui.move_by_click
        return self._notes or problem

    def _selected(self) -> Lesion:
        if self._table.selected is None:
            raise InputError(_("No lesion is selected: click one in the table."))
        return self._table.selected

    def _show_selected(self) -> None:
        if self._table.selected is not None:
            self.form.show_lesion(self._table.selected)

    def _pick(self, button: Widget, use: Callable[[np.ndarray], None]) -> None:
        """A second click on the button gives up."""
        was_picking = self._picking_button is button
        self._stop_picking()
        if was_picking:
            return

        def picked(point: np.ndarray | None) -> None:
            self._picking_button = None
            self.act(lambda: None if point is None else use(point), slow=True)

        self.form.settings()  # a setting out of range is refused now, not after the click
        self._picker.start(picked)
        self._picking_button = button
        self._notes = _("Click the spot in any slice view, or in the live scan.")

    def _stop_picking(self) -> None:
        self._picker.cancel()
        self._picking_button, self._notes = None, ""

    def _add_at(self, points_world: Sequence[np.ndarray]) -> None:
        self._show_edits(self._editor.add_at(self.form.settings(), points_world, self.ui.seed.value))

    def _add_at_points(self) -> None:
        node = self.ui.points.currentNode()
        self._add_at([] if node is None else placed_points(node))

    def _add_automatically(self) -> None:
        ui = self.ui
        self._show_edits(self._editor.add_automatically(self.form.settings(), ui.how_many.value, ui.seed.value))

    def _change(self, point_world: np.ndarray | None = None) -> None:
        self._show_edits([self._editor.change(self._selected(), self.form.settings(), point_world)])

    def _show_edits(self, edits: list[LesionEdit]) -> None:
        """Select the last lesion, and bring it into the scan unless it is there or a tracker holds the probe."""
        notes = list(dict.fromkeys(note for edit in edits for note in edit.notes))
        with self.quietly():
            row = self._table.select(edits[-1].lesion.name)
        if row is not None and value_of(self.ui.aim_at_new) and self.scan.probe.is_built_in:
            try:
                if not self._editor.is_in_view(row):
                    self._editor.aim_at(row)
            except InputError as error:
                notes.append(str(error))
        self._notes = " ".join(notes)

    def _make_sequence(self) -> None:
        ui = self.ui
        browser = add_breathing_sequence(
            self.scan,
            count=ui.states.value,
            depth_mm=ui.breath_depth_mm.value,
            model=value_of(ui.breathing_model),
            with_ct=ui.with_ct.checked,
        )
        self._notes = _("Added {name!r}: play it from the Sequences toolbar.").format(name=browser.GetName())
