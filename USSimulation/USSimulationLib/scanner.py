"""The library's simulator, kept in step with the anatomy and the controls."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.breathing import Breathing
from sonosynth.errors import InputError
from sonosynth.scanning.drawing_request import DrawingRequest
from sonosynth.scanning.frame import Frame
from sonosynth.scanning.probe_handling import move_probe, place_on_skin
from sonosynth.scanning.simulator import Motion, Simulator
from sonosynth.synthesis.engines import Engine, load_engine
from USSimulationLib.breath_clock import BreathClock
from USSimulationLib.controls import Controls
from USSimulationLib.engine_checks import require_usable_engine

_ACROSS_THE_FRONT = np.array([[1.0, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])


class Scanner:
    """Poses are in the patient's frame."""

    def __init__(self) -> None:
        self.clock = BreathClock()
        self._controls = Controls()
        self._simulator: Simulator | None = None
        self._breathing: Breathing | None = None
        self._wall: object = None
        self._live_network: Engine | None = None

    @property
    def simulator(self) -> Simulator:
        assert self._simulator is not None, "there is no anatomy to scan"
        return self._simulator

    def follow(self, anatomy: Anatomy | None) -> None:
        """Scan this anatomy, which may be the same one, edited."""
        if anatomy is None:
            self._simulator = self._breathing = None
        elif self._simulator is None or self._simulator.anatomy is not anatomy:
            controls, self._breathing = self._controls, None
            self._simulator = Simulator(anatomy, seed=controls.seed, probe=controls.probe, settings=controls.settings)
        elif anatomy.wall is not self._wall:  # the edit was large enough to build it again
            self._breathing = None
        self._wall = anatomy and anatomy.wall

    def set_controls(self, controls: Controls, *, reload: bool = False) -> bool:
        """Returns whether the picture now changes by itself. An engine that cannot work changes nothing.

        `reload` reads the weights even if their path is the same, since training may have written the file again.
        """
        before = self._controls
        is_new_engine = reload or (controls.engine, controls.weights) != (before.engine, before.weights)
        if is_new_engine or controls.probe != before.probe:
            require_usable_engine(controls)
        if is_new_engine:
            self._live_network = load_engine("pix2pix", controls.weights) if controls.engine == "pix2pix" else None
        self._controls = controls
        if self._simulator is not None:
            self._simulator.probe, self._simulator.settings = controls.probe, controls.settings
        is_breathing = controls.breathing and not controls.breath_hold and not controls.frozen
        self.clock.set(controls.breath_phase * controls.breathing, controls.breaths_per_minute * is_breathing)
        return is_breathing

    def render(self, pose: np.ndarray) -> Frame:
        """By Pix2Pix if that is chosen. SDM is too slow for this, so the ray-caster stands in for it."""
        if self._live_network is None:
            return self.simulator.render(pose, motion=self._motion(), pressure_mm=self._controls.pressure_mm)
        request = self.request(pose, self._controls.pressure_mm)
        polar = self._live_network.draw(request.inputs, request.probe, request.settings, request.seed)
        return Frame(polar, request.probe, request.inputs)

    def request(self, pose: np.ndarray, pressure_mm: float = 0.0) -> DrawingRequest:
        simulator = self.simulator
        inputs = simulator.sample(pose, motion=self._motion(), pressure_mm=pressure_mm)
        return DrawingRequest(inputs, simulator.probe, simulator.settings, simulator.seed)

    def on_skin(self, pose: np.ndarray) -> np.ndarray:
        return place_on_skin(self.simulator.anatomy, pose)

    def moved(self, pose: np.ndarray, movement: Mapping[str, float]) -> np.ndarray:
        return move_probe(self.simulator.anatomy, pose, keep_on_skin=self._controls.keep_on_skin, **movement)

    def first_pose(self) -> np.ndarray:
        """The first standard view that the case has, or else across the middle of its front."""
        for name in self.simulator.available_views():
            with suppress(InputError):  # ribs or gas may leave an organ no window
                return self.simulator.standard_view(name)
        pose = _ACROSS_THE_FRONT.copy()
        bounds_ras = self.simulator.anatomy.tissues.bounds_ras
        pose[:3, 3] = bounds_ras.mean(axis=0)
        pose[1, 3] = bounds_ras[1, 1]
        return self.on_skin(pose)

    def _motion(self) -> Motion | None:
        if not self._controls.breathing:
            return None
        self._breathing = self._breathing or Breathing(self.simulator.anatomy)
        return self._breathing.motion(self.clock.phase, self._controls.breath_depth_mm)
