"""From an ultrasound volume of any size and orientation to a pseudo-CT on its grid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Box, Volume, bounding_box, grow_box
from sonosynth.optional import require
from sonosynth.pseudoct.cropping import mask_box
from sonosynth.pseudoct.field_of_view import field_of_view
from sonosynth.pseudoct.model_description import KIND, PACKAGES, ModelDescription, describe_model
from sonosynth.pseudoct.network_input import network_input
from sonosynth.pseudoct.normalising import AIR_HU, hounsfield
from sonosynth.pseudoct.preparation import MAX_CROP_VOXELS
from sonosynth.pseudoct.probe_axes import along_probe_axes, find_depth_axis
from sonosynth.pseudoct.resizing import resize, shape_at

if TYPE_CHECKING:
    import torch

SIDES_MM = (15, 420)
"""The smallest and largest region that any model takes."""

_CROP_TOLERANCE = 1.25


@dataclass(frozen=True, eq=False)
class Model:
    description: ModelDescription
    network: torch.nn.Module
    device: torch.device

    def run(self, greys: np.ndarray, seen: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            inputs = (torch.tensor(array[None], device=self.device) for array in (greys, seen))
            return self.network(*inputs)[0].cpu().numpy()


def load_model(weights: str | Path | None = None, device: str | None = None) -> Model:
    """The shipped model unless given another, on the best device unless given one."""
    description = describe_model(weights)
    require(*PACKAGES, purpose="Pseudo-CT")
    from sonosynth.pseudoct.network import ResUNet3D
    from sonosynth.synthesis.devices import choose_device
    from sonosynth.synthesis.weights import load_network

    chosen = choose_device(device)
    if chosen.type == "mps" and device in (None, "auto"):  # torch 2.2 has no transposed 3D convolution there
        chosen = choose_device("cpu")
    return Model(description, load_network(description.path, KIND, ResUNet3D)[0].to(chosen), chosen)


def pseudo_ct(
    us: Volume,
    model: Model,
    mask: Volume | None = None,
    *,
    box: Box | None = None,
    depth_axis: str | None = None,
    progress: Callable[[], None] = lambda: None,
) -> Volume:
    """HU as int16 on the grid of `us`: in `box`, or around a kidney's mask, or else in the whole fan. The rest is air.

    `depth_axis` is one of `probe_axes.DEPTH_AXES`, and is found if not given. `progress` is called twice.
    """
    if (least := us.array.min()) < -0.25 * float(us.array.max()):  # cubic resampling leaves smaller ones
        raise InputError(
            f"The volume has negative values (down to {least:g}), as a CT has: give B-mode greys from 0 up."
        )
    depth_axis = depth_axis or find_depth_axis(us).name
    if box is None and mask is not None:
        box = grow_box(
            mask_box(us, mask, 0), np.rint(model.description.margin_mm / us.spacing_mm[::-1]), us.array.shape
        )
    box = box or bounding_box(us.array)
    if box is None:
        raise InputError("The ultrasound is black: give a 3D B-mode volume.")
    crop = us.crop(box)
    _require_size(along_probe_axes(crop, depth_axis), model.description)
    fov = field_of_view(us, box)
    progress()
    hu = np.full(us.array.shape, AIR_HU, np.int16)
    hu[box] = translate(crop, fov, model, depth_axis).array
    progress()
    return us.with_array(hu)


def translate(us: Volume, fov: Volume, model: Model, depth_axis: str) -> Volume:
    """The pseudo-CT of a crop whose field of view is known, such as a prepared pair's."""
    description = model.description
    turned, turned_fov = along_probe_axes(us, depth_axis), along_probe_axes(fov, depth_axis)
    greys, seen = network_input(turned, turned_fov, description.shape_kji or shape_at(turned, description.spacing_mm))
    unit = resize(greys.with_array(model.run(greys.array, seen)), turned.array.shape).array
    return resample_nearest(turned.with_array(hounsfield(unit, turned_fov.array, description.window_hu)), us, AIR_HU)


def _require_size(region: Volume, description: ModelDescription) -> None:
    sizes_mm = region.size_mm
    is_of = f"The region is {_spelled(sizes_mm)} mm"
    if sizes_mm.min() < SIDES_MM[0] or sizes_mm.max() > SIDES_MM[1]:
        raise InputError(
            f"{is_of}, and its sides must be {SIDES_MM[0]} to {SIDES_MM[1]} mm: check the volume's spacing, or give "
            "a mask or an ROI around the kidney."
        )
    if region.array.size > MAX_CROP_VOXELS:
        raise InputError(
            f"The region has {region.array.size:,} voxels, over the limit of {MAX_CROP_VOXELS:,}: give a mask or an "
            "ROI around the kidney."
        )
    least_mm, most_mm = np.array(description.crops_mm)
    if (
        description.shape_kji
        and ((sizes_mm * _CROP_TOLERANCE < least_mm) | (sizes_mm > _CROP_TOLERANCE * most_mm)).any()
    ):
        raise InputError(
            f"{is_of}, but {description.path} resizes what it is given, and knows only crops from {_spelled(least_mm)} "
            f"to {_spelled(most_mm)} mm: give a mask or an ROI around the kidney."
        )


def _spelled(sizes_mm: np.ndarray) -> str:
    return " x ".join(f"{size:.0f}" for size in sizes_mm)
