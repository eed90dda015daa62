"""A 2D polar map of the paper's 16 classes as a network's input, in place of a patient."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from sonosynth.acoustics.display import Display
from sonosynth.acoustics.sampling import Sampler
from sonosynth.acoustics.settings import ScanSettings
from sonosynth.anatomy.linings import LININGS_MM
from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.pressure import Contact
from sonosynth.errors import InputError, require_seed
from sonosynth.probe.geometry import PROBES, Probe, centres
from sonosynth.scanning.drawing_request import DrawingRequest
from sonosynth.scanning.frame import Frame
from sonosynth.synthesis.conditioning import NetworkInputs, noise_fields
from sonosynth.synthesis.engines import NETWORK_ENGINES, load_engine, require_probe
from sonosynth.synthesis.refiner import load_refiner

T = Tissue

CLASS_TO_TISSUE = (
    *(T.SOFT_TISSUE, T.BONE, T.AORTA, T.PANCREAS, T.GALLBLADDER, T.KIDNEY, T.ADRENAL, T.LIVER, T.SPLEEN, T.VEIN),
    *(T.COLON, T.DUODENUM, T.SMALL_BOWEL, T.STOMACH, T.VISCERAL_FAT, T.TUMOR_HYPOECHOIC),
)
BACKGROUND_DOWN_TO_MM = {T.MUSCLE: 28.0, T.SUBCUTANEOUS_FAT: 12.0, T.SKIN: 2.0}
"""The paper's background also stands for the body wall."""

_LARGEST_SIDE = 4096
_CONVENTION = "give a grey or palette PNG of the class numbers 0 to 15, with a row for each depth"


def read_label_picture(path: str | Path) -> np.ndarray:
    """A palette picture's indices are its classes. A colour picture is taken only if it is grey throughout."""
    try:
        with Image.open(path) as picture:
            if picture.format == "JPEG":
                raise InputError(f"{path} is a JPEG, which alters class numbers: {_CONVENTION}.")
            if max(picture.size) > _LARGEST_SIDE:
                raise InputError(f"{path} is over {_LARGEST_SIDE} pixels a side: reduce it by nearest neighbour.")
            values = np.atleast_3d(np.asarray(picture))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is missing or is not a whole picture: {_CONVENTION}.") from error
    if values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
        raise InputError(f"{path} is in colour, and the paper fixes no colours: {_CONVENTION}.")
    return _checked(values[..., 0], str(path))


def render_labels(
    labels: np.ndarray,
    engine: str = "pix2pix",
    seed: int = 0,
    *,
    probe: Probe = PROBES["convex"],
    settings: ScanSettings | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    refine: bool = False,
    refiner_weights: str | Path | None = None,
) -> Frame:
    """Draw a polar map of any size, which spans the probe's fan and depth. The frame's pose is the identity."""
    if engine not in NETWORK_ENGINES:
        raise InputError(f"A label picture needs a network to draw it: choose {' or '.join(NETWORK_ENGINES)}.")
    require_seed(seed)
    require_probe(engine, probe, weights)
    sampler, pose = Sampler(probe, seed), np.eye(4)
    nodes_ras = sampler.lattice.nodes_ras(pose)
    skin_depth_mm = np.broadcast_to(sampler.lattice.depths_mm[:, None], nodes_ras.shape[:2])
    contact = Contact(nodes_ras, skin_depth_mm, np.ones(nodes_ras.shape[1], np.float32))
    noise = noise_fields(sampler, Display(probe, sampler.beam, seed), contact, pose, 0)
    inputs = NetworkInputs(default_tissues(labels, probe), noise, pose, hits_tissue=True)
    request = DrawingRequest(inputs, probe, settings or ScanSettings(), seed)
    refiner = load_refiner(refiner_weights, device) if refine else None
    return Frame(request.drawn(load_engine(engine, weights, device), refiner), probe, inputs)


def default_tissues(labels: np.ndarray, probe: Probe) -> np.ndarray:
    """Fine tissues on the probe's grid, with a body wall and with walls in hollow organs. Each keeps its class."""
    labels = _checked(np.asarray(labels), "The label map")
    rows, columns = (
        (centres(new) * old).astype(np.intp) for new, old in zip((probe.samples, probe.rays), labels.shape, strict=True)
    )
    labels = labels[np.ix_(rows, columns)]
    tissues = np.array(CLASS_TO_TISSUE, np.uint8)[labels]
    pixel_mm = probe.step_mm, float(probe.span_mm(probe.depth_mm / 2)) / probe.rays
    for organ, (lining, lining_mm) in LININGS_MM.items():
        if (inside := tissues == organ).any() and not inside.all():
            tissues[inside & (ndimage.distance_transform_edt(inside, pixel_mm) <= lining_mm)] = lining
    for tissue, depth_mm in BACKGROUND_DOWN_TO_MM.items():
        tissues[(labels == 0) & (probe.depths_mm[:, None] < depth_mm)] = tissue
    return tissues


def _checked(labels: np.ndarray, name: str) -> np.ndarray:
    if labels.ndim != 2 or not labels.size:
        raise InputError(f"{name} has the shape {labels.shape}: give rows of depth by columns of rays.")
    if (strays := labels[~np.isin(labels, range(len(CLASS_TO_TISSUE)))]).size:
        raise InputError(f"{name} holds the value {strays[0]}, which is no class: {_CONVENTION}.")
    return labels.astype(np.uint8)
