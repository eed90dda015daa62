"""Stand-ins for the CTK and qMRML widgets. Every public member is one that the class's own header gives to Python."""

from types import MappingProxyType

import slicer
from PySide6.QtCore import Property, QObject, QSignalBlocker, Qt, Signal, Slot
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QSlider,
    QStyle,
    QStyleOptionButton,
    QStylePainter,
    QWidget,
)


def _stored(kind, name, default):
    return Property(kind, lambda self: vars(self).get(name, default), lambda self, value: setattr(self, name, value))


def _row(parent, *children):
    layout = QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class qMRMLWidget(QWidget):
    _scene_changed = Signal(object)
    _signal_aliases = MappingProxyType({"mrmlSceneChanged(vtkMRMLScene*)": "_scene_changed"})
    _scene = None

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        self._scene = scene
        self._scene_changed.emit(scene)


class qMRMLSortFilterProxyModel(QObject):
    _hidden_ids = ()

    def _hide(self, node_ids):
        if tuple(node_ids) != self._hidden_ids:
            self._hidden_ids = tuple(node_ids)
            self.parent()._list_nodes()

    hiddenNodeIDs = Property("QStringList", lambda self: list(self._hidden_ids), _hide)


class qMRMLNodeComboBox(QWidget):
    """Lists the scene's nodes. It has no entries to add, rename or delete them."""

    _node_changed = Signal(object)
    _node_activated = Signal(object)
    _signal_aliases = MappingProxyType(
        {"currentNodeChanged(vtkMRMLNode*)": "_node_changed", "nodeActivated(vtkMRMLNode*)": "_node_activated"}
    )

    nodeTypes = _stored("QStringList", "_node_types", [])
    showChildNodeTypes = _stored(bool, "_show_child_node_types", True)
    showHidden = _stored(bool, "_show_hidden", False)
    noneEnabled = _stored(bool, "_none_enabled", False)
    noneDisplay = _stored(str, "_none_display", "None")
    addEnabled = _stored(bool, "_add_enabled", True)
    removeEnabled = _stored(bool, "_remove_enabled", True)
    renameEnabled = _stored(bool, "_rename_enabled", False)
    currentNodeID = Property(str, lambda self: self._node.GetID() if self._node else "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._node, self._nodes, self._observers = None, None, [], []
        self._box = QComboBox()
        self._box.currentIndexChanged.connect(self._announce)
        self._box.activated.connect(lambda index: self._node_activated.emit(self._nodes[index]))
        self._filter = qMRMLSortFilterProxyModel(self)
        _row(self, self._box)
        self.setEnabled(False)

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        for tag in self._observers:
            self._scene.RemoveObserver(tag)
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent) if scene else ()
        # Like the real scene model, it hears of a change before the module does.
        self._observers = [scene.AddObserver(event, self._list_nodes, 10.0) for event in events]
        self._scene = scene
        self.setEnabled(scene is not None)
        self._list_nodes()

    def sortFilterProxyModel(self):
        return self._filter

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        is_new = node is not self._node
        self._box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else 0 if self.noneEnabled else -1)
        if is_new and node is not None and node is self._node:  # the real one selects by pressing Enter in its list
            self._node_activated.emit(node)

    def _accepts(self, node):
        matches = node.IsA if self.showChildNodeTypes else node.GetClassName().__eq__
        is_hidden = node.GetID() in self._filter._hidden_ids or (node.GetHideFromEditors() and not self.showHidden)
        return any(map(matches, self.nodeTypes)) and not is_hidden

    def _list_nodes(self, _caller=None, _event=None):
        kinds = self.nodeTypes if self._scene else ()
        listed = [node for kind in kinds for node in slicer.util.getNodesByClass(kind) if self._accepts(node)]
        row = self._box.currentIndex()
        self._nodes = [None] * self.noneEnabled + listed
        with QSignalBlocker(self._box):
            self._box.clear()
            self._box.addItems([node.GetName() if node else self.noneDisplay for node in self._nodes])
            # As in any combo box, a neighbour takes the place of an entry that is removed.
            neighbour = min(max(row, 0), len(self._nodes) - 1)
            self._box.setCurrentIndex(self._nodes.index(self._node) if self._node in self._nodes else neighbour)
        self._announce(self._box.currentIndex())

    def _announce(self, index):
        node = self._nodes[index] if index >= 0 else None
        if node is not self._node:
            self._node = node
            self._node_changed.emit(node)


def _of_spin_box(kind, name):
    def write(self, value):
        self._spin_box.setProperty(name, value)
        self._place_slider()

    return Property(kind, lambda self: self._spin_box.property(name), write)


class ctkSliderWidget(QWidget):
    valueChanged = Signal(float)

    value = _of_spin_box(float, "value")
    minimum = _of_spin_box(float, "minimum")
    maximum = _of_spin_box(float, "maximum")
    singleStep = _of_spin_box(float, "singleStep")
    decimals = _of_spin_box(int, "decimals")
    suffix = _of_spin_box(str, "suffix")
    pageStep = _stored(float, "_page_step", 10.0)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider, self._spin_box = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox()
        self._spin_box.setMinimumWidth(90)
        self._slider.valueChanged.connect(lambda steps: self.setValue(steps * self.singleStep))
        self._spin_box.valueChanged.connect(self._place_slider)
        self._spin_box.valueChanged.connect(self.valueChanged)
        _row(self, self._slider, self._spin_box)

    @Slot(float)
    def setValue(self, value):
        self._spin_box.setValue(value)

    def _place_slider(self):
        with QSignalBlocker(self._slider):
            self._slider.setRange(round(self.minimum / self.singleStep), round(self.maximum / self.singleStep))
            self._slider.setValue(round(self.value / self.singleStep))


class ctkCollapsibleButton(QAbstractButton):
    _HEADER_PIXELS = 24

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setCheckable(True)
        self.setChecked(True)
        self.setContentsMargins(0, self._HEADER_PIXELS, 0, 0)
        self.toggled.connect(self._show_contents)

    collapsed = Property(bool, lambda self: not self.isChecked(), lambda self, value: self.setChecked(not value))

    def _show_contents(self, shown):
        self.setMaximumHeight(100_000 if shown else self._HEADER_PIXELS)

    def sizeHint(self):
        return self.layout().totalSizeHint() if self.layout() else super().sizeHint()

    def hitButton(self, position):
        return position.y() < self._HEADER_PIXELS

    def paintEvent(self, _event):
        option = QStyleOptionButton()
        option.initFrom(self)
        option.rect.setHeight(self._HEADER_PIXELS)
        option.text = ("▸ " if self.collapsed else "▾ ") + self.text()
        with QStylePainter(self) as painter:
            painter.drawControl(QStyle.ControlElement.CE_PushButton, option)


CTK_WIDGETS = (ctkCollapsibleButton, ctkSliderWidget)
MRML_WIDGETS = (qMRMLNodeComboBox, qMRMLWidget)
