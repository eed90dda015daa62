"""The flow nearest to a wanted one that keeps the volume of some tissues."""

from __future__ import annotations

import numpy as np
from scipy.sparse import dia_array
from scipy.sparse.linalg import cg

_TOLERANCE = 0.01
_MOST_ITERATIONS = 300


def nearest_flow(wanted: np.ndarray, mobility: np.ndarray, compliance: np.ndarray) -> np.ndarray:
    """The flow `mobility * (wanted - grad p)` whose divergence is `-compliance * p`, on a grid of unit cubes.

    Flows are (k, j, i, 3), with components along i, j, k. Mobility runs from 0 to 1, and is 0 on the grid's faces.
    Tissue with no compliance keeps its volume: the pressure p turns it along whatever is in its way.
    """
    size, (_, rows, columns) = mobility.size, mobility.shape
    strides = (1, columns, columns * rows)
    nodes, wanted = mobility.ravel(), wanted.reshape(-1, 3)
    # Each face lies between a node and the next along its axis.
    faces = [np.sqrt(nodes * np.roll(nodes, -stride)) for stride in strides]
    fluxes = [
        face * (wanted[:, axis] + np.roll(wanted[:, axis], -stride)) / 2
        for axis, (face, stride) in enumerate(zip(faces, strides, strict=True))
    ]
    inflow, diagonal = np.zeros(size, np.float32), compliance.ravel() + np.float32(1e-6)
    for face, flux, stride in zip(faces, fluxes, strides, strict=True):
        inflow += np.roll(flux, stride) - flux
        diagonal += np.roll(face, stride) + face
    bands = [diagonal, *(-face for face in faces), *(-np.roll(*pair) for pair in zip(faces, strides, strict=True))]
    system = dia_array((np.array(bands), [0, *np.negative(strides), *strides]), shape=(size, size)).tocsr()
    free = np.flatnonzero(nodes)
    scaling = dia_array((1 / diagonal[free], 0), shape=(len(free),) * 2)
    pressure = np.zeros(size, np.float32)
    pressure[free], _ = cg(system[free][:, free], inflow[free], rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS, M=scaling)
    flow = np.empty((size, 3), np.float32)
    for axis, (face, flux, stride) in enumerate(zip(faces, fluxes, strides, strict=True)):
        flux -= face * (np.roll(pressure, -stride) - pressure)
        flow[:, axis] = (flux + np.roll(flux, stride)) / 2
    return flow.reshape(*mobility.shape, 3)
