"""The scanner's knobs, as the scene stores them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from sonosynth.acoustics.settings import ScanSettings
from sonosynth.editing.breathing import DEFAULT_DEPTH_MM, MAX_DEPTH_MM
from sonosynth.editing.lesion_settings import require_one_of
from sonosynth.editing.pressure import LARGEST_PRESSURE_MM
from sonosynth.errors import require_within
from sonosynth.probe.geometry import PROBES, Probe
from sonosynth.scanning.simulator import ENGINES
from sonosynth.scanning.sweep import require_sweep
from sonosynth.scene.parameters import lasting_path
from sonosynth.synthesis.engines import NETWORK_ENGINES

CONTROLS_VERSION = 1
SLICE_VIEWS = ("Red", "Yellow", "Green", "")
NETWORKS = (*NETWORK_ENGINES, "refiner")


@dataclass(frozen=True)
class Controls:
    """Most fields have a widget of the same name.

    `slice_view` is empty when no view follows the scan, and the path of weights when the shipped ones are used.
    """

    detail: bool = True
    seed: int = 0
    keep_on_skin: bool = True
    pressure_mm: float = 0.0
    probe_kind: str = "convex"
    depth_mm: float = PROBES["convex"].depth_mm
    frequency_mhz: float = PROBES["convex"].frequency_mhz
    focus_mm: float = PROBES["convex"].focus_mm
    gain_db: float = ScanSettings().gain_db
    tgc_db: tuple[float, ...] = ScanSettings().tgc_db
    dynamic_range_db: float = ScanSettings().dynamic_range_db
    frozen: bool = False
    overlay: bool = False
    slice_view: str = "Red"
    breathing: bool = False
    breath_hold: bool = False
    breaths_per_minute: float = 14.0
    breath_depth_mm: float = DEFAULT_DEPTH_MM
    breath_phase: float = 0.0  # of the picture that is held or frozen; 0 is the end of breathing out
    engine: str = "raycast"
    pix2pix_weights: str = ""
    sdm_weights: str = ""
    refine: bool = False
    refiner_weights: str = ""
    sweep_deg: float = 60.0
    sweep_spacing_mm: float = 1.0

    def __post_init__(self) -> None:
        require_one_of("probe's kind", self.probe_kind, PROBES)
        require_one_of("engine", self.engine, ENGINES)
        require_one_of("slice view", self.slice_view, SLICE_VIEWS)
        require_within("seed", self.seed, 0, 2**31 - 1)
        require_within("probe's pressure", self.pressure_mm, 0, LARGEST_PRESSURE_MM, "mm")
        require_within("rate of breathing", self.breaths_per_minute, 4, 40, "breaths a minute")
        require_within("depth of breathing", self.breath_depth_mm, 0, MAX_DEPTH_MM, "mm")
        require_within("phase of breathing", self.breath_phase, 0, 1)
        require_sweep(self.sweep_deg, self.sweep_spacing_mm)
        for network in NETWORKS:
            object.__setattr__(self, f"{network}_weights", lasting_path(self.weights_of(network)))
        _ = self.probe, self.settings  # they check the rest

    @cached_property
    def probe(self) -> Probe:
        focus_mm = min(self.focus_mm, self.depth_mm)
        return replace(
            PROBES[self.probe_kind], depth_mm=self.depth_mm, frequency_mhz=self.frequency_mhz, focus_mm=focus_mm
        )

    @cached_property
    def settings(self) -> ScanSettings:
        return ScanSettings(gain_db=self.gain_db, tgc_db=self.tgc_db, dynamic_range_db=self.dynamic_range_db)

    @property
    def weights(self) -> str | None:
        return self.weights_of(self.engine)

    @property
    def wants_still(self) -> bool:
        return self.engine == "sdm" and self.frozen

    def weights_of(self, network: str) -> str | None:
        return getattr(self, f"{network}_weights", None) or None

    def changed(self, **changes: object) -> Controls:
        """With these fields changed. Another kind of probe brings its own depth, frequency and focus."""
        probe = PROBES.get(str(changes.get("probe_kind")))
        if probe is not None and probe.kind != self.probe_kind:
            changes = {name: getattr(probe, name) for name in ("depth_mm", "frequency_mhz", "focus_mm")} | changes
        return replace(self, **changes)  # type: ignore[arg-type]
