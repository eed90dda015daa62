"""Slicer module: move a probe over a segmentation or CT, and watch live ultrasound."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

_CHECKOUT = Path(__file__).resolve().parents[1]
if (_CHECKOUT / "sonosynth").is_dir() and str(_CHECKOUT) not in sys.path:  # once installed, it lies beside this file
    sys.path.append(str(_CHECKOUT))


def offer_sample_and_resume(module: Any, sample_name: str) -> None:
    """Offer the module's sample in Sample Data, and make a saved scene live again, whichever module is open.

    USPseudoCT does the same. It is here because Slicer starts without loading the library.
    """
    import SampleData

    name = module.moduleName

    def load_sample(_source: object) -> None:
        slicer.util.selectModule(name)
        slicer.util.getModuleWidget(name).panel.ui.load_sample.click()

    def resume(*_event: object) -> None:
        node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLScriptedModuleNode")
        if node is not None:
            slicer.util.getModuleWidget(name)

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="SonoSynth",
        sampleName=sample_name,
        uris="",  # nothing is downloaded, but Sample Data fails on None
        thumbnailFileName=module.resourcePath(f"Icons/{name}Sample.png"),
        customDownloader=load_sample,
    )
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, resume)


class USSimulation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Ultrasound Simulation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Ultrasound")]
        parent.dependencies = ["SampleData", "Segmentations", "Sequences"]
        parent.contributors = ["The SonoSynth contributors"]
        parent.helpText = _(
            "Choose a segmentation, a CT or both, or load the sample. Then click a view, or drag the probe in the 3D "
            "view. <b>Refine</b> gives the picture the look of a real scanner, <b>3D sweep</b> makes a volume, and "
            "<b>Export</b> writes the picture or a recording as PNG, GIF, MP4, DICOM or Slicer sequences. The "
            "pictures are synthetic: for research and teaching, not diagnosis."
        )
        parent.acknowledgementText = _("Part of the SonoSynth extension.")
        slicer.app.connect("startupCompleted()", lambda: offer_sample_and_resume(self, _("Abdomen to scan")))


class USSimulationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        # Imported here, so that Slicer starts without loading the library.
        from USSimulationLib.logic import LiveScan
        from USSimulationLib.panel import SimulationPanel

        super().setup()
        self.logic = LiveScan()
        self.panel = SimulationPanel(self.resourcePath("UI/USSimulation.ui"), self.logic)
        self.layout.addWidget(self.panel.widget)
        self.panel.set_open(self.parent.isEntered)  # after a reload, Slicer does not call enter() again

    def enter(self) -> None:
        self.panel.set_open(True)

    def exit(self) -> None:
        self.panel.set_open(False)

    def cleanup(self) -> None:
        self.logic.close()


class USSimulationTest(ScriptedLoadableModuleTest):
    """Run by "Reload and Test". It closes the scene."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_scans_the_sample(self) -> None:
        from sonosynth import Tissue

        widget = slicer.util.getModuleWidget("USSimulation")
        widget.enter()
        ui, scan = widget.panel.ui, widget.logic
        ui.load_sample.click()
        self.delayDisplay("Loaded the sample")
        liver = slicer.util.arrayFromVolume(scan.picture_node).copy()
        assert Tissue.LIVER in scan.frame.tissues

        ui.view_right_kidney.click()
        ui.overlay.click()
        self.delayDisplay("Moved to the right kidney")
        scan.update()
        assert Tissue.KIDNEY in scan.frame.tissues
        assert (slicer.util.arrayFromVolume(scan.picture_node) != liver).any()

        ui.record.click()
        for _step in range(3):
            ui.fan_deg_more.click()
            scan.update()
        ui.record.click()
        assert scan.parameters.get("Recording").GetNumberOfItems() >= 4
        assert not ui.message.text, ui.message.text
        self.delayDisplay("Test passed")
