"""The scanner: a patient, a probe and settings, which turn poses into frames."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.acoustics.display import Display
from sonosynth.acoustics.raycaster import Echoes, RayCaster
from sonosynth.acoustics.settings import ScanSettings
from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.pressure import contact, pressed_pose
from sonosynth.errors import InputError, require_seed, require_within
from sonosynth.images.poses import checked_pose
from sonosynth.probe.geometry import PROBES, Probe
from sonosynth.scanning import views
from sonosynth.scanning.frame import Frame

ENGINES = ("raycast",)
MOST_VIEWS = 100_000

Motion = Callable[[np.ndarray], np.ndarray]
"""From points (..., 3) in the moving patient to where their tissue lies at rest."""


@lru_cache(maxsize=4)
def _scanner(probe: Probe, seed: int) -> tuple[RayCaster, Display]:
    caster = RayCaster(probe, seed)
    return caster, Display(probe, caster.beam, seed)


class Simulator:
    """`probe` and `settings` may be replaced between frames, and `anatomy.update` shows in the next one."""

    def __init__(
        self,
        anatomy: Anatomy,
        engine: str = "raycast",
        refine: bool = False,
        seed: int = 0,
        *,
        probe: Probe = PROBES["convex"],
        settings: ScanSettings | None = None,
    ) -> None:
        require_engine(engine, refine)
        require_seed(seed)
        self.anatomy, self.seed, self.probe, self.settings = anatomy, seed, probe, settings or ScanSettings()

    def render(self, probe_to_ras: ArrayLike, *, motion: Motion | None = None, pressure_mm: float = 0.0) -> Frame:
        """One frame. `pressure_mm` pushes the probe into the body, as far as bone allows."""
        pose, echoes, coupled = self._cast(probe_to_ras, motion, pressure_mm)
        # Electronic noise is not fixed to the tissue, but a still probe must give a still picture.
        noise_key = zlib.crc32(pose.astype(np.float32).tobytes())
        polar = _scanner(self.probe, self.seed)[1].polar(echoes.mean_power, echoes.speckle, self.settings, noise_key)
        return Frame(polar, self.probe, pose, echoes.surfaces, coupled=coupled, walls=self.anatomy.detail)

    def echoes(self, probe_to_ras: ArrayLike) -> Echoes:
        """The echoes' power before noise, smoothing and the grey map, for measurements."""
        return self._cast(probe_to_ras, None, 0.0)[1]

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

    def _cast(
        self, probe_to_ras: ArrayLike, motion: Motion | None, pressure_mm: float
    ) -> tuple[np.ndarray, Echoes, bool]:
        caster, pose = _scanner(self.probe, self.seed)[0], checked_pose(probe_to_ras)
        lattice = caster.lattice
        if pressure_mm:
            pose = pressed_pose(self.anatomy, pose, lattice.nodes_ras(pose)[0], pressure_mm)
        nodes_ras = lattice.nodes_ras(pose)
        if motion is not None:
            nodes_ras = motion(nodes_ras)
        touch = contact(self.anatomy, nodes_ras, lattice.directions_ras(pose), lattice.depths_mm)
        echoes = caster.cast(self.anatomy.surfaces, touch, pose, walls=self.anatomy.detail)
        return pose, echoes, bool(touch.coupling.any())


def require_engine(engine: str, refine: bool) -> None:
    if engine not in ENGINES:
        raise InputError(f"This version has no engine called {engine!r}: choose {' or '.join(ENGINES)}.")
    if refine:
        raise InputError("This version has no refiner: scan without refining.")


def require_view_count(count: int) -> None:
    require_within("number of views", count, 1, MOST_VIEWS)
