"""The panel's Registration section."""

from __future__ import annotations

from functools import partial

import slicer
from slicer.i18n import tr as _

from sonosynth.images.landmark_files import LANDMARK_ENDINGS, UndeclaredFrame
from sonosynth.images.transform_files import write_linear_transform
from sonosynth.pseudoct.registration import PairFit
from sonosynth.scene.dialogs import ask, file_to_open, file_to_save
from sonosynth.scene.observers import Observer
from sonosynth.scene.panels import Panel, offer
from USPseudoCTLib import views
from USPseudoCTLib.logic import Study
from USPseudoCTLib.pair_table import PairTable, summary
from USPseudoCTLib.point_lists import is_placing, load_points, start_placing, stop_placing
from USPseudoCTLib.settings import CT_LANDMARKS, US_LANDMARKS, VOLUME_OF

_SIDES = {"us": US_LANDMARKS, "ct": CT_LANDMARKS}


class RegistrationSection:
    def __init__(self, panel: Panel, study: Study) -> None:
        self._panel, self._study, ui = panel, study, panel.ui
        self._table = PairTable(panel, self._go_to, study.set_excluded)
        self._last_path: str | None = None
        self._was_placing = False
        ways = {"auto": _("automatically"), "name": _("by name"), "order": _("by order"), "geometry": _("by geometry")}
        offer(ui.pairing, ways.items())
        for side in _SIDES:
            panel.on_value(getattr(ui, f"{side}_place"), partial(self._place, side))
            panel.on_click(getattr(ui, f"{side}_load"), partial(self._load, side))
        panel.on_click(ui.exclude_outliers, self._exclude_outliers)
        panel.on_click(ui.repair_order, lambda: study.set_settings(pairing="geometry"))
        panel.on_click(ui.remove_pair, self._remove_pair)
        panel.on_click(ui.save_transform, self._save_transform)
        logic = slicer.app.applicationLogic()
        events = [
            logic.GetInteractionNode().InteractionModeChangedEvent,
            logic.GetSelectionNode().ActivePlaceNodeIDChangedEvent,
        ]
        self._mouse_mode = Observer(events, self._mouse_mode_changed)
        self._mouse_mode.watch(logic.GetInteractionNode(), logic.GetSelectionNode())

    def close(self) -> None:
        self._mouse_mode.watch()

    def show(self) -> None:
        ui, study, fit = self._panel.ui, self._study, self._study.fit
        self._table.show(fit)
        for side, role in _SIDES.items():
            button = getattr(ui, f"{side}_place")
            button.enabled = study.parameters.get(VOLUME_OF[role]) is not None
            button.checked = is_placing(study.parameters.get(role))
        ui.pairs.visible = ui.remove_pair.visible = ui.save_transform.visible = fit is not None
        ui.exclude_outliers.visible = fit is not None and any(pair.outlier for pair in fit.pairs)
        ui.repair_order.visible = fit is not None and fit.suggested_order is not None
        ui.remove_pair.enabled = self._table.selected is not None
        us, ct = study.point_counts()
        counts = _("{us} points on the ultrasound and {ct} on the CT. A fit needs 3 pairs.").format(us=us, ct=ct)
        self._panel.show_text(ui.fit_summary, counts if fit is None else summary(fit))

    def _place(self, side: str, is_on: bool) -> None:
        if is_on:
            views.show(self._study, side, fit=not self._study.is_aligned and self._study.settings.shown != side)
            start_placing(self._study, _SIDES[side])
            self._was_placing = True
        else:
            stop_placing()

    def _mouse_mode_changed(self) -> None:
        """Once the user has finished placing, the result comes into view."""
        study = self._study
        if self._was_placing and not any(is_placing(study.parameters.get(role)) for role in _SIDES.values()):
            self._was_placing = False
            if study.is_aligned:
                views.show(study, "overlay")
        study.schedule()

    def _load(self, side: str) -> None:
        title = _("Points on the ultrasound") if side == "us" else _("Points on the CT")
        name_filter = _("Landmarks ({endings})").format(endings=" ".join(f"*{ending}" for ending in LANDMARK_ENDINGS))
        path = file_to_open(self._panel.widget, title, name_filter, self._last_path)
        if path is None:
            return
        self._last_path = path
        try:
            load_points(self._study, _SIDES[side], path)
        except UndeclaredFrame as error:
            answer = ask(self._panel.widget, title, str(error), ["RAS", "LPS"])
            if answer is not None:
                load_points(self._study, _SIDES[side], path, ("ras", "lps")[answer])

    def _go_to(self, pair: PairFit) -> None:
        is_on_us = self._study.settings.shown == "us"
        role, index = (US_LANDMARKS, pair.us_index) if is_on_us else (CT_LANDMARKS, pair.ct_index)
        views.go_to(self._study.parameters[role].GetNthControlPointPositionWorld(index))

    def _exclude_outliers(self) -> None:
        for pair in self._study.fit.pairs if self._study.fit else ():
            if pair.outlier:
                self._study.set_excluded(pair, True)

    def _remove_pair(self) -> None:
        if self._table.selected is not None:
            self._study.remove_pair(self._table.selected)

    def _save_transform(self) -> None:
        if path := file_to_save(self._panel.widget, _("Save the transform"), "us_to_ct", ".tfm"):
            write_linear_transform(self._study.between_files(self._study.us_to_ct()), path)
