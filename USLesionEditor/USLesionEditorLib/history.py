"""Undo for the lesion editor."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from sonosynth.images.segmentation import Segmentation
from sonosynth.scene.observers import Observer
from sonosynth.scene.segmentations import VOXELS_CHANGED, SegmentationMirror, read_segments

_STEPS_KEPT = 20


class History:
    """Earlier states of one node. An edit made elsewhere ends the history, as going back would lose that edit."""

    def __init__(self) -> None:
        self._steps: deque[Segmentation] = deque(maxlen=_STEPS_KEPT)
        self._mirror: SegmentationMirror | None = None
        self._segments: list[object] = []
        self._painting = Observer([VOXELS_CHANGED], self.clear)

    def clear(self) -> None:
        self._steps.clear()
        self._mirror = None
        self._painting.watch()

    def can_undo(self, mirror: SegmentationMirror | None) -> bool:
        if mirror is None or mirror is not self._mirror or self._segments != _described(mirror):
            self.clear()
        return bool(self._steps)

    def write(self, mirror: SegmentationMirror, before: Segmentation, after: Segmentation) -> None:
        self.can_undo(mirror)
        self._steps.append(before)
        self._put(mirror, after)

    def undo(self, mirror: SegmentationMirror) -> None:
        if self.can_undo(mirror):
            self._put(mirror, self._steps.pop())

    def _put(self, mirror: SegmentationMirror, segmentation: Segmentation) -> None:
        self._painting.watch()
        mirror.write(segmentation)
        self._mirror, self._segments = mirror, _described(mirror)
        self._painting.watch(mirror.node)


def _described(mirror: SegmentationMirror) -> list[object]:
    """The segments but for their values, which Slicer renumbers when it saves."""
    return [replace(segment, value=0) for segment in read_segments(mirror.node)]
