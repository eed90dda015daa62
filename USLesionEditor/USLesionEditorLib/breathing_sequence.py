"""A breathing cycle as Sequences of segmentations and CTs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from sonosynth.editing.breathing_states import breathing_states
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segmentation
from sonosynth.scene.case import ABDOMEN_WINDOW_HU
from sonosynth.scene.segmentations import ID_TAG, SegmentationMirror
from sonosynth.scene.sequences import add_browser, new_sequence
from sonosynth.scene.transforms import Node
from sonosynth.scene.volumes import set_window, write_volume_node
from USSimulationLib.logic import LiveScan
from USSimulationLib.slice_view import keep_out

MAX_SEQUENCE_GB = 4


def add_breathing_sequence(scan: LiveScan, *, count: int, depth_mm: float, model: str, with_ct: bool) -> Node:
    """Add the states of the case that is being scanned, and return the browser that plays them."""
    anatomy, case = scan.ready_anatomy(), scan.case
    with_ct = anatomy.ct is not None and (with_ct or anatomy.segmentation is None)
    volumes = [*(anatomy.segmentation.layers if anatomy.segmentation else ()), anatomy.ct if with_ct else None]
    size_gb = count * sum(volume.array.nbytes for volume in volumes if volume is not None) / 1e9
    if size_gb > MAX_SEQUENCE_GB:
        message = _("The states would take {size:.1f} GB, over the limit of {limit}: ask for fewer, or crop the case.")
        raise InputError(message.format(size=size_gb, limit=MAX_SEQUENCE_GB))
    labels, cts = new_sequence("Breathing labels", "phase", "%"), new_sequence("Breathing CT", "phase", "%")
    for state in breathing_states(anatomy, count, depth_mm, model, with_ct=with_ct):
        index = f"{100 * state.phase:.4g}"
        node = labels.SetDataNodeAtValue(slicer.vtkMRMLSegmentationNode(), index)
        SegmentationMirror(node).write(_with_lasting_ids(state.segmentation))
        if state.ct is not None:
            write_volume_node(cts.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), index), state.ct)
    sequences = [sequence for sequence in (labels, cts) if sequence.GetNumberOfDataNodes()]
    browser = add_browser(sequences, count * scan.controls.breaths_per_minute / 60, shared=True)
    patient_node = case.segmentation_node or case.ct_node
    for sequence in sequences:
        proxy = browser.GetProxyNode(sequence)
        if patient_node is not None and not np.array_equal(case.to_world, np.eye(4)):
            proxy.SetAndObserveTransformNodeID(patient_node.GetTransformNodeID())
        if sequence is cts:
            set_window(proxy, *ABDOMEN_WINDOW_HU)
        else:
            proxy.GetDisplayNode().SetVisibility2DFill(False)  # outlines that move over the labels at rest
            keep_out(proxy.GetDisplayNode(), scan.slice_node)
    return browser


def _with_lasting_ids(segmentation: Segmentation) -> Segmentation:
    """A segment needs one ID in all states to keep its display settings, and generated segments have none yet."""
    segments = (replace(segment, tags={ID_TAG: segment.name, **segment.tags}) for segment in segmentation.segments)
    return replace(segmentation, segments=tuple(segments))
