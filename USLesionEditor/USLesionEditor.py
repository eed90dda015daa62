"""Slicer module: put lesions in the case that is being scanned, and make it breathe."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class USLesionEditor(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Ultrasound Lesion Editor")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Ultrasound")]
        parent.dependencies = ["USSimulation", "Markups"]  # USSimulation also finds the library
        parent.contributors = ["The SonoSynth contributors"]
        parent.helpText = _(
            "Choose a kind of lesion and its size, then click in an organ. Each lesion is a segment, shows in the live "
            "scan at once, and can be changed, removed, undone, or painted further in the Segment Editor."
        )
        parent.acknowledgementText = _("Part of the SonoSynth extension.")


class USLesionEditorWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        self._add_panel()

    def enter(self) -> None:
        if self.logic.scan is not slicer.util.getModuleLogic("USSimulation"):  # that module has been reloaded
            self.cleanup()
            self.panel.widget.hide()
            self._add_panel()
        self.panel.set_open(True)

    def exit(self) -> None:
        self.panel.set_open(False)

    def cleanup(self) -> None:
        self.panel.close()
        self.logic.close()

    def _add_panel(self) -> None:
        # Imported here, so that Slicer starts without loading the library.
        from USLesionEditorLib.logic import LesionEditor
        from USLesionEditorLib.panel import EditorPanel

        self.logic = LesionEditor(slicer.util.getModuleLogic("USSimulation"))
        self.panel = EditorPanel(self.resourcePath("UI/USLesionEditor.ui"), self.logic)
        self.layout.addWidget(self.panel.widget)
        self.panel.set_open(self.parent.isEntered)  # after a reload, Slicer does not call enter() again


class USLesionEditorTest(ScriptedLoadableModuleTest):
    """Run by "Reload and Test". It closes the scene."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_adds_and_undoes_a_tumor(self) -> None:
        from sonosynth import Tissue

        widget = slicer.util.getModuleWidget("USLesionEditor")
        widget.enter()
        ui, editor = widget.panel.ui, widget.logic
        ui.load_sample.click()
        self.delayDisplay("Loaded the sample")

        ui.add_automatically.click()
        self.delayDisplay("Added a tumour")
        editor.scan.update()
        (row,) = editor.rows()
        assert abs(row.size.diameter_mm - ui.diameter_mm.value) <= 2
        assert row.lesion.tissue in editor.scan.frame.tissues

        ui.undo.click()
        assert ui.lesions.rowCount == 0
        assert row.lesion.tissue not in editor.scan.frame.tissues
        assert Tissue.LIVER in editor.scan.frame.tissues
        self.delayDisplay("Test passed")
