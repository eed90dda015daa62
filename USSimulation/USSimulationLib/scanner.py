"""The library's simulator, kept in step with the anatomy and the controls."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.breathing import Breathing
from sonosynth.errors import InputError
from sonosynth.images.volume import Volume
from sonosynth.scanning.drawing_request import DrawingRequest
from sonosynth.scanning.frame import Frame
from sonosynth.scanning.probe_handling import move_probe, place_on_skin
from sonosynth.scanning.simulator import Motion, Simulator
from sonosynth.scanning.sweep import sweep_volume
from sonosynth.synthesis.engines import load_engine
from sonosynth.synthesis.refiner import load_refiner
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
        self._live: Simulator | None = None  # with the networks, where `simulator` only casts rays

    @property
    def simulator(self) -> Simulator:
        assert self._simulator is not None, "there is no anatomy to scan"
        return self._simulator

    def follow(self, anatomy: Anatomy | None) -> None:
        """Scan this anatomy, which may be the same one, edited."""
        if anatomy is None:
            self._simulator = self._live = self._breathing = None
        elif self._simulator is None or self._simulator.anatomy is not anatomy:
            controls, self._live, self._breathing = self._controls, None, None
            self._simulator = Simulator(anatomy, seed=controls.seed, probe=controls.probe, settings=controls.settings)
        elif anatomy.wall is not self._wall:  # the edit was large enough to build it again
            self._breathing = None
        self._wall = anatomy and anatomy.wall

    def set_controls(self, controls: Controls, *, reload: bool = False) -> bool:
        """Returns whether the picture now changes by itself. An engine that cannot work changes nothing.

        `reload` reads the weights even if their path is the same, since training may have written the file again.
        """
        before = self._controls
        is_new_engine = reload or _networks(controls) != _networks(before)
        if is_new_engine or controls.probe != before.probe:
            require_usable_engine(controls)
        if is_new_engine:
            if controls.engine == "pix2pix":
                load_engine("pix2pix", controls.weights)
            if controls.refine:
                load_refiner(controls.weights_of("refiner"))
            self._live = None
        self._controls = controls
        if self._simulator is not None:
            self._simulator.probe, self._simulator.settings = controls.probe, controls.settings
        is_breathing = controls.breathing and not controls.breath_hold and not controls.frozen
        self.clock.set(controls.breath_phase * controls.breathing, controls.breaths_per_minute * is_breathing)
        return is_breathing

    def render(self, pose: np.ndarray) -> Frame:
        """By Pix2Pix if that is chosen. SDM is too slow for this, so the ray-caster stands in for it."""
        controls, plain = self._controls, self.simulator
        if self._live is None:
            engine = _live_engine(controls)
            self._live = Simulator(
                plain.anatomy,
                engine,
                controls.refine,
                plain.seed,
                probe=plain.probe,
                weights=controls.weights_of(engine),
                refiner_weights=controls.weights_of("refiner") if controls.refine else None,
            )
        self._live.probe, self._live.settings = plain.probe, plain.settings
        return self._live.render(pose, motion=self._motion(), pressure_mm=controls.pressure_mm)

    def request(self, pose: np.ndarray) -> DrawingRequest:
        simulator = self.simulator
        inputs = simulator.sample(pose, motion=self._motion())
        return DrawingRequest(inputs, simulator.probe, simulator.settings, simulator.seed)

    def sweep(self, pose: np.ndarray) -> Volume:
        """Ray-cast, as the pseudo-CT model's training pairs are, with the breath held where it is."""
        angle, spacing = self._controls.sweep_deg, self._controls.sweep_spacing_mm
        return sweep_volume(self.simulator, pose, sweep_deg=angle, spacing_mm=spacing, motion=self._motion())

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


def _live_engine(controls: Controls) -> str:
    return "raycast" if controls.engine == "sdm" else controls.engine


def _networks(controls: Controls) -> tuple[object, ...]:
    return controls.engine, controls.weights, controls.refine, controls.refiner_weights
