"""What the modules' panels share: loading a form, binding its widgets, and showing errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import qt
import slicer

from sonosynth.errors import InputError
from sonosynth.scene.transforms import Node

Widget = Any

# For each kind of widget: the property that holds its value, and the signal that it has changed.
_VALUES = (
    ("ctkSliderWidget", "value", "valueChanged(double)"),
    ("QSpinBox", "value", "valueChanged(int)"),
    ("QComboBox", "currentData", "currentIndexChanged(int)"),
    ("QAbstractButton", "checked", "toggled(bool)"),
)


def _value_members(widget: Widget) -> tuple[str, str]:
    return next((name, signal) for kind, name, signal in _VALUES if widget.inherits(kind))


def value_of(widget: Widget) -> Any:
    return getattr(widget, _value_members(widget)[0])


def show_value(widget: Widget, value: object) -> None:
    if widget.inherits("QComboBox"):
        widget.currentIndex = widget.findData(value)
    else:
        setattr(widget, _value_members(widget)[0], value)


def show_node(selector: Widget, node: Node | None) -> None:
    """Setting the same node again would close the selector's list under the mouse."""
    if selector.currentNode() is not node:
        selector.setCurrentNode(node)


def offer(box: Widget, choices: Iterable[tuple[str, str]]) -> None:
    """Fill a combo box from pairs of a value and the text that shows it."""
    box.clear()
    for value, text in choices:
        box.addItem(text, value)


def read_only_item(text: str) -> Widget:
    item = qt.QTableWidgetItem(text)
    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
    return item


class Panel:
    """A form with a label named `message`. What the user does runs through `act`; `show_state` redraws the form."""

    def __init__(self, ui_path: str) -> None:
        self.widget = slicer.util.loadUI(ui_path)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self._is_redrawing = False
        self._refusal = ""

    def show_state(self) -> str:
        """Make the widgets agree with the logic, and return what is wrong, if anything."""
        raise NotImplementedError

    def redraw(self) -> None:
        with self.quietly():
            problem = self.show_state()
        self.show_text(self.ui.message, self._refusal or problem)

    @staticmethod
    def show_text(label: Widget, text: str) -> None:
        """As plain text, since it may quote users' names. A label with none takes no room."""
        label.textFormat, label.text, label.visible = qt.Qt.PlainText, text, bool(text)

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Change widgets without that counting as the user's doing."""
        was_redrawing, self._is_redrawing = self._is_redrawing, True
        try:
            yield
        finally:
            self._is_redrawing = was_redrawing

    def act(self, action: Callable[[], object], *, slow: bool = False) -> None:
        """Do what the user asked. If it is refused, the reason stays in view until the next action."""
        if self._is_redrawing:
            return
        self._refusal = ""
        try:
            with slicer.util.WaitCursor(slow):
                action()
        except InputError as error:
            self._refusal = str(error)
        self.redraw()

    def on_click(self, button: Widget, action: Callable[[], object], *, slow: bool = False) -> None:
        button.connect("clicked()", lambda: self.act(action, slow=slow))

    def on_value(self, widget: Widget, action: Callable[[Any], object], *, slow: bool = False) -> None:
        # The value is read at once: the wait cursor lets events run, and one of them may redraw the form.
        widget.connect(_value_members(widget)[1], lambda: self.act(partial(action, value_of(widget)), slow=slow))

    def on_node(self, selector: Widget, action: Callable[[Node | None], object], *, slow: bool = True) -> None:
        """Only the user's own choice counts: a selector also moves to a neighbour when its node is deleted."""
        selector.setMRMLScene(slicer.mrmlScene)
        selector.connect("nodeActivated(vtkMRMLNode*)", lambda node: self.act(lambda: action(node), slow=slow))
