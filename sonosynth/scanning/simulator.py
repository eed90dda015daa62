"""The scanner: a patient, a probe and settings, which turn poses into frames."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.acoustics.display import Display
from sonosynth.acoustics.raycaster import Echoes, RayCaster
from sonosynth.acoustics.settings import ScanSettings
from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.surface_map import SurfaceSamples
from sonosynth.editing.pressure import Contact, contact, pressed_pose
from sonosynth.errors import InputError, require_seed, require_within
from sonosynth.images.poses import checked_pose
from sonosynth.probe.geometry import PROBES, Probe
from sonosynth.scanning import views
from sonosynth.scanning.frame import Frame
from sonosynth.scanning.section import Section
from sonosynth.synthesis.conditioning import NetworkInputs, noise_fields
from sonosynth.synthesis.engines import NETWORK_ENGINES, load_engine, require_probe
from sonosynth.synthesis.refiner import load_refiner, require_refiner_probe

ENGINES = ("raycast", *NETWORK_ENGINES)
MOST_VIEWS = 100_000

Motion = Callable[[np.ndarray], np.ndarray]
"""From points (..., 3) in the moving patient to where their tissue lies at rest."""


@lru_cache(maxsize=4)
def _scanner(probe: Probe, seed: int) -> tuple[RayCaster, Display]:
    caster = RayCaster(probe, seed)
    return caster, Display(probe, caster.beam, seed)


class Simulator:
    """`probe` and `settings` may be replaced between frames, and `anatomy.update` shows in the next one.

    The engines "pix2pix" and "sdm", and the refiner that `refine` adds after any engine, use the shipped weights unless
    given others, on the best device unless given one.
    """

    def __init__(
        self,
        anatomy: Anatomy,
        engine: str = "raycast",
        refine: bool = False,
        seed: int = 0,
        *,
        probe: Probe = PROBES["convex"],
        settings: ScanSettings | None = None,
        weights: str | Path | None = None,
        device: str | None = None,
        refiner_weights: str | Path | None = None,
    ) -> None:
        require_engine(engine, refine, weights, device, refiner_weights)
        require_seed(seed)
        require_probe(engine, probe, weights)
        if refine:
            require_refiner_probe(probe, refiner_weights)
        self.anatomy, self.seed, self.probe, self.settings = anatomy, seed, probe, settings or ScanSettings()
        self.engine, self.refine = engine, refine
        self._network = None if engine == "raycast" else load_engine(engine, weights, device)
        self._refiner = load_refiner(refiner_weights, device) if refine else None

    def render(self, probe_to_ras: ArrayLike, *, motion: Motion | None = None, pressure_mm: float = 0.0) -> Frame:
        """One frame. `pressure_mm` pushes the probe into the body, as far as bone allows."""
        if self._refiner is None:
            return self._drawn(probe_to_ras, motion, pressure_mm, self.settings)
        frame = self._drawn(probe_to_ras, motion, pressure_mm, ScanSettings())
        frame.polar = self._refiner.refine(frame.polar, self.probe, self.settings, self.seed)
        return frame

    def sample(
        self, probe_to_ras: ArrayLike, *, motion: Motion | None = None, pressure_mm: float = 0.0
    ) -> NetworkInputs:
        """The label map and the noise that a network draws a frame from. No ray is cast, and torch is not needed."""
        caster, display = _scanner(self.probe, self.seed)
        pose, touch = self._touch(probe_to_ras, motion, pressure_mm)
        section = self._section(pose, touch, caster.sampler.surfaces(self.anatomy.surfaces, touch))
        noise = noise_fields(caster.sampler, display, touch, pose, _noise_key(pose))
        return NetworkInputs(section.tissues, noise, pose, section.hits_tissue)

    def echoes(self, probe_to_ras: ArrayLike) -> Echoes:
        """The ray-cast echoes' power before noise, smoothing and the grey map, for measurements."""
        pose, touch = self._touch(probe_to_ras, None, 0.0)
        return _scanner(self.probe, self.seed)[0].cast(self.anatomy.surfaces, touch, pose, walls=self.anatomy.detail)

    def standard_view(self, name: str) -> np.ndarray:
        """The pose of one of `views.STANDARD_VIEWS`, through the best window in this patient."""
        return views.standard_view(self.anatomy, name)

    def available_views(self) -> list[str]:
        """The standard views whose organ this case holds."""
        return views.available_views(self.anatomy)

    def view_of(self, point_ras: ArrayLike) -> np.ndarray:
        """A pose on the skin whose central ray meets the point."""
        point = np.asarray(point_ras, float)
        if point.shape != (3,) or not np.isfinite(point).all():
            raise InputError(f"{point.tolist()} is not a point: give R, A and S in millimetres.")
        return views.view_of(self.anatomy, point)

    def random_views(self, count: int, through: str = "liver") -> list[np.ndarray]:
        """Plausible poses through one of `targets.ORGANS`, drawn from the seed."""
        require_view_count(count)
        return views.random_views(self.anatomy, count, through, self.seed)

    def _drawn(
        self, probe_to_ras: ArrayLike, motion: Motion | None, pressure_mm: float, settings: ScanSettings
    ) -> Frame:
        if self._network is not None:
            inputs = self.sample(probe_to_ras, motion=motion, pressure_mm=pressure_mm)
            return Frame(self._network.draw(inputs, self.probe, settings, self.seed), self.probe, inputs)
        caster, display = _scanner(self.probe, self.seed)
        pose, touch = self._touch(probe_to_ras, motion, pressure_mm)
        echoes = caster.cast(self.anatomy.surfaces, touch, pose, walls=self.anatomy.detail)
        polar = display.polar(echoes.mean_power, echoes.speckle, settings, _noise_key(pose))
        return Frame(polar, self.probe, self._section(pose, touch, echoes.surfaces))

    def _touch(self, probe_to_ras: ArrayLike, motion: Motion | None, pressure_mm: float) -> tuple[np.ndarray, Contact]:
        lattice, pose = _scanner(self.probe, self.seed)[0].lattice, checked_pose(probe_to_ras)
        if pressure_mm:
            pose = pressed_pose(self.anatomy, pose, lattice.nodes_ras(pose)[0], pressure_mm)
        nodes_ras = lattice.nodes_ras(pose)
        if motion is not None:
            nodes_ras = motion(nodes_ras)
        return pose, contact(self.anatomy, nodes_ras, lattice.directions_ras(pose), lattice.depths_mm)

    def _section(self, probe_to_ras: np.ndarray, touch: Contact, surfaces: SurfaceSamples) -> Section:
        return Section(self.probe, probe_to_ras, surfaces, bool(touch.coupling.any()), self.anatomy.detail)


def _noise_key(probe_to_ras: np.ndarray) -> int:
    """Electronic noise is not fixed to the tissue, but a still probe must give a still picture."""
    return zlib.crc32(probe_to_ras.astype(np.float32).tobytes())


def require_engine(
    engine: str,
    refine: bool,
    weights: str | Path | None = None,
    device: str | None = None,
    refiner_weights: str | Path | None = None,
) -> None:
    if engine not in ENGINES:
        raise InputError(f"There is no engine called {engine!r}: choose from {', '.join(ENGINES)}.")
    if engine == "raycast" and (weights is not None or (not refine and device not in (None, "auto", "cpu"))):
        raise InputError(
            f"The ray-caster takes no weights and no GPU: choose the engine {' or '.join(NETWORK_ENGINES)}."
        )
    if refiner_weights is not None and not refine:
        raise InputError(f"The refiner's weights {refiner_weights} would go unused: turn refining on with --refine.")


def require_view_count(count: int) -> None:
    require_within("number of views", count, 1, MOST_VIEWS)
