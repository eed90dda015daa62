"""The scanner's knobs."""

from __future__ import annotations

from dataclasses import dataclass

from sonosynth.errors import InputError, require_within


@dataclass(frozen=True)
class ScanSettings:
    """`tgc_db` adds gain at evenly spaced depths, from the face to the far edge, on top of the automatic gain."""

    gain_db: float = 0.0
    tgc_db: tuple[float, ...] = (0.0,) * 5
    dynamic_range_db: float = 60.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "tgc_db", tuple(self.tgc_db))
        require_within("gain", self.gain_db, -40, 40, "dB")
        require_within("dynamic range", self.dynamic_range_db, 20, 120, "dB")
        if not self.tgc_db:
            raise InputError("The TGC has no values: give one for each depth zone, such as 0,0,0,0,0.")
        for gain_db in self.tgc_db:
            require_within("TGC", gain_db, -30, 30, "dB")
