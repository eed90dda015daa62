"""Slicer module: register 3D ultrasound to CT by landmarks, crop the pair, and make a pseudo-CT."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class USPseudoCT(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Ultrasound to Pseudo-CT")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Ultrasound")]
        parent.dependencies = ["USSimulation", "Markups"]  # USSimulation also finds the library
        parent.contributors = ["The SonoSynth contributors"]
        parent.helpText = _(
            "Choose a 3D ultrasound volume and a CT, or load the sample. <b>Place</b> or <b>Load</b> three or more "
            "matching points on each: the ultrasound moves onto the CT as you go, and the table shows how well each "
            "pair fits. <b>Crop</b> puts both on one grid around the kidney. <b>Make the pseudo-CT</b> needs only the "
            "ultrasound. Its values are CT-like: for research and teaching, not measurement or diagnosis."
        )
        parent.acknowledgementText = _("Part of the SonoSynth extension.")
        slicer.app.connect("startupCompleted()", self._start)

    def _start(self) -> None:
        from USSimulation import offer_sample_and_resume  # Slicer may read this file before it has found that one

        offer_sample_and_resume(self, _("Kidney ultrasound and CT"))


class USPseudoCTWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        # Imported here, so that Slicer starts without loading the library.
        from USPseudoCTLib.logic import Study
        from USPseudoCTLib.panel import StudyPanel
        from USPseudoCTLib.pseudo_ct import PseudoCT

        super().setup()
        self.logic = Study()
        self.pseudo_ct = PseudoCT(self.logic)
        self.panel = StudyPanel(self.resourcePath("UI/USPseudoCT.ui"), self.logic, self.pseudo_ct)
        self.layout.addWidget(self.panel.widget)

    def cleanup(self) -> None:
        self.pseudo_ct.cancel()
        self.panel.close()
        self.logic.close()


class USPseudoCTTest(ScriptedLoadableModuleTest):
    """Run by "Reload and Test". It closes the scene. The pseudo-CT is made only if its packages are installed."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_registers_and_crops_the_sample(self) -> None:
        import time

        widget = slicer.util.getModuleWidget("USPseudoCT")
        ui, study = widget.panel.ui, widget.logic
        ui.load_sample.click()
        self.delayDisplay("Loaded the sample")
        assert study.fit.rms_mm < 3
        assert study.is_aligned

        ui.crop.click()
        self.delayDisplay("Cropped the pair")
        us, ct = map(slicer.util.arrayFromVolume, map(study.parameters.get, ("CroppedUltrasound", "CroppedCT")))
        assert us.shape == ct.shape
        assert (ct[us > 0] > -200).mean() > 0.5

        if ui.run.enabled:
            ui.run.click()
            while widget.pseudo_ct.steps is not None:
                slicer.app.processEvents()
                time.sleep(0.02)
            assert widget.pseudo_ct.scores is not None, ui.message.text
        assert not ui.message.text, ui.message.text
        self.delayDisplay("Test passed")
