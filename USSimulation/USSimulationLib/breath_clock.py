"""Where the patient is in the breathing cycle."""

from __future__ import annotations

import time
from collections.abc import Callable


class BreathClock:
    """The phase runs from 0 to 1 in real time, whatever the frame rate, and never jumps when the rate changes."""

    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s = now_s
        self.set(0.0, 0.0)

    @property
    def phase(self) -> float:
        return (self._phase + (self._now_s() - self._since_s) * self._breaths_per_minute / 60) % 1

    def set(self, phase: float, breaths_per_minute: float) -> None:
        """Go on from this phase. A rate of 0 holds it."""
        self._phase, self._breaths_per_minute, self._since_s = phase, breaths_per_minute, self._now_s()
