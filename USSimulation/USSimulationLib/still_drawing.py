"""SDM's picture of the frozen pose, drawn in a child process."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PIL import Image

from sonosynth.scanning.drawing_request import DrawingRequest, write_request
from sonosynth.scanning.frame import Frame
from sonosynth.scene.child_command import ChildCommand
from USSimulationLib.controls import Controls

_REQUEST, _PICTURE = "request.npz", "polar.png"


class StillDrawing:
    """The labels are sampled here, so the child sees the patient exactly as the live scan does.

    `on_end` gets the frame, or None and what went wrong.
    """

    def __init__(self, on_progress: Callable[[], None], on_end: Callable[[Frame | None, str], None]) -> None:
        self._on_progress, self._on_end = on_progress, on_end
        self._child: ChildCommand | None = None  # kept after its end: Qt must not lose it within its own signal
        self._request: DrawingRequest | None = None

    @property
    def steps(self) -> tuple[int, int] | None:
        """Done and in all, or None if nothing is being drawn."""
        return self._child.steps if self._child and self._request else None

    def start(self, request: DrawingRequest, controls: Controls) -> None:
        self.cancel()
        child = self._child = ChildCommand(self._on_progress, self._ended)
        write_request(request, child.folder / _REQUEST)
        options = [f"--weights={controls.sdm_weights}"] * bool(controls.sdm_weights)
        if controls.refine:
            options += ["--refine", *[f"--refiner-weights={controls.refiner_weights}"] * bool(controls.refiner_weights)]
        child.start("draw", _REQUEST, "--engine=sdm", f"--output={_PICTURE}", *options)
        self._request = request

    def cancel(self) -> None:
        if self._child and self._request:
            self._child.cancel()
        self._request = None

    def _ended(self, problem: str) -> None:
        request, self._request, frame = self._request, None, None
        if self._child and request and not problem:
            with Image.open(self._child.folder / _PICTURE) as picture:
                frame = Frame(np.array(picture), request.probe, request.inputs)
        self._on_end(frame, problem)
