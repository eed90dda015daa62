"""What each tissue does to sound."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sonosynth.anatomy.tissues import Tissue

T = Tissue
PER_DB = float(np.log(10) / 10)
"""The natural logarithm of a power ratio of 1 dB."""


@dataclass(frozen=True)
class Medium:
    impedance_mrayl: float
    attenuation_db_cm_mhz: float
    scatter_db: float  # against the liver
    mottle_db: float = 0.0  # unevenness over a few millimetres
    streak_db: float = 0.0  # sheets that run parallel to the skin
    glints: float = 0.0  # the share of the echo that comes from sparse, strong scatterers
    capsule: float = 0.0  # the share of the beam that a fibrous coat reflects, beyond the step in impedance
    db_per_hu: float = 0.0  # how the echo follows the CT's departure from the tissue's usual value


_LIVER = Medium(1.71, 0.55, 0, mottle_db=0.6, streak_db=0.35, glints=0.07, capsule=0.005, db_per_hu=0.07)
_FAT = Medium(1.31, 0.72, 6.0, mottle_db=3.4, streak_db=2.8, glints=0.3, db_per_hu=0.02)
_BLOOD = Medium(1.66, 0.2, -28)
_BILE = Medium(1.54, 0.05, -40)
_CHYME = Medium(1.58, 0.7, 3, mottle_db=4.0, glints=0.4, capsule=0.004)
_GUT_WALL = Medium(1.64, 0.6, -7)
_VESSEL_WALL = Medium(1.75, 0.6, 7)
_TUMOR = replace(_LIVER, mottle_db=2.2, streak_db=0.7, glints=0.12, capsule=0.0, db_per_hu=0.0)

MEDIA = {
    T.AIR: Medium(0.0004, 0.55, -60),
    T.UNSCANNED: Medium(1.6, 0.55, -14),
    T.BODY: _FAT,
    T.SKIN: Medium(1.7, 1.0, 4, streak_db=2.0),
    T.SUBCUTANEOUS_FAT: Medium(1.31, 0.6, -2, mottle_db=1.5, streak_db=4.0, glints=0.1),
    T.MUSCLE: Medium(1.73, 0.7, -3, mottle_db=1.5, streak_db=4.5, glints=0.1, capsule=0.004, db_per_hu=-0.04),
    T.VISCERAL_FAT: replace(_FAT, capsule=0.004),
    T.SOFT_TISSUE: Medium(1.6, 0.6, -1, mottle_db=2.5, glints=0.2, db_per_hu=-0.06),
    T.BONE: Medium(6.7, 6.0, 4, mottle_db=2.0),
    T.CARTILAGE: Medium(1.8, 0.8, -11, mottle_db=1.0),
    T.LUNG: Medium(0.0004, 4.0, 20, mottle_db=2.0),
    T.GAS: Medium(0.0004, 3.0, 16, mottle_db=3.0),
    T.HEART: Medium(1.68, 0.4, -13, mottle_db=2.5, capsule=0.02),
    T.LIVER: _LIVER,
    T.SPLEEN: replace(_LIVER, attenuation_db_cm_mhz=0.5, scatter_db=0.5, mottle_db=0.4, glints=0.04, db_per_hu=0.02),
    T.PANCREAS: Medium(1.73, 0.6, 2.5, mottle_db=0.7, glints=0.06, capsule=0.004),
    T.ADRENAL: Medium(1.65, 0.6, -4, mottle_db=1.0),
    T.KIDNEY: Medium(1.66, 0.55, -4, mottle_db=0.8, glints=0.08, capsule=0.008),
    T.RENAL_PYRAMID: Medium(1.66, 0.5, -11, mottle_db=0.8),
    T.RENAL_SINUS: Medium(1.35, 0.6, 10, mottle_db=3.5, glints=0.3),
    T.GALLBLADDER: replace(_BILE, capsule=0.006),
    T.GALLBLADDER_WALL: Medium(1.66, 0.6, 6),
    T.FLUID: _BILE,
    T.STOMACH: _CHYME,
    T.STOMACH_WALL: _GUT_WALL,
    T.DUODENUM: _CHYME,
    T.DUODENUM_WALL: _GUT_WALL,
    T.SMALL_BOWEL: replace(_CHYME, scatter_db=1),
    T.SMALL_BOWEL_WALL: _GUT_WALL,
    T.COLON: replace(_CHYME, attenuation_db_cm_mhz=1.2, scatter_db=7),
    T.COLON_WALL: _GUT_WALL,
    T.AORTA: replace(_BLOOD, capsule=0.012),
    T.ARTERY: replace(_BLOOD, capsule=0.008),
    T.ARTERY_WALL: _VESSEL_WALL,
    T.VEIN: replace(_BLOOD, capsule=0.002),
    T.PORTAL_VEIN: replace(_BLOOD, capsule=0.016),
    T.PORTAL_WALL: replace(_VESSEL_WALL, scatter_db=10),
    T.TUMOR_HYPOECHOIC: replace(_TUMOR, attenuation_db_cm_mhz=0.48, scatter_db=-11),
    T.TUMOR_ISOECHOIC: _TUMOR,
    T.TUMOR_HYPERECHOIC: replace(_TUMOR, scatter_db=9),
    T.TUMOR_WITH_HALO: replace(_TUMOR, scatter_db=2),
    T.CYST: replace(_BILE, capsule=0.002),
    T.STONE: Medium(6.5, 9.0, 24),
    T.POLYP: Medium(1.66, 0.55, 6, mottle_db=1.0),
    T.THROMBUS: Medium(1.68, 0.4, -7, mottle_db=1.5, capsule=0.012),
    T.ANEURYSM: replace(_BLOOD, capsule=0.012),
}


def column(name: str, scale: float = 1.0) -> np.ndarray:
    """One property as a look-up table by tissue number."""
    return np.array([getattr(MEDIA[tissue], name) * scale for tissue in Tissue], np.float32)


def reflected_share(impedance: np.ndarray, other_impedance: np.ndarray) -> np.ndarray:
    """The share of the intensity that a flat interface reflects when the beam meets it squarely."""
    return ((impedance - other_impedance) / (impedance + other_impedance)) ** 2
