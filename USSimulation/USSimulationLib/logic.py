"""The live scan: follows the probe, the patient and the controls, and draws one frame when any has changed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.errors import InputError
from sonosynth.scanning.frame import Frame
from sonosynth.scene.case import Case, add_sample_nodes
from sonosynth.scene.observers import Observer
from sonosynth.scene.parameters import Parameters
from sonosynth.scene.transforms import Node, to_world
from USSimulationLib.controls import CONTROLS_VERSION, NETWORKS, Controls
from USSimulationLib.display import PICTURE, Display
from USSimulationLib.engine_checks import require_sound_weights
from USSimulationLib.probe_node import ProbeNode
from USSimulationLib.recording import MAX_FRAMES, Recording, Replay
from USSimulationLib.scanner import Scanner
from USSimulationLib.slice_view import keep_out
from USSimulationLib.still_drawing import StillDrawing

MODULE_NAME = "USSimulation"
SEGMENTATION, CT, RECORDING = "Segmentation", "CT", "Recording"
_BREATHING_INTERVAL_MS = 33


class LiveScan:
    """Observers only start a timer, so a burst of changes costs one frame. `listeners` hear of all but new frames."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []
        self.parameters = Parameters(MODULE_NAME, Controls, CONTROLS_VERSION)
        self.controls = Controls()
        self.case = Case(self._schedule)
        self.probe = ProbeNode(self.parameters, self.case, self._schedule)
        self.frame: Frame | None = None
        self.recording: Recording | None = None
        self.still = StillDrawing(self._announce, self._show_still)
        self.shows_replay = False
        self._still_frame: Frame | None = None
        self._scanner, self.display = Scanner(), Display(self.parameters)
        self._case_problem = self._frame_problem = self._notice = ""
        self._needs_aim = self._needs_nodes = self._needs_still = False
        self._frame_timer, self._breath_timer = qt.QTimer(), qt.QTimer()
        self._frame_timer.setSingleShot(True)
        self._frame_timer.setInterval(0)
        self._breath_timer.setInterval(_BREATHING_INTERVAL_MS)
        for timer in (self._frame_timer, self._breath_timer):
            timer.connect("timeout()", self.update)
        scene = slicer.mrmlScene
        self._scene_observers = [
            Observer([scene.StartCloseEvent], self._let_go),
            Observer([scene.EndCloseEvent, scene.EndImportEvent], self._load),
            Observer([scene.NodeRemovedEvent, scene.EndBatchProcessEvent], self._nodes_changed),
        ]
        for observer in self._scene_observers:
            observer.watch(scene)
        self._replay = Replay(self._show_replay)
        self._load()

    @property
    def problem(self) -> str:
        """Why there is no picture or nothing in it, or what else the user should know. Empty if all is well."""
        return self._case_problem or self._frame_problem or self._notice

    @property
    def shows_still(self) -> bool:
        """Whether SDM has just drawn the frozen picture."""
        return self.controls.frozen and self.frame is not None and self.frame is self._still_frame

    @property
    def picture_node(self) -> Node | None:
        return self.parameters.get(PICTURE)

    @property
    def slice_node(self) -> Node | None:
        """Of the view that follows the scan."""
        return self.display.view.node

    def ready_anatomy(self) -> Anatomy:
        """The anatomy as the scene has it now, or an InputError that says why there is none."""
        if self._needs_nodes or self.case.is_stale:
            self.update()
        if self.case.anatomy is None:
            raise InputError(self.problem or _("There is nothing to scan: choose a segmentation, a CT or both."))
        return self.case.anatomy

    def ready_scanner(self) -> Scanner:
        self.ready_anatomy()
        return self._scanner

    def close(self) -> None:
        self.stop_recording()
        self._let_go()
        for observer in self._scene_observers:
            observer.watch()
        self.listeners.clear()

    def load_sample(self) -> None:
        segmentation_node, ct_node = add_sample_nodes()
        slicer.app.applicationLogic().GetSelectionNode().SetActiveVolumeID(ct_node.GetID())
        slicer.app.applicationLogic().PropagateBackgroundVolumeSelection()
        self.choose_case(segmentation_node, ct_node)

    def choose_case(self, segmentation_node: Node | None, ct_node: Node | None) -> None:
        """Scan these nodes. The built-in probe goes to a standard view, unless it is already on this patient."""
        before = self.case.segmentation_node
        if before is not None and before is not segmentation_node and before.GetDisplayNode() is not None:
            keep_out(before.GetDisplayNode(), None)
        same_patient = (before and before is segmentation_node) or (ct_node and ct_node is self.case.ct_node)
        self._needs_aim |= not same_patient
        self.parameters.set(SEGMENTATION, segmentation_node)
        self.parameters.set(CT, ct_node)
        self._needs_nodes = True
        self.set_controls(frozen=False)
        self.update()

    def choose_probe(self, transform_node: Node | None) -> None:
        """Follow any linear transform node, or with None the built-in probe."""
        self.probe.choose(transform_node)
        self._schedule()

    def set_controls(self, **changes: object) -> None:
        """Change fields of `Controls`. What cannot work raises InputError and changes nothing."""
        wanted_still = self.controls.wants_still
        self._change_controls(**changes)
        if self.controls.wants_still and not wanted_still and self.case.anatomy is not None:
            self.draw_still()

    def draw_still(self) -> None:
        """Freeze, and have SDM draw that pose with the patient and the knobs as they are now. Returns at once."""
        scanner = self.ready_scanner()
        self._change_controls(engine="sdm", frozen=True)
        self.still.start(scanner.request(self.shown_pose()), self.controls)
        self._announce()

    def shown_pose(self) -> np.ndarray:
        """Of the picture, in the patient's frame. Any pressure has already moved it."""
        self.update()
        if self.frame is not None:
            return self.frame.probe_to_ras
        saved = self.display.saved_pose()
        return self.probe.pose() if saved is None else self.case.from_world @ saved

    def cancel_still(self) -> None:
        self.still.cancel()
        self._announce()

    def go_to_view(self, name: str) -> None:
        self._put_probe(self.ready_scanner().simulator.standard_view(name))

    def aim_at(self, point_ras: np.ndarray) -> None:
        """Put the probe where the fan passes through a point, given in the patient's frame."""
        self._put_probe(self.ready_scanner().simulator.view_of(point_ras))

    def move_probe(self, **movement: float) -> None:
        """Slide, rock, fan or rotate the probe: the arguments are those of the library's `move_probe`."""
        scanner = self.ready_scanner()
        self.probe.put(scanner.moved(self.probe.pose(), movement))
        self._schedule()

    def available_views(self) -> list[str]:
        return [] if self.case.anatomy is None else list(self._scanner.simulator.available_views())

    def start_recording(self) -> None:
        self.ready_scanner()
        self.recording = self.recording or Recording()
        self.set_controls(frozen=False)
        self.update()

    def stop_recording(self) -> Node | None:
        """Returns the browser that plays the recording."""
        recording, self.recording = self.recording, None
        browser = None if recording is None else recording.finish()
        if browser is not None:
            self.parameters.set(RECORDING, browser)
            self._replay.watch(self.parameters.get(RECORDING))
            self._announce()
        return browser

    def update(self) -> None:
        """Catch up with the scene now. The timers call this; a script may too."""
        self._frame_timer.stop()
        if slicer.mrmlScene.IsBatchProcessing():
            return
        problem, changed = self.problem, self._needs_nodes or self.case.is_stale
        with slicer.util.RenderBlocker():
            if self._needs_nodes:
                self._follow_nodes()
            if self.case.is_stale:
                self._refresh_case()
            self._frame_problem = ""
            if self.case.anatomy is not None:
                try:
                    self._draw()
                except InputError as error:
                    self._frame_problem = str(error)
        if changed or problem != self.problem:
            self._announce()

    def _draw(self) -> None:
        controls, patient_to_world = self.controls, self.case.to_world
        needs_still, self._needs_still = self._needs_still, False
        if controls.frozen and not needs_still:
            return
        self.shows_replay = False
        if controls.frozen and self.frame is None and self.display.show_saved(overlay=controls.overlay):
            return
        if not controls.frozen or self.frame is None:
            if self.probe.is_missing:
                self.probe.put(self._scanner.first_pose() if self.frame is None else self.frame.probe_to_ras)
            pose = self.probe.pose()
            if controls.keep_on_skin:
                pose = self.probe.follow_skin(pose, self._scanner.on_skin(pose))
            self.frame = self._scanner.render(pose)
        self.display.show_frame(self.frame, patient_to_world, overlay=controls.overlay)
        if not self.frame.hits_tissue:
            self._frame_problem = _("The fan hits nothing: move the probe onto the patient, or click a view.")
        if self.recording is not None and not controls.frozen:
            self.recording.add(self.frame, patient_to_world)
            if self.recording.is_full:
                self._notice = _("The recording has stopped at its limit of {count} frames.").format(count=MAX_FRAMES)
                self.stop_recording()

    def _follow_nodes(self) -> None:
        self._needs_nodes, self._needs_still = False, True
        segmentation_node, ct_node, controls = self.parameters.get(SEGMENTATION), self.parameters.get(CT), self.controls
        self.case.choose(segmentation_node, ct_node, detail=controls.detail, seed=controls.seed)
        self.display.view.choose(controls.slice_view if segmentation_node or ct_node else "", segmentation_node)
        self.probe.disconnect()
        self._replay.watch(self.parameters.get(RECORDING))

    def _refresh_case(self) -> None:
        self._case_problem = ""
        try:
            self.case.refresh()
        except InputError as error:
            self._case_problem = str(error)
        self._scanner.follow(self.case.anatomy)
        self.display.show_patient(self.case.anatomy, self.case.to_world)
        if self.case.anatomy is None:
            self.frame = None
            self.still.cancel()
        elif self._needs_aim:
            self._needs_aim = False
            self.display.face_patient(self.case.anatomy, self.case.to_world)
            if self.probe.is_built_in:
                self.probe.put(self._scanner.first_pose())

    def _put_probe(self, pose: np.ndarray) -> None:
        self.probe.put(pose)
        self.set_controls(frozen=False)

    def _change_controls(self, **changes: object) -> None:
        before = self.controls
        controls = before.changed(**{"breath_phase": self._scanner.clock.phase, **changes})
        with_new_weights = [network for network in NETWORKS if f"{network}_weights" in changes]
        for network in with_new_weights:
            require_sound_weights(network, controls.weights_of(network))
        self._apply(controls, reload=bool(with_new_weights))
        self.parameters.write(controls)
        self._needs_still |= controls.overlay != before.overlay
        self._notice = ""
        self._announce()

    def _apply(self, controls: Controls, *, reload: bool = False) -> None:
        is_breathing = self._scanner.set_controls(controls, reload=reload)
        names = ("detail", "seed", "slice_view")
        self._needs_nodes |= any(getattr(controls, name) != getattr(self.controls, name) for name in names)
        self.controls = controls
        if not controls.wants_still:
            self.still.cancel()
        if is_breathing:
            self._breath_timer.start()
        else:
            self._breath_timer.stop()
        self._schedule()

    def _schedule(self) -> None:
        if not self._frame_timer.isActive():
            self._frame_timer.start()

    def _nodes_changed(self) -> None:
        self._needs_nodes = True
        self.display.forget()
        self._schedule()

    def _load(self) -> None:
        self._notice, self.frame = "", None
        try:
            controls = self.parameters.read()
        except InputError as error:
            controls, self._notice = Controls(), str(error)
        self.still.cancel()
        try:
            self._apply(controls)
        except InputError as error:
            self._notice = _("The ray-caster is used in place of the scene's networks. {cause}").format(cause=error)
            self._apply(controls.changed(engine="raycast", refine=False))
        self._nodes_changed()

    def _let_go(self) -> None:
        self._frame_timer.stop()
        self._breath_timer.stop()
        self.recording = self.frame = None
        self.still.cancel()
        self._needs_aim = False
        self.case.choose(None, None)
        self._scanner.follow(None)
        self.probe.disconnect()
        self._replay.watch(None)
        self.display.view.release()

    def _show_replay(self, picture: Node) -> None:
        """Stepping through the last recording freezes the scan and shows that recording in its place."""
        self.still.cancel()
        self._still_frame, self.shows_replay = None, True
        if not self.controls.frozen:
            self._change_controls(frozen=True)
        self.display.view.show(picture, None, to_world(picture.GetParentTransformNode()))

    def _show_still(self, frame: Frame | None, problem: str) -> None:
        self._notice = problem
        if frame is not None:
            self.frame = self._still_frame = frame
            self._needs_still = True
            self.update()
        self._announce()

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()
