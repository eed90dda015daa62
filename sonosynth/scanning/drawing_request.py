"""One frame's labels, noise and knobs in a file, so that another process can draw it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sonosynth.acoustics.settings import ScanSettings
from sonosynth.anatomy.tissues import Tissue
from sonosynth.errors import InputError
from sonosynth.images.outputs import atomic_path
from sonosynth.probe.geometry import Probe
from sonosynth.synthesis.conditioning import COLUMNS, NOISE_FIELDS, NetworkInputs
from sonosynth.synthesis.engines import Engine, OnStep
from sonosynth.synthesis.refiner import Refiner

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class DrawingRequest:
    inputs: NetworkInputs
    probe: Probe
    settings: ScanSettings
    seed: int

    def drawn(self, engine: Engine, refiner: Refiner | None = None, on_step: OnStep | None = None) -> np.ndarray:
        """The uint8 polar image."""
        if refiner is None:
            return engine.draw(self.inputs, self.probe, self.settings, self.seed, on_step)
        plain = engine.draw(self.inputs, self.probe, ScanSettings(), self.seed, on_step)
        return refiner.refine(plain, self.probe, self.settings, self.seed)


def write_request(request: DrawingRequest, path: Path) -> None:
    knobs = {"probe": asdict(request.probe), "settings": asdict(request.settings), "seed": request.seed}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, knobs=json.dumps(knobs), **vars(request.inputs))


def read_request(path: Path) -> DrawingRequest:
    unreadable = InputError(f"{path} is not a whole drawing request of version {FORMAT_VERSION}: write it again.")
    try:
        with path.open("rb") as file, np.load(file) as stored:
            version, knobs = int(stored["format_version"]), json.loads(str(stored["knobs"]))
            tissues, noise = stored["tissues"], stored["noise"].astype(np.float32)
            inputs = NetworkInputs(tissues, noise, stored["probe_to_ras"], bool(stored["hits_tissue"]))
        probe, settings = Probe(**knobs["probe"]), knobs["settings"] | {"tgc_db": tuple(knobs["settings"]["tgc_db"])}
        request = DrawingRequest(inputs, probe, ScanSettings(**settings), int(knobs["seed"]))
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise unreadable from error
    shapes = (probe.samples, probe.rays), (len(NOISE_FIELDS), probe.samples, COLUMNS)
    if (version, tissues.dtype, tissues.shape, noise.shape) != (FORMAT_VERSION, np.uint8, *shapes):
        raise unreadable
    if tissues.max() >= len(Tissue):
        raise unreadable
    return request
