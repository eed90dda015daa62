"""The few dialogs that the panels open."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import qt
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.scene.panels import Widget


def file_to_open(parent: Widget, title: str, name_filter: str, near: str | None = None) -> str | None:
    dialog = qt.QFileDialog(parent, title, str(Path(near).parent) if near else "")
    dialog.setNameFilters([name_filter, _("All files (*)")])
    dialog.setFileMode(qt.QFileDialog.ExistingFile)
    return _chosen(dialog)


def weights_to_open(parent: Widget, title: str, near: str | None) -> str | None:
    return file_to_open(parent, title, _("Weights (*.safetensors)"), near)


def file_to_save(parent: Widget, title: str, name: str, ending: str) -> str | None:
    """Qt adds the ending to a name that has none, and asks before a file is replaced."""
    dialog = qt.QFileDialog(parent, title)
    dialog.setNameFilters([f"*{ending}"])
    dialog.setAcceptMode(qt.QFileDialog.AcceptSave)
    dialog.setDefaultSuffix(ending.removeprefix("."))
    dialog.selectFile(name + ending)
    return _chosen(dialog)


def folder_to_fill(parent: Widget, title: str) -> str | None:
    dialog = qt.QFileDialog(parent, title)
    dialog.setFileMode(qt.QFileDialog.Directory)
    return _chosen(dialog)


def ask(parent: Widget, title: str, question: str, answers: Sequence[str]) -> int | None:
    """The number of the answer that the user clicks, or None for Cancel. No answer is the default."""
    box = qt.QMessageBox(parent)
    box.windowTitle, box.textFormat, box.text = title, qt.Qt.PlainText, question
    buttons = [box.addButton(answer, qt.QMessageBox.ActionRole) for answer in answers]
    box.setDefaultButton(box.addButton(qt.QMessageBox.Cancel))
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return buttons.index(clicked) if clicked in buttons else None


@contextmanager
def progress(parent: Widget, text: str) -> Iterator[Callable[[int, int], None]]:
    """For work in Slicer's own process. Gives `on_step(done, total)`, which raises InputError after Cancel."""
    dialog = qt.QProgressDialog(parent)
    dialog.labelText, dialog.windowModality, dialog.minimumDuration = text, qt.Qt.ApplicationModal, 500

    def on_step(done: int, total: int) -> None:
        dialog.maximum, dialog.value = total, done
        if dialog.wasCanceled:
            raise InputError(_("Cancelled after {done} of {total}.").format(done=done, total=total))

    try:
        yield on_step
    finally:
        dialog.reset()
        dialog.deleteLater()


def _chosen(dialog: Widget) -> str | None:
    paths = dialog.selectedFiles() if dialog.exec() else ()
    dialog.deleteLater()
    return paths[0] if paths else None
