"""The fine tissues, and how they map to the paper's 16 classes."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from sonosynth.images.label_schemes import PAPER_CLASSES


class Tissue(IntEnum):
    """What a voxel or a sample is made of. Users store these numbers and names: add to the end, never renumber."""

    paper_class: int
    color: tuple[int, int, int]

    def __new__(cls, value: int, paper_class: str = "", color: str = "") -> Tissue:
        tissue = int.__new__(cls, value)
        tissue._value_ = value
        tissue.paper_class = PAPER_CLASSES.index(paper_class)
        red, green, blue = bytes.fromhex(color)
        tissue.color = red, green, blue
        return tissue

    AIR = 0, "background", "000000"
    UNSCANNED = 1, "background", "303040"  # the body goes on, but the input ends
    BODY = 2, "background", "b17a65"  # an outline only: its inside is filled in
    SKIN = 3, "background", "d9a58c"
    SUBCUTANEOUS_FAT = 4, "background", "efe3a0"
    MUSCLE = 5, "background", "c06858"
    VISCERAL_FAT = 6, "torso fat", "e6dc46"
    SOFT_TISSUE = 7, "background", "80ae80"
    BONE = 8, "bone", "f1ead6"
    CARTILAGE = 9, "background", "6fb8d2"
    LUNG = 10, "background", "c5a5c8"
    GAS = 11, "background", "506478"
    HEART = 12, "background", "ce6e54"
    LIVER = 13, "liver", "dd8265"
    SPLEEN = 14, "spleen", "9d6ca2"
    PANCREAS = 15, "pancreas", "f9b46f"
    ADRENAL = 16, "adrenals", "f9ba96"
    KIDNEY = 17, "kidney", "b96653"
    RENAL_PYRAMID = 18, "kidney", "8c3c46"
    RENAL_SINUS = 19, "torso fat", "f5f0b4"
    GALLBLADDER = 20, "gallbladder", "5aaa5a"
    GALLBLADDER_WALL = 21, "gallbladder", "a0d28c"
    FLUID = 22, "background", "aae6fa"  # urine, ascites, ducts
    STOMACH = 23, "stomach", "d88469"
    STOMACH_WALL = 24, "stomach", "b4644b"
    DUODENUM = 25, "duodenum", "ffd2a0"
    DUODENUM_WALL = 26, "duodenum", "dcaa78"
    SMALL_BOWEL = 27, "small bowel", "cda78e"
    SMALL_BOWEL_WALL = 28, "small bowel", "aa8269"
    COLON = 29, "colon", "b49650"
    COLON_WALL = 30, "colon", "8c7337"
    AORTA = 31, "artery", "e0413c"
    ARTERY = 32, "artery", "d8654f"
    ARTERY_WALL = 33, "artery", "f5a096"
    VEIN = 34, "vein", "3c78dc"
    PORTAL_VEIN = 35, "vein", "0097ce"
    PORTAL_WALL = 36, "vein", "96d2f0"
    TUMOR_HYPOECHOIC = 37, "tumor", "90ee90"
    TUMOR_ISOECHOIC = 38, "tumor", "64dcaa"
    TUMOR_HYPERECHOIC = 39, "tumor", "c8ff78"
    TUMOR_WITH_HALO = 40, "tumor", "3cc878"
    CYST = 41, "tumor", "78e6e6"
    STONE = 42, "bone", "ffffff"
    POLYP = 43, "torso fat", "ff96dc"
    THROMBUS = 44, "artery", "8c2832"
    ANEURYSM = 45, "artery", "ff3264"  # the lumen of an inserted aneurysm

    @property
    def label(self) -> str:
        """The name as users read and type it."""
        return self.name.lower().replace("_", " ")


T = Tissue

BOWEL = (T.COLON, T.SMALL_BOWEL, T.DUODENUM, T.STOMACH)
VESSELS = (T.VEIN, T.PORTAL_VEIN, T.ARTERY, T.AORTA)
TUMORS = (T.TUMOR_HYPOECHOIC, T.TUMOR_ISOECHOIC, T.TUMOR_HYPERECHOIC, T.TUMOR_WITH_HALO)
LESIONS = (*TUMORS, T.CYST, T.THROMBUS, T.ANEURYSM, T.POLYP, T.STONE)

SEGMENT_TISSUES = (
    *(T.BODY, T.SKIN, T.SUBCUTANEOUS_FAT, T.VISCERAL_FAT, T.MUSCLE, T.SOFT_TISSUE),
    *(T.LUNG, T.HEART, *BOWEL, T.GAS),
    *(T.LIVER, T.SPLEEN, T.PANCREAS, T.ADRENAL, T.KIDNEY, T.RENAL_PYRAMID, T.RENAL_SINUS),
    *(T.CARTILAGE, T.BONE),
    *(T.GALLBLADDER, T.FLUID),
    *VESSELS,
    *LESIONS,
)
"""What a segment can be, from general to specific: where segments overlap, the later wins."""

TISSUE_TO_PAPER_CLASS = np.array([tissue.paper_class for tissue in Tissue], np.uint8)
TISSUE_TO_COLOR = np.array([tissue.color for tissue in Tissue], np.uint8)


def membership(*tissues: Tissue) -> np.ndarray:
    """A look-up table from tissue number to "is one of these"."""
    return np.isin(np.arange(len(Tissue)), tissues)
