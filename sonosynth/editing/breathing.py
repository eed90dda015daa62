"""A patient's breathing, as a motion for the live scan."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.editing.breathing_models import BREATHING_MODELS
from sonosynth.editing.grids import voxel_centres
from sonosynth.editing.lesion_settings import require_one_of
from sonosynth.editing.unfolding import hold_back
from sonosynth.editing.warping import Displacement
from sonosynth.errors import InputError, require_within
from sonosynth.images.volume import Volume

DEFAULT_DEPTH_MM = 15.0
MAX_DEPTH_MM = 30.0

_STEP_MM = 2.5
_STAGE_MM = 5.0  # the displacement is kept at multiples of this depth, and blended between them


def require_depth(depth_mm: float) -> None:
    require_within("breath's depth", depth_mm, 0, MAX_DEPTH_MM, "mm")


def require_model(model: str) -> None:
    require_one_of("breathing model", model, BREATHING_MODELS)


def excursion_mm(phase: float, depth_mm: float) -> float:
    """How far the breath has gone: 0 at whole phases, and `depth_mm` half way between."""
    require_depth(depth_mm)
    if not np.isfinite(phase):
        raise InputError(f"The breath's phase is {phase}: give a number, such as 0.5 for breathed in.")
    # Rounded, so that breathing out passes through the very positions of breathing in.
    return round(depth_mm * float(np.sin(np.pi * (phase % 1))) ** 2, 6)


class Breathing:
    """How one patient breathes. Phase 0 is the input as it is, 0.5 is breathed in, and 1 is the input again.

    Tissue follows a steady flow in small steps, so that it slides along curved walls and neither tears nor folds.
    """

    def __init__(self, anatomy: Anatomy, model: str = "diaphragm") -> None:
        require_model(model)
        self.model = model
        flow = BREATHING_MODELS[model](anatomy).cropped()
        self._moving = flow.moving
        self._nodes_ras = voxel_centres(flow.grid)[self._moving]
        halfway_ras = self._nodes_ras - _STEP_MM / 2 * flow.vectors_mm[self._moving]
        self._step = self._on_grid(flow.grid, -_STEP_MM * flow.at(halfway_ras))
        self._stages = [self._on_grid(flow.grid, np.zeros_like(halfway_ras))]

    def motion(self, phase: float, depth_mm: float = DEFAULT_DEPTH_MM) -> Callable[[np.ndarray], np.ndarray]:
        """The map from points (..., 3) in the breathing patient to where their tissue lies at rest."""
        before, after, share = self._between(phase, depth_mm)

        def to_rest(points_ras: np.ndarray) -> np.ndarray:
            cells = before.cells(points_ras)
            first, second = (cells.interpolate(stage.vectors_mm.reshape(-1, 3)) for stage in (before, after))
            return points_ras + (first + share * (second - first)).reshape(points_ras.shape)

        return to_rest

    def displacement(self, phase: float, depth_mm: float = DEFAULT_DEPTH_MM) -> Displacement:
        """The same map on a grid, to move volumes with."""
        before, after, share = self._between(phase, depth_mm)
        return Displacement(before.grid, before.vectors_mm + share * (after.vectors_mm - before.vectors_mm))

    def _between(self, phase: float, depth_mm: float) -> tuple[Displacement, Displacement, np.float32]:
        """The stages on either side of the phase, and how far it is from one to the other."""
        position = excursion_mm(phase, depth_mm) / _STAGE_MM
        # The whole breath at once, so that no later frame has to wait.
        while len(self._stages) < 2 or (len(self._stages) - 1) * _STAGE_MM < depth_mm:
            self._stages.append(self._next_stage())
        first = max(int(np.ceil(position)) - 1, 0)
        return self._stages[first], self._stages[first + 1], np.float32(position - first)

    def _next_stage(self) -> Displacement:
        vectors_mm = self._stages[-1].vectors_mm[self._moving]
        for _ in range(round(_STAGE_MM / _STEP_MM)):
            vectors_mm += self._step.at(self._nodes_ras + vectors_mm)
        stage = self._on_grid(self._step.grid, vectors_mm)
        hold_back(stage, self._stages[-1], self._moving)
        return stage

    def _on_grid(self, grid: Volume, moving_vectors_mm: np.ndarray) -> Displacement:
        vectors_mm = np.zeros((*grid.array.shape, 3), np.float32)
        vectors_mm[self._moving] = moving_vectors_mm
        return Displacement(grid, vectors_mm)
