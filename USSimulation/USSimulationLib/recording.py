"""Recording the scan to Sequences."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.errors import InputError
from sonosynth.export.pictures import Picture
from sonosynth.images.volume import Volume
from sonosynth.scanning.frame import Frame
from sonosynth.scene.observers import Observer
from sonosynth.scene.sequences import add_browser, new_sequence
from sonosynth.scene.transforms import Node, read_matrix, vtk_matrix
from sonosynth.scene.volumes import write_volume_node
from USSimulationLib.display import prepare_picture

MAX_FRAMES = 3000  # 1.8 GB

_SEQUENCES = ("Ultrasound recording", "Recorded image to RAS", "Recorded probe to RAS", "Recorded labels")
_PART = "SonoSynth.RecordedPart"  # the user may rename a sequence


class Recording:
    """Pictures in pixels, with transforms that place them and the probe: one file holds a sequence of like volumes."""

    def __init__(self) -> None:
        self._sequences = [new_sequence(name, "time", "s") for name in _SEQUENCES]
        for sequence, part in zip(self._sequences, _SEQUENCES, strict=True):
            sequence.SetAttribute(_PART, part)
        self._labels = slicer.vtkMRMLLabelMapVolumeNode()
        self._picture, self._transform = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLLinearTransformNode()
        self._start_s = time.perf_counter()
        self._last_ms = -1

    @property
    def is_full(self) -> bool:
        return bool(self._sequences[0].GetNumberOfDataNodes() >= MAX_FRAMES)

    def add(self, frame: Frame, patient_to_world: np.ndarray) -> None:
        # A sequence takes times within a millisecond of each other for the same.
        self._last_ms = max(round(1000 * (time.perf_counter() - self._start_s)), self._last_ms + 2)
        index = f"{self._last_ms / 1000:.3f}"
        pictures, image_to_world, probe_to_world, labels = self._sequences
        classes = TISSUE_TO_PAPER_CLASS.take(frame.fan_tissues)
        for sequence, node, pixels in ((pictures, self._picture, frame.image), (labels, self._labels, classes)):
            write_volume_node(node, Volume(pixels[None], np.eye(4)))
            sequence.SetDataNodeAtValue(node, index)
        for sequence, matrix in ((image_to_world, frame.image_to_ras), (probe_to_world, frame.probe_to_ras)):
            self._transform.SetMatrixTransformToParent(vtk_matrix(patient_to_world @ matrix))
            sequence.SetDataNodeAtValue(self._transform, index)

    def finish(self) -> Node | None:
        """Add the recording to the scene, unless it is empty, and return the browser that plays it."""
        count = self._sequences[0].GetNumberOfDataNodes()
        if not count:
            return None
        browser = add_browser(self._sequences, float(np.clip(1000 * count / max(self._last_ms, 1), 1, 60)))
        picture, image_to_world, _probe, labels = map(browser.GetProxyNode, self._sequences)
        prepare_picture(picture)
        for node in (picture, labels):
            node.SetAndObserveTransformNodeID(image_to_world.GetID())
        return browser


def recorded_picture(browser: Node, number: int) -> Picture:
    """One frame of a recording, in the world. Its labels may have been deleted."""
    sequences = vtk.vtkCollection()
    browser.GetSynchronizedSequenceNodes(sequences, True)
    time_s = browser.GetMasterSequenceNode().GetNthIndexValue(number)
    nodes = {sequence.GetAttribute(_PART): sequence.GetDataNodeAtValue(time_s) for sequence in sequences}
    picture, image_to_world, probe_to_world, labels = map(nodes.get, _SEQUENCES)
    if picture is None or image_to_world is None or probe_to_world is None:
        raise InputError(_("The recording lacks some of its pictures or transforms: record it again."))
    return Picture(
        slicer.util.arrayFromVolume(picture)[0],
        read_matrix(probe_to_world.GetMatrixTransformToParent),
        read_matrix(image_to_world.GetMatrixTransformToParent),
        labels and slicer.util.arrayFromVolume(labels)[0],
    )


class Replay:
    """Calls `on_step` with the picture's proxy node when the user steps to another frame of a recording."""

    def __init__(self, on_step: Callable[[Node], None]) -> None:
        self._on_step = on_step
        self._browser: Node = None
        self._number = -1
        self._changes = Observer(["ModifiedEvent"], self._changed)

    def watch(self, browser: Node | None) -> None:
        self._browser, self._number = browser, browser.GetSelectedItemNumber() if browser else -1
        self._changes.watch(browser)

    def _changed(self) -> None:
        number, sequence = self._browser.GetSelectedItemNumber(), self._browser.GetMasterSequenceNode()
        if number == self._number or sequence is None or slicer.mrmlScene.IsBatchProcessing():
            return
        self._number = number
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(self._browser)  # it may not have heard yet
        picture = self._browser.GetProxyNode(sequence)
        if picture is not None and picture.GetImageData() is not None:
            self._on_step(picture)
