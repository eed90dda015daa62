"""The patient in the scene: a segmentation node, a CT node or both, and the anatomy that follows them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import slicer

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.errors import InputError
from sonosynth.images.reading import require_hounsfield
from sonosynth.scene.observers import Observer
from sonosynth.scene.segmentations import SEGMENT_EVENTS, SegmentationMirror, add_segmentation_node
from sonosynth.scene.transforms import TRANSFORM_MOVED, Node, node_to_patient, patient_to_world, read_matrix
from sonosynth.scene.volumes import add_volume_node, set_window, view_ct

ABDOMEN_WINDOW_HU = (-160, 240)


class Case:
    """`on_change` hears of each edit or move, and should lead to one call of `refresh` once things are quiet."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.labels: SegmentationMirror | None = None
        self.ct_node: Node | None = None
        self.anatomy: Anatomy | None = None
        self.to_world: np.ndarray = np.eye(4)
        self.from_world: np.ndarray = np.eye(4)
        self.is_stale = False
        self.revision = 0  # counts the calls of `refresh`
        self._on_change = on_change
        self._detail, self._seed = True, 0
        self._ct_state: tuple[object, ...] | None = None
        self._segment_edits = Observer((*SEGMENT_EVENTS, TRANSFORM_MOVED), self._mark_stale)
        ct_events = ("ModifiedEvent", slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent, TRANSFORM_MOVED)
        self._ct_edits = Observer(ct_events, self._mark_stale)

    @property
    def segmentation_node(self) -> Node | None:
        return None if self.labels is None else self.labels.node

    def choose(
        self, segmentation_node: Node | None, ct_node: Node | None, *, detail: bool = True, seed: int = 0
    ) -> None:
        if (segmentation_node, ct_node, detail, seed) == (
            self.segmentation_node,
            self.ct_node,
            self._detail,
            self._seed,
        ):
            return
        if segmentation_node is not self.segmentation_node:
            self.labels = None if segmentation_node is None else SegmentationMirror(segmentation_node)
        self.ct_node, self._detail, self._seed = ct_node, detail, seed
        self.anatomy, self.is_stale = None, True
        self._segment_edits.watch(segmentation_node)
        self._ct_edits.watch(ct_node)

    def refresh(self) -> None:
        """Bring the anatomy up to date. If the nodes cannot be scanned, raises InputError and leaves no anatomy."""
        anatomy, self.anatomy, self.is_stale = self.anatomy, None, False
        self.revision += 1
        nodes = [node for node in (self.segmentation_node, self.ct_node) if node is not None]
        if not nodes:
            return
        self.to_world = patient_to_world(nodes[0])
        self.from_world = np.linalg.inv(self.to_world)
        segmentation = None if self.labels is None else self.labels.read()
        ct = ct_state = None
        if self.ct_node is not None:
            ct_to_patient = node_to_patient(self.ct_node, nodes[0])
            ct = view_ct(self.ct_node, ct_to_patient)
            ijk_to_node = read_matrix(self.ct_node.GetIJKToRASMatrix)
            ct_state = self.ct_node.GetImageData().GetMTime(), ct_to_patient.tobytes(), ijk_to_node.tobytes()
            if ct_state != self._ct_state or anatomy is None:
                require_hounsfield(ct, self.ct_node.GetName())
        try:
            if anatomy is None or ct_state != self._ct_state:
                anatomy = Anatomy(segmentation, ct, detail=self._detail, seed=self._seed)
            elif segmentation is not None:
                anatomy.update(segmentation)
        except InputError as error:
            raise InputError(f"{' and '.join(node.GetName() for node in nodes)}: {error}") from None
        self.anatomy, self._ct_state = anatomy, ct_state

    def _mark_stale(self) -> None:
        self.is_stale = True
        self._on_change()


def add_sample_nodes() -> tuple[Node, Node]:
    """The built-in phantom as a segmentation node and a CT node."""
    phantom = make_phantom()
    ct_node = add_volume_node(phantom.ct, "Sample CT")
    set_window(ct_node, *ABDOMEN_WINDOW_HU)
    segmentation_node = add_segmentation_node(phantom.labels, "Sample labels")
    segmentation_node.CreateDefaultDisplayNodes()
    segmentation_node.GetDisplayNode().SetOpacity2DFill(0.15)
    return segmentation_node, ct_node
