"""The table of pairs of points, and the fit in a line."""

from __future__ import annotations

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from sonosynth.pseudoct.registration import PairFit, Registration
from sonosynth.scene.panels import Panel, read_only_item

_OUTLIER_COLOR = (215, 60, 40)
_EXCLUDED_COLOR = (135, 135, 135)


class PairTable:
    """A pair's tick says that it counts in the fit."""

    def __init__(
        self, panel: Panel, on_select: Callable[[PairFit], None], on_exclude: Callable[[PairFit, bool], None]
    ) -> None:
        self._table = table = panel.ui.pairs
        self._on_select, self._on_exclude = on_select, on_exclude
        self._pairs: tuple[PairFit, ...] = ()
        table.verticalHeader().hide()
        table.verticalHeader().defaultSectionSize = table.fontMetrics().height() + 8
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        table.horizontalHeaderItem(1).setToolTip(_("How far apart the fit leaves the two points."))
        table.horizontalHeaderItem(2).setToolTip(_("The same under a fit to the other pairs: the error to expect."))
        table.connect("itemSelectionChanged()", lambda: panel.act(self._selection_changed))
        table.connect("cellChanged(int,int)", lambda row, _column: self._tick_changed(panel, row))

    @property
    def selected(self) -> PairFit | None:
        items = self._table.selectedItems()
        return self._pairs[items[0].row()] if items else None

    def show(self, fit: Registration | None) -> None:
        """Items are changed, never replaced: a click on a tick is still being handled while this runs."""
        pairs = () if fit is None else fit.pairs
        if [pair.name for pair in pairs] != [pair.name for pair in self._pairs]:
            self._table.clearSelection()
        self._pairs = pairs
        if len(pairs) > self._table.rowCount:
            self._table.setRowCount(len(pairs))
        for row in range(self._table.rowCount):
            self._table.setRowHidden(row, row >= len(pairs))
        for row, pair in enumerate(pairs):
            note = _("excluded") if pair.excluded else _("outlier") if pair.outlier else ""
            color = _EXCLUDED_COLOR if pair.excluded else _OUTLIER_COLOR if pair.outlier else None
            for column, text in enumerate((pair.name, _mm(pair.residual_mm), _mm(pair.leave_one_out_mm), note)):
                if self._table.item(row, column) is None:
                    self._table.setItem(row, column, read_only_item(text))
                item = self._table.item(row, column)
                item.setText(text)
                item.setForeground(qt.QBrush() if color is None else qt.QBrush(qt.QColor(*color)))
            tick = self._table.item(row, 0)
            tick.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable | qt.Qt.ItemIsUserCheckable)
            tick.setCheckState(qt.Qt.Unchecked if pair.excluded else qt.Qt.Checked)

    def _selection_changed(self) -> None:
        if self.selected is not None:
            self._on_select(self.selected)

    def _tick_changed(self, panel: Panel, row: int) -> None:
        excluded = self._table.item(row, 0).checkState() == qt.Qt.Unchecked
        panel.act(lambda: self._on_exclude(self._pairs[row], excluded))


def summary(fit: Registration) -> str:
    ways = {"name": _("by name"), "order": _("by order"), "geometry": _("by geometry")}
    return str(_("RMS {rms}, leave-one-out {left_out}, scale {scale:.3f}. {count} pairs, {way}.")).format(
        rms=_mm(fit.rms_mm),
        left_out=_mm(fit.leave_one_out_rms_mm),
        scale=fit.scale,
        count=sum(not pair.excluded for pair in fit.pairs),
        way=ways[fit.paired_by],
    )


def _mm(value: float | None) -> str:
    return str(_("unknown") if value is None else _("{value:.2f} mm").format(value=value))
