"""What the scene stores of the module: the roles of its nodes, and its settings."""

from __future__ import annotations

from dataclasses import dataclass

from sonosynth.editing.lesion_settings import require_one_of
from sonosynth.errors import require_within
from sonosynth.pseudoct.cropping import MARGIN_VOXELS
from sonosynth.pseudoct.probe_axes import DEPTH_AXES
from sonosynth.pseudoct.registration import PAIRINGS
from sonosynth.scene.parameters import lasting_path

MODULE_NAME = "USPseudoCT"
SETTINGS_VERSION = 1

US, US_LANDMARKS, US_MASK, ROI = "Ultrasound", "UltrasoundLandmarks", "UltrasoundMask", "ROI"
CT, CT_LANDMARKS, CT_MASK = "CT", "CTLandmarks", "CTMask"
TRANSFORM = "Transform"
CROPPED = {"us": "CroppedUltrasound", "ct": "CroppedCT", "us_mask": "CroppedUltrasoundMask", "ct_mask": "CroppedCTMask"}
PSEUDO_CT, DIFFERENCE = "PseudoCT", "Difference"

VOLUME_OF = {US_LANDMARKS: US, CT_LANDMARKS: CT}
FIXED = (CT, CT_LANDMARKS, CT_MASK)
RESULTS = (*CROPPED.values(), PSEUDO_CT, DIFFERENCE)
MOVING = (US, US_LANDMARKS, US_MASK, ROI, *RESULTS)

LAYERS = {
    "us": (US,),
    "ct": (CT,),
    "overlay": (CT, US),
    "cropped": (CROPPED["ct"], CROPPED["us"]),
    "pseudo-ct": (PSEUDO_CT,),
    "pseudo-ct overlay": (CT, PSEUDO_CT),
    "difference": (DIFFERENCE,),
}
"""What the slice views can show: the roles of the lower volume and any upper one."""


@dataclass(frozen=True)
class Settings:
    """Most fields have a widget of the same name. Segments are given by their IDs, and the shipped model by ""."""

    rigid: bool = False
    pairing: str = "auto"
    align: bool = True
    shown: str = "overlay"
    opacity: float = 0.5
    us_segment: str = ""
    ct_segment: str = ""
    margin_voxels: int = MARGIN_VOXELS
    model: str = ""
    depth_axis: str = ""  # found from the volume

    def __post_init__(self) -> None:
        require_one_of("pairing", self.pairing, PAIRINGS)
        require_one_of("view", self.shown, LAYERS)
        require_one_of("depth axis", self.depth_axis, ("", *DEPTH_AXES))
        require_within("opacity", self.opacity, 0, 1)
        require_within("margin", self.margin_voxels, 0, 1000, "voxels")
        object.__setattr__(self, "model", lasting_path(self.model))
