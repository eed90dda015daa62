"""What the compact networks are given beside the tissues: noise, and where each pixel lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.acoustics.display import Display
from sonosynth.acoustics.sampling import Sampler
from sonosynth.anatomy.fields import linear_weights
from sonosynth.editing.pressure import Contact
from sonosynth.probe.geometry import centres

POLAR_SIZE = 256
COLUMNS = POLAR_SIZE // 2
"""The beam is about two rays wide, so the networks work on pairs of rays."""

NOISE_FIELDS = ("speckle", "electronic noise", "glints", "jitter", "mottle", "streaks", "coupling")
FIELDS = (*NOISE_FIELDS, "depth", "edge", "scale")
USUAL_DEPTH_MM = 160.0
DEPTHS_MM = (20.0, 300.0)
"""The range that a data set covers."""


@dataclass(frozen=True, eq=False)
class NetworkInputs:
    """All that a network needs for one frame, as plain arrays that can be handed to another process."""

    tissues: np.ndarray
    noise: np.ndarray
    probe_to_ras: np.ndarray
    hits_tissue: bool


def noise_fields(
    sampler: Sampler, display: Display, contact: Contact, probe_to_ras: np.ndarray, noise_key: int
) -> np.ndarray:
    """`NOISE_FIELDS` by samples by `COLUMNS`. None of them depends on which tissue lies where."""
    noise, speckle = sampler.noise(contact, probe_to_ras), sampler.speckle
    on_beams = np.stack(
        [
            *display.log_noises(speckle.power(noise.entries), noise_key),
            speckle.glints(noise.entries),
            speckle.jitter_mm(noise.entries),
            noise.mottle,
            noise.streaks,
            np.broadcast_to(contact.coupling @ sampler.lattice.to_beams, noise.mottle.shape),
        ]
    )
    if sampler.beam.count == COLUMNS:
        return on_beams
    return on_beams @ linear_weights(centres(sampler.beam.count), centres(COLUMNS)).T


def with_geometry(noise: np.ndarray, depth_mm: float, start: int = 0, width: int = COLUMNS) -> np.ndarray:
    """All of `FIELDS` as float32, for `width` columns from `start`."""
    fields = np.empty((len(FIELDS), noise.shape[1], width), np.float32)
    fields[: len(NOISE_FIELDS)] = noise[..., start : start + width]
    depth, edge, scale = fields[len(NOISE_FIELDS) :]
    scale[:] = depth_mm / USUAL_DEPTH_MM
    depth[:] = centres(len(depth))[:, None] * (depth_mm / USUAL_DEPTH_MM)
    edge[:] = (2 * centres(COLUMNS)[start : start + width] - 1) ** 2
    return fields
