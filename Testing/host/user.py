"""What a user does with the mouse and keyboard. Each action ends by letting the event loop run."""

import numpy as np
import slicer
import vtk
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QDoubleSpinBox, QLineEdit, QMessageBox

from host.pythonqt import to_qt


def idle(milliseconds=0):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    slicer.app.processEvents()


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        idle(20)
    raise AssertionError("waited two minutes in vain")


def _usable(widget):
    widget = to_qt(widget)
    assert widget.isEnabled(), f"{widget.objectName()} is disabled"
    return widget


def click(button):
    button = _usable(button)
    QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))
    idle()


def _click_in(box, text):
    next(button for button in box.buttons() if button.text().replace("&", "") == text).click()


def choose(selector, text, then=None):
    """Pick an entry of a combo box or a node selector. `then` is the button to click in a message box that follows."""
    selector = _usable(selector)
    box = selector if isinstance(selector, QComboBox) else selector.findChild(QComboBox)
    index = box.findText(text)
    assert index >= 0, f"{selector.objectName()} does not offer {text!r}"
    box.setCurrentIndex(index)
    if then:
        QTimer.singleShot(0, lambda: _click_in(QApplication.activeModalWidget(), then))
    box.activated.emit(index)
    idle()


def pick_file(button, path, then=None):
    """Click a button that opens a file dialog, and type a path there. With None, cancel the dialog.

    `then` is the button to click in a message box that follows. Returns the texts of such boxes.
    """
    questions, is_over = [], False

    def answer():
        dialog = QApplication.activeModalWidget()
        if path is not None:
            dialog.findChild(QLineEdit).setText(str(path))
            QTimer.singleShot(0, reply)
            dialog.accept()
        if dialog.isVisible():
            dialog.reject()

    def reply():
        if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            questions.append(box.text())
            _click_in(box, then)
        elif then and not questions and not is_over:
            QTimer.singleShot(0, reply)

    QTimer.singleShot(0, answer)
    click(button)
    is_over = True
    return questions


def enter(slider, value):
    """Set a ctkSliderWidget through its spin box."""
    spin_box = _usable(slider).findChild(QDoubleSpinBox)
    assert spin_box.minimum() <= value <= spin_box.maximum(), f"{value} is out of range"
    spin_box.setValue(value)
    idle()


def save_close_and_reopen(path, while_closed=lambda: None):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.app.close_scene()
    idle()
    while_closed()
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)
    idle()


def select_rows(table, *texts):
    """Click the rows of a table that start with these texts, holding Ctrl after the first."""
    table = _usable(table)
    for count, text in enumerate(texts):
        (item,) = (item for item in table.findItems(text, Qt.MatchFlag.MatchExactly) if item.column() == 0)
        table.scrollToItem(item)
        held = Qt.KeyboardModifier.ControlModifier if count else Qt.KeyboardModifier.NoModifier
        QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, held, table.visualItemRect(item).center())
    idle()


def tick(table, row):
    """Click the check box at the start of a table's row."""
    table = _usable(table)
    box = table.visualItemRect(table.item(row, 0))
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(box.left() + 10, box.center().y()))
    idle()


def rows_of(table):
    shown = [row for row in range(table.rowCount) if not table.isRowHidden(row)]
    cells = [[table.item(row, column) for column in range(table.columnCount)] for row in shown]
    return [[cell.text() for cell in row if cell is not None] for row in cells]


def paint(segmentation_node, segment_name, centre_ras, width_mm):
    """One dab of a square brush that overwrites other segments, through the call that the Segment Editor makes.

    It does not let the event loop run.
    """
    segmentation, brush = segmentation_node.GetSegmentation(), slicer.vtkOrientedImageData()
    geometry = segmentation.DetermineCommonLabelmapGeometry(segmentation.EXTENT_UNION_OF_SEGMENTS, None)
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, brush, False)
    ras_to_ijk = vtk.vtkMatrix4x4()
    brush.GetWorldToImageMatrix(ras_to_ijk)
    centre, reach = (
        np.array(ras_to_ijk.MultiplyPoint([*centre_ras, 1])[:3]),
        width_mm / 2 / np.array(brush.GetSpacing()),
    )
    extent = np.column_stack([np.ceil(centre - reach), np.floor(centre + reach)]).astype(int).ravel().tolist()
    brush.SetExtent(extent)
    brush.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    brush.GetPointData().GetScalars().Fill(1)
    painted, logic = segmentation.GetSegmentIdBySegmentName(segment_name), slicer.vtkSlicerSegmentationsModuleLogic
    others = [segment_id for segment_id in segmentation.GetSegmentIDs() if segment_id != painted]
    assert logic.SetBinaryLabelmapToSegment(
        brush, segmentation_node, painted, logic.MODE_MERGE_MASK, extent, False, others
    )
