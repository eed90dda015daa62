"""Trained networks as engines of the scanner. Importing this needs no torch; loading an engine does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from sonosynth.acoustics.display import LIVER_LEVEL, LOG_POWER_PER_LEVEL, grey_levels
from sonosynth.acoustics.settings import ScanSettings
from sonosynth.errors import InputError
from sonosynth.optional import require
from sonosynth.probe.geometry import Probe
from sonosynth.synthesis.conditioning import NetworkInputs
from sonosynth.synthesis.shipped import weights_or_shipped
from sonosynth.synthesis.weights_header import Json, read_description

NETWORK_ENGINES = ("pix2pix", "sdm")

_PROBE_SETTINGS = {
    "kind": "kind",
    "radius_mm": "radius in mm",
    "fan_deg": "fan in degrees",
    "frequency_mhz": "frequency in MHz",
    "rays": "number of rays",
    "samples": "number of samples",
    "depth_mm": "depth in mm",
}

OnStep = Callable[[int, int], None]
Painter = Callable[[NetworkInputs, float, int, OnStep | None], np.ndarray]
"""From the inputs, the depth in mm and a seed to levels: the square root of grey / 256 at default settings."""


@dataclass(frozen=True)
class Engine:
    name: str
    trained_probe: Json
    paint: Painter

    def draw(
        self, inputs: NetworkInputs, probe: Probe, settings: ScanSettings, seed: int, on_step: OnStep | None = None
    ) -> np.ndarray:
        """The uint8 polar image. SDM calls `on_step(done, total)` after each step."""
        _require_trained_for(self.name, self.trained_probe, probe)
        return greys_of(self.paint(inputs, probe.depth_mm, seed, on_step), settings)


def greys_of(levels: np.ndarray, settings: ScanSettings) -> np.ndarray:
    """Levels are linear in decibels, so the scanner's knobs act on them just as on ray-cast echoes."""
    return grey_levels((levels - LIVER_LEVEL) * LOG_POWER_PER_LEVEL, settings).astype(np.uint8)


def load_engine(engine: str, weights: str | Path | None = None, device: str | None = None) -> Engine:
    """With the shipped weights and on the best device, unless told otherwise. A file is read again once it changes."""
    require(*required_packages(engine, weights), purpose=f"The {engine} engine")
    path = weights_or_shipped(engine, weights)
    return _loaded(engine, path, device, file_version(path))


def file_version(path: Path) -> object:
    """What a cache of loaded weights is keyed by."""
    status = path.stat()
    return path.resolve(), status.st_mtime_ns, status.st_size


def required_packages(engine: str, weights: str | Path | None = None) -> tuple[str, ...]:
    if engine == "raycast":
        return ()
    is_paper_sdm = _settings(engine, weights)["preset"] == "paper" and engine == "sdm"
    return ("torch", "safetensors", "monai", "einops") if is_paper_sdm else ("torch", "safetensors")


def require_probe(engine: str, probe: Probe, weights: str | Path | None = None) -> None:
    """Refuse a probe that the engine's weights were not trained for. Only the file's header is read."""
    if engine != "raycast":
        _require_trained_for(engine, _settings(engine, weights)["probe"], probe)


@lru_cache(maxsize=4)
def _loaded(engine: str, path: Path, device: str | None, _version: object) -> Engine:
    from sonosynth.synthesis.painters import load_painter

    settings = _settings(engine, path)
    return Engine(engine, settings["probe"], load_painter(engine, settings["preset"], path, device))


def _settings(engine: str, weights: str | Path | None) -> Json:
    if engine not in NETWORK_ENGINES:
        raise InputError(f"There is no network called {engine!r}: choose {' or '.join(NETWORK_ENGINES)}.")
    return trained_settings(engine, weights)


def trained_settings(kind: str, weights: str | Path | None) -> Json:
    """The settings in a weights file's header, which name its preset and its probe."""
    path = weights_or_shipped(kind, weights)
    settings = read_description(path, kind)[0]
    probe = settings.get("probe")
    names_probe = isinstance(probe, dict) and probe.keys() >= _PROBE_SETTINGS.keys()
    if settings.get("preset") not in ("compact", "paper") or not names_probe:
        raise InputError(f"{path} does not name its preset and its probe: train it again with `sonosynth train`.")
    return settings


def _require_trained_for(engine: str, trained: Json, probe: Probe) -> None:
    require_trained_for(trained, probe, f"The {engine} engine", "use the raycast engine")


def require_trained_for(trained: Json, probe: Probe, network: str, otherwise: str) -> None:
    for name, words in _PROBE_SETTINGS.items():
        value, known = getattr(probe, name), trained[name]
        low, high = (known[0], known[-1]) if isinstance(known, list) else (known, known)
        if not low <= value <= high:
            allowed = _spelled(low) if low == high else f"{_spelled(low)} to {_spelled(high)}"
            raise InputError(
                f"{network} was not trained for this {probe.kind} probe, whose {words} is {_spelled(value)}: "
                f"make that {allowed}, or {otherwise}."
            )


def _spelled(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:g}"
