"""The table that shows, and lets the user choose, what each segment is made of."""

from __future__ import annotations

from dataclasses import replace

import qt
from slicer.i18n import tr as _

from sonosynth.anatomy.naming import IGNORE, TISSUE_TAG, is_unknown, tissue_of
from sonosynth.anatomy.tissues import SEGMENT_TISSUES
from sonosynth.errors import InputError
from sonosynth.images.label_schemes import SCHEMES
from sonosynth.images.segmentation import Segment
from sonosynth.scene.panels import Panel, offer, read_only_item, show_value
from sonosynth.scene.segmentations import ID_TAG, read_segments
from sonosynth.scene.transforms import Node

_AUTOMATIC = "automatic"


def set_tissue(segmentation_node: Node, segment_id: str, label: str | None) -> None:
    """Say what a segment is made of, in a tag that is saved with it. With None, its name decides again."""
    segment = segmentation_node.GetSegmentation().GetSegment(segment_id)
    if label is None:
        segment.RemoveTag(TISSUE_TAG)
    else:
        segment.SetTag(TISSUE_TAG, label)


def name_by_scheme(segmentation_node: Node, scheme: str) -> None:
    """Name what Slicer called Segment_5 and so on, on loading a label map, after one of `SCHEMES`."""
    names, numbered = SCHEMES[scheme], _numbered(read_segments(segmentation_node))
    if beyond := [value for value in numbered if value >= len(names)]:
        message = _("The {scheme} numbering has no label {value}: choose another, or name the segments yourself.")
        raise InputError(message.format(scheme=scheme, value=beyond[0]))
    for value, segment in numbered.items():
        segmentation_node.GetSegmentation().GetSegment(segment.tags[ID_TAG]).SetName(names[value])


def _numbered(segments: list[Segment]) -> dict[int, Segment]:
    return {segment.value: segment for segment in segments if segment.name == f"Segment_{segment.value}"}


class TissueTable:
    """The user selects rows and picks their tissue from the box below. Unknown segments are listed first."""

    def __init__(self, panel: Panel) -> None:
        table, box, schemes = panel.ui.tissue_table, panel.ui.tissue_choice, panel.ui.scheme
        self._table, self._box, self._schemes = table, box, schemes
        self._node: Node | None = None
        self._segments: list[Segment] = []
        self._rows: list[tuple[str, ...]] = []
        labels = sorted(tissue.label for tissue in SEGMENT_TISSUES)
        offer(box, [(_AUTOMATIC, _("from the name")), (IGNORE, _("ignore")), *zip(labels, labels, strict=True)])
        offer(schemes, [("", _("choose to name Segment_1, Segment_2, …")), *zip(SCHEMES, SCHEMES, strict=True)])
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        table.verticalHeader().hide()
        table.connect("itemSelectionChanged()", self._show_selection)
        box.connect("activated(int)", lambda: panel.act(self._assign))
        schemes.connect("activated(int)", lambda: panel.act(self._name_by_scheme))
        self._show_selection()

    @property
    def unknown_names(self) -> list[str]:
        return [segment.name for segment in self._segments if is_unknown(segment)]

    def show(self, segmentation_node: Node | None) -> None:
        segments = [] if segmentation_node is None else read_segments(segmentation_node)
        order = {segment.tags[ID_TAG]: row for row, segment in enumerate(self._segments)}
        if segmentation_node is self._node and order.keys() == {segment.tags[ID_TAG] for segment in segments}:
            segments.sort(key=lambda segment: order[segment.tags[ID_TAG]])  # rows stay put while being edited
        else:
            segments.sort(key=lambda segment: not is_unknown(segment))
            self._table.clearSelection()
        self._node, self._segments = segmentation_node, segments
        rows = [(segment.name, _tissue_text(segment)) for segment in segments]
        self._table.setRowCount(len(rows))
        for number, row in enumerate(rows):
            if self._rows[number : number + 1] != [row]:
                for column, text in enumerate(row):
                    self._table.setItem(number, column, read_only_item(text))
        self._rows = list(rows)
        self._schemes.enabled = bool(_numbered(segments))
        self._show_selection()

    def _selected(self) -> list[Segment]:
        rows = {item.row() for item in self._table.selectedItems()}
        return [segment for row, segment in enumerate(self._segments) if row in rows]

    def _show_selection(self) -> None:
        choices = {segment.tags.get(TISSUE_TAG) or _AUTOMATIC for segment in self._selected()}
        self._box.enabled = bool(choices)
        show_value(self._box, choices.pop() if len(choices) == 1 else "")

    def _name_by_scheme(self) -> None:
        scheme, self._schemes.currentIndex = self._schemes.currentData, 0
        if scheme:
            name_by_scheme(self._node, scheme)

    def _assign(self) -> None:
        choice = self._box.currentData
        for segment in self._selected():
            set_tissue(self._node, segment.tags[ID_TAG], None if choice == _AUTOMATIC else choice)


def _tissue_text(segment: Segment) -> str:
    if is_unknown(segment):
        return _("unknown: left out")
    tissue = tissue_of(segment)
    text = _("ignored") if tissue is None else tissue.label
    by_name = tissue_of(replace(segment, tags={**segment.tags, TISSUE_TAG: ""}))
    return text if tissue is by_name else _("{tissue} (chosen)").format(tissue=text)
