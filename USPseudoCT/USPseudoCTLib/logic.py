"""An ultrasound and a CT in the scene, kept registered as their landmarks change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.images.reading import require_hounsfield
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.landmark_checks import check_points, spacing_warning
from sonosynth.pseudoct.registration import PairFit, Registration
from sonosynth.scene.observers import Observer
from sonosynth.scene.parameters import Parameters
from sonosynth.scene.segmentations import SEGMENT_EVENTS
from sonosynth.scene.transforms import TRANSFORM_MOVED, Node
from sonosynth.scene.unregistered import is_registration, read_points, read_volume, transforms_above, unregistered
from sonosynth.scene.volumes import is_synthetic
from USPseudoCTLib.alignment import Alignment
from USPseudoCTLib.fitting import LEAST_PAIRS, fit_points
from USPseudoCTLib.settings import (
    CT,
    CT_LANDMARKS,
    CT_MASK,
    FIXED,
    MODULE_NAME,
    MOVING,
    RESULTS,
    SETTINGS_VERSION,
    US,
    US_LANDMARKS,
    US_MASK,
    VOLUME_OF,
    Settings,
)

_Markups = slicer.vtkMRMLMarkupsNode
_POINT_EVENTS = (_Markups.PointAddedEvent, _Markups.PointModifiedEvent, _Markups.PointRemovedEvent)
_VOLUME_EVENTS = ("ModifiedEvent", slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent)


class Study:
    """Observers only start a timer, so a burst of changes costs one fit. `listeners` hear of each."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []
        self.jump_listeners: list[Callable[[], None]] = []
        """They hear when the ultrasound goes onto the CT, or back."""
        self.parameters = Parameters(MODULE_NAME, Settings, SETTINGS_VERSION)
        self.settings = Settings()
        self.fit: Registration | None = None
        self.notice = ""
        """What the user should know of the last action."""
        self._fit_problem = ""
        self._warnings: list[str] = []
        self._alignment, self._is_dragging = Alignment(self.parameters), False
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(0)
        self._timer.connect("timeout()", self.update)
        scene = slicer.mrmlScene
        self._node_observers = {
            Observer([TRANSFORM_MOVED], self.schedule): (*MOVING, *FIXED),
            Observer(_POINT_EVENTS, self.schedule): (US_LANDMARKS, CT_LANDMARKS),
            Observer(_VOLUME_EVENTS, self.schedule): (US, CT),
            Observer(SEGMENT_EVENTS, self.schedule): (US_MASK, CT_MASK),
            Observer([_Markups.PointStartInteractionEvent], lambda: self._set_dragging(True)): (US_LANDMARKS,),
            Observer([_Markups.PointEndInteractionEvent], lambda: self._set_dragging(False)): (US_LANDMARKS,),
        }
        self._scene_observers = [
            Observer([scene.StartCloseEvent], self._let_go),
            Observer([scene.EndCloseEvent, scene.EndImportEvent], self._load),
            Observer([scene.NodeRemovedEvent, scene.EndBatchProcessEvent], self.schedule),
        ]
        for observer in self._scene_observers:
            observer.watch(scene)
        self._load()

    @property
    def problem(self) -> str:
        """Why there is no fit, or what is doubtful about it or the last action. Empty if all is well."""
        return "\n".join(filter(None, [self._fit_problem, *self._warnings, self.notice]))

    @property
    def is_aligned(self) -> bool:
        node = self.parameters.get(US)
        return node is not None and is_registration(node.GetParentTransformNode())

    def close(self) -> None:
        self._let_go()
        for observer in self._scene_observers:
            observer.watch()
        self.listeners.clear()
        self.jump_listeners.clear()

    def choose(self, role: str, node: Node | None) -> None:
        """Use a node in one of the roles that `settings` names. The results of another ultrasound stay as they are."""
        self.require_free(role, node)
        if role == US and node is not self.parameters.get(US):
            for result in RESULTS:
                self.parameters.set(result, None)
        self.parameters.set(role, node)
        self.notice, self._is_dragging = "", False
        self.update()

    def require_free(self, role: str, node: Node | None) -> None:
        others = (*MOVING, *FIXED) if role in (US, CT) else FIXED if role in MOVING else MOVING
        if node is not None and any(self.parameters.get(other) is node for other in others if other != role):
            message = _("{name!r} is in use already: the ultrasound and the CT each need nodes of their own.")
            raise InputError(message.format(name=node.GetName()))

    def set_settings(self, **changes: Any) -> None:
        """Change fields of `Settings`."""
        self.store(**changes)
        self.notice = ""
        self.update()

    def store(self, **changes: Any) -> None:
        """Change settings that the fit does not depend on."""
        self.settings = replace(self.settings, **changes)
        self.parameters.write(self.settings)

    def set_excluded(self, pair: PairFit, excluded: bool) -> None:
        if excluded and self.fit is not None and sum(not each.excluded for each in self.fit.pairs) <= LEAST_PAIRS:
            raise InputError(_("A fit needs 3 pairs: add another before you exclude this one."))
        self._select(pair, not excluded)
        if self.fit is None:  # the rest may lie on a line, and with no table the pair could not be taken back
            problem = self._fit_problem
            self._select(pair, excluded)
            raise InputError(problem)

    def remove_pair(self, pair: PairFit) -> None:
        self.parameters[US_LANDMARKS].RemoveNthControlPoint(pair.us_index)
        self.parameters[CT_LANDMARKS].RemoveNthControlPoint(pair.ct_index)
        self.update()

    def volume(self, role: str) -> Volume:
        """The ultrasound or the CT, in the world as it is before registration."""
        node = self.parameters.get(role)
        wanted = _("a CT") if role == CT else _("a 3D ultrasound volume")
        if node is None:
            raise InputError(_("First choose {wanted}, under Volumes.").format(wanted=wanted))
        return read_volume(node, wanted)

    def checked_ct(self) -> Volume:
        ct = self.volume(CT)
        require_hounsfield(ct, self.parameters[CT].GetName())
        return ct

    def us_to_ct(self) -> np.ndarray:
        """In the world. Volumes with no points on them are taken as they lie."""
        self.update()
        if self.fit is not None:
            return self.fit.us_to_ct
        if self._fit_problem or any(self.point_counts()):
            raise InputError(self._fit_problem or _("A fit needs 3 pairs of points: place more."))
        return np.eye(4)

    def between_files(self, us_to_ct: np.ndarray) -> np.ndarray:
        """A matrix in the world, as one from the ultrasound's own coordinates to the CT's."""
        us, ct = (self.parameters.get(volume) or self.parameters.get(points) for points, volume in VOLUME_OF.items())
        return np.linalg.solve(unregistered(ct), us_to_ct @ unregistered(us))

    def point_counts(self) -> list[int]:
        """Placed on the ultrasound, and on the CT."""
        return [node.GetNumberOfDefinedControlPoints() if node else 0 for node in map(self.parameters.get, VOLUME_OF)]

    def update(self) -> None:
        """Catch up with the scene now. The timer calls this; a script may too."""
        if slicer.mrmlScene.IsBatchProcessing():
            return
        for observer, roles in self._node_observers.items():
            observer.watch(*map(self.parameters.get, roles))
        self.fit, self._fit_problem, self._warnings = None, "", []
        with slicer.util.RenderBlocker():
            if (node := self._alignment.taken_out()) is not None:
                self.store(align=False)
                message = _("{name!r} was taken out of the transform, so the ultrasound is no longer moved.")
                self.notice = message.format(name=node.GetName())
            was_aligned = self.is_aligned
            try:
                self._refit()
                self._align()
            except InputError as error:
                self.fit, self._fit_problem = None, str(error)
                self._align()
            for listener in self.jump_listeners if self.is_aligned != was_aligned else ():
                listener()
        self._timer.stop()  # what has just moved is no news
        self.announce()

    def schedule(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def announce(self) -> None:
        for listener in self.listeners:
            listener()

    def _refit(self) -> None:
        get = self.parameters.get
        if get(US) and (warning := spacing_warning(self.volume(US))) and not is_synthetic(get(US)):
            self._warnings.append(warning)
        if min(self.point_counts()) < LEAST_PAIRS:
            return
        for points, volume in VOLUME_OF.items():
            if get(volume) is not None:
                self._warnings += check_points(read_points(get(points)), self.volume(volume))
        self.fit = fit_points(get(US_LANDMARKS), get(CT_LANDMARKS), self.settings)
        self._warnings += self.fit.warnings
        for node in filter(None, map(get, FIXED)):
            if any(map(is_registration, transforms_above(node))):
                message = _("{name!r} belongs to the CT, but moves with the ultrasound: take it out of the transform.")
                self._warnings.append(message.format(name=node.GetName()))

    def _align(self) -> None:
        """Not during a drag on the ultrasound: it would slide away under the mouse, and so lengthen the drag."""
        if not self._is_dragging:
            nodes = [node for node in map(self.parameters.get, MOVING) if node is not None]
            self._alignment.apply(self.fit.us_to_ct if self.fit else None, nodes, move=self.settings.align)

    def _select(self, pair: PairFit, selected: bool) -> None:
        self.parameters[US_LANDMARKS].SetNthControlPointSelected(pair.us_index, selected)
        self.parameters[CT_LANDMARKS].SetNthControlPointSelected(pair.ct_index, selected)
        self.update()

    def _set_dragging(self, is_dragging: bool) -> None:
        self._is_dragging = is_dragging
        self.schedule()

    def _load(self) -> None:
        self._alignment.forget()
        try:
            self.settings, self.notice = self.parameters.read(), ""
        except InputError as error:
            self.settings, self.notice = Settings(), str(error)
        self.schedule()

    def _let_go(self) -> None:
        self._timer.stop()
        self._alignment.forget()
        self.fit, self._is_dragging = None, False
        for observer in self._node_observers:
            observer.watch()
