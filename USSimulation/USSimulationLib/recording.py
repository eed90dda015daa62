"""Recording the scan to Sequences."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import slicer

from sonosynth.images.volume import Volume
from sonosynth.scene.observers import Observer
from sonosynth.scene.sequences import add_browser, new_sequence
from sonosynth.scene.transforms import Node, vtk_matrix
from sonosynth.scene.volumes import write_volume_node
from USSimulationLib.display import prepare_picture

MAX_FRAMES = 3000  # 0.9 GB


class Recording:
    """Pictures in pixels, with transforms that place them and the probe: one file holds a sequence of like volumes."""

    def __init__(self) -> None:
        self._sequences = [
            new_sequence(name, "time", "s")
            for name in ("Ultrasound recording", "Recorded image to RAS", "Recorded probe to RAS")
        ]
        self._picture, self._transform = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLLinearTransformNode()
        self._start_s = time.perf_counter()
        self._last_ms = -1

    @property
    def is_full(self) -> bool:
        return bool(self._sequences[0].GetNumberOfDataNodes() >= MAX_FRAMES)

    def add(self, picture: Volume, probe_to_world: np.ndarray) -> None:
        # A sequence takes times within a millisecond of each other for the same.
        self._last_ms = max(round(1000 * (time.perf_counter() - self._start_s)), self._last_ms + 2)
        index = f"{self._last_ms / 1000:.3f}"
        write_volume_node(self._picture, Volume(picture.array, np.eye(4)))
        self._sequences[0].SetDataNodeAtValue(self._picture, index)
        for sequence, matrix in zip(self._sequences[1:], (picture.ijk_to_ras, probe_to_world), strict=True):
            self._transform.SetMatrixTransformToParent(vtk_matrix(matrix))
            sequence.SetDataNodeAtValue(self._transform, index)

    def finish(self) -> Node | None:
        """Add the recording to the scene, unless it is empty, and return the browser that plays it."""
        count = self._sequences[0].GetNumberOfDataNodes()
        if not count:
            return None
        browser = add_browser(self._sequences, float(np.clip(1000 * count / max(self._last_ms, 1), 1, 60)))
        picture, image_to_world = (browser.GetProxyNode(sequence) for sequence in self._sequences[:2])
        prepare_picture(picture)
        picture.SetAndObserveTransformNodeID(image_to_world.GetID())
        return browser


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
