"""Lesions in the segmentation that is being scanned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from slicer.i18n import tr as _

from sonosynth.editing.lesion_records import Lesion, list_lesions
from sonosynth.editing.lesion_settings import LesionSettings, Tumor
from sonosynth.editing.lesions import LesionEdit, add_lesion, add_lesions, change_lesion, remove_lesion, set_appearance
from sonosynth.editing.measuring import LesionSize, measure_lesion
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import transform_points
from sonosynth.scene.segmentations import SegmentationMirror
from sonosynth.scene.transforms import patient_to_world
from USLesionEditorLib.history import History
from USSimulationLib.logic import LiveScan


@dataclass(frozen=True, eq=False)
class LesionRow:
    lesion: Lesion
    size: LesionSize | None  # None if it has been erased


class LesionEditor:
    """Each edit is worked out first and written after, so one that raises InputError leaves the scene as it was.

    Points are in the world. The edits return the library's results, whose notes are for the user.
    """

    def __init__(self, scan: LiveScan) -> None:
        self.scan = scan
        self._history = History()
        self._sizes: dict[object, tuple[object, LesionSize | None]] = {}

    @property
    def can_undo(self) -> bool:
        return self._history.can_undo(self.scan.case.labels)

    def close(self) -> None:
        self._history.clear()

    def rows(self) -> list[LesionRow]:
        """Every lesion with its measured size. Only those whose layers have changed are measured again."""
        if self.scan.case.labels is None:
            self._sizes = {}
            return []
        segmentation = self.scan.case.labels.read()
        known, self._sizes, rows = self._sizes, {}, []
        for lesion in list_lesions(segmentation):
            layers = [segmentation.layers[segment.layer] for segment in lesion.segments]
            key = tuple(
                (id(layer.array), layer.ijk_to_ras.tobytes(), segment.value)
                for layer, segment in zip(layers, lesion.segments, strict=True)
            )
            size = known[key][1] if key in known else measure_lesion(segmentation, lesion)
            self._sizes[key] = layers, size  # the layers keep their arrays, and so those ids, alive
            rows.append(LesionRow(lesion, size))
        return rows

    def add_at(self, settings: LesionSettings, points_world: Sequence[np.ndarray], seed: int = 0) -> list[LesionEdit]:
        """One lesion at each point, or none at all."""
        before = self._labels().read()
        if not len(points_world):
            raise InputError(_("There is no point to put a lesion at: choose a point list that has points."))
        edits: list[LesionEdit] = []
        for index, point in enumerate(points_world):
            latest = edits[-1].segmentation if edits else before
            edits.append(add_lesion(latest, settings, self._in_patient(point), seed=seed + index))
        self._write(before, edits[-1].segmentation)
        return edits

    def add_automatically(self, settings: LesionSettings, how_many: int = 1, seed: int = 0) -> list[LesionEdit]:
        before = self._labels().read()
        edits = add_lesions(before, settings, how_many, seed=seed)
        self._write(before, edits[-1].segmentation)
        return edits

    def change(self, lesion: Lesion, settings: LesionSettings, point_world: np.ndarray | None = None) -> LesionEdit:
        """Of a tumour that came with the labels, only the appearance can be changed."""
        before = self._labels().read()
        if lesion.recipe is None and isinstance(settings, Tumor) and point_world is None:
            edit = set_appearance(before, lesion, settings.appearance)
        else:
            edit = change_lesion(
                before, lesion, settings, None if point_world is None else self._in_patient(point_world)
            )
        self._write(before, edit.segmentation)
        return edit

    def remove(self, lesion: Lesion) -> None:
        before = self._labels().read()
        self._write(before, remove_lesion(before, lesion))

    def undo(self) -> None:
        self._history.undo(self._labels())
        self.scan.update()

    def aim_at(self, row: LesionRow) -> None:
        if row.size is None:
            raise InputError(_("{name!r} has no voxels: paint it, or remove it.").format(name=row.lesion.name))
        self.scan.aim_at(row.size.centre_ras)

    def is_in_view(self, row: LesionRow) -> bool:
        """Whether the present picture passes through the middle part of a lesion."""
        frame, size = self.scan.frame, row.size
        if frame is None or size is None:
            return False
        column, row, off_plane = np.rint(transform_points(np.linalg.inv(frame.image_to_ras), size.centre_ras))
        rows, columns = frame.image.shape
        in_picture = 0 <= row < rows and 0 <= column < columns and frame.fan_tissues[int(row), int(column)]
        return bool(in_picture and abs(off_plane) * frame.pixel_mm <= size.diameter_mm / 4)

    def _labels(self) -> SegmentationMirror:
        if self.scan.case.labels is None:
            raise InputError(_("A lesion needs an organ to lie in: choose a segmentation, or load the sample."))
        return self.scan.case.labels

    def _in_patient(self, point_world: np.ndarray) -> np.ndarray:
        return transform_points(np.linalg.inv(patient_to_world(self._labels().node)), point_world)

    def _write(self, before: Segmentation, after: Segmentation) -> None:
        self._history.write(self._labels(), before, after)
        self.scan.update()
