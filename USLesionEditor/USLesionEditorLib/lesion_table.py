"""The table of lesions."""

from __future__ import annotations

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from sonosynth.editing.lesion_records import Lesion
from sonosynth.scene.panels import Widget, read_only_item
from USLesionEditorLib.logic import LesionRow

AIM_COLUMN = 3


class LesionTable:
    """Name, size, volume and an aim button for each lesion."""

    def __init__(self, table: Widget, on_aim: Callable[[LesionRow], None]) -> None:
        self._table, self._on_aim = table, on_aim
        self._rows: list[LesionRow] = []
        self._texts: list[tuple[str, str, str]] = []
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)

    @property
    def selected(self) -> Lesion | None:
        items = self._table.selectedItems()
        return self._rows[items[0].row()].lesion if items else None

    def select(self, name: str) -> LesionRow | None:
        for number, row in enumerate(self._rows):
            if row.lesion.name == name:
                self._table.selectRow(number)
                return row
        return None

    def show(self, rows: list[LesionRow]) -> None:
        texts = [_texts(row) for row in rows]
        if [row.lesion.name for row in rows] != [row.lesion.name for row in self._rows]:
            self._table.clearSelection()
        self._rows = rows
        if texts != self._texts:
            self._texts = texts
            self._table.setRowCount(len(rows))
            for number, row_texts in enumerate(texts):
                for column, text in enumerate(row_texts):
                    self._table.setItem(number, column, read_only_item(text))
                if self._table.cellWidget(number, AIM_COLUMN) is None:
                    self._table.setCellWidget(number, AIM_COLUMN, self._aim_button(number))

    def _aim_button(self, number: int) -> Widget:
        button = qt.QPushButton(_("Aim"), self._table)
        button.toolTip = _("Put the probe where it shows this lesion.")
        button.connect("clicked()", lambda: self._on_aim(self._rows[number]))
        return button


def _texts(row: LesionRow) -> tuple[str, str, str]:
    if row.size is None:
        return row.lesion.name, _("empty"), ""
    diameter, length = f"{row.size.diameter_mm:.1f}", f"{row.size.length_mm:.1f}"
    size = diameter if diameter == length else f"{diameter} \N{MULTIPLICATION SIGN} {length}"
    volume_ml = row.size.volume_ml
    return row.lesion.name, f"{size} mm", f"{volume_ml:.{1 if volume_ml >= 10 else 2 if volume_ml >= 0.1 else 3}f} ml"
