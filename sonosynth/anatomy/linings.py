"""Layers too thin for any label, which line a surface from within: skin, and the walls of hollow organs."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.tissues import VESSELS, Tissue

T = Tissue
TISSUE_COUNT = len(Tissue)
BLOOD = (*VESSELS, T.ANEURYSM, T.THROMBUS, T.HEART)

LININGS_MM = {
    T.SUBCUTANEOUS_FAT: (T.SKIN, 2.4),
    T.GALLBLADDER: (T.GALLBLADDER_WALL, 1.8),
    T.STOMACH: (T.STOMACH_WALL, 4.0),
    T.DUODENUM: (T.DUODENUM_WALL, 2.8),
    T.SMALL_BOWEL: (T.SMALL_BOWEL_WALL, 2.4),
    T.COLON: (T.COLON_WALL, 2.6),
    T.AORTA: (T.ARTERY_WALL, 1.2),
    T.ARTERY: (T.ARTERY_WALL, 0.6),
    T.ANEURYSM: (T.ARTERY_WALL, 1.2),
    T.THROMBUS: (T.ARTERY_WALL, 1.2),
    T.PORTAL_VEIN: (T.PORTAL_WALL, 0.7),
}


def pair_numbers(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Indices into a flattened table of inner by outer tissue."""
    return inner.astype(np.int16) * np.int16(TISSUE_COUNT) + outer


def _lining_tables() -> tuple[np.ndarray, np.ndarray]:
    lining = np.repeat(np.arange(TISSUE_COUNT, dtype=np.uint8)[:, None], TISSUE_COUNT, axis=1)
    thickness_mm = np.zeros(lining.shape, np.float32)
    for inner, (tissue, lining_mm) in LININGS_MM.items():
        lining[inner], thickness_mm[inner] = tissue, lining_mm
    thickness_mm[np.ix_(BLOOD, BLOOD)] = 0  # vessels open into each other
    thickness_mm[T.SUBCUTANEOUS_FAT, T.AIR + 1 :] = 0
    return lining.ravel(), thickness_mm.ravel()


PAIR_TO_LINING, PAIR_TO_LINING_MM = _lining_tables()


def tissues_at_depth(inner: np.ndarray, outer: np.ndarray, depth_mm: np.ndarray, *, walls: bool) -> np.ndarray:
    """The tissue at each depth below a surface. Without `walls`, the skin is the only lining."""
    pairs = pair_numbers(inner, outer)
    lined = (depth_mm < PAIR_TO_LINING_MM[pairs]) & (walls | (inner == T.SUBCUTANEOUS_FAT))
    return np.where(depth_mm > 0, np.where(lined, PAIR_TO_LINING[pairs], inner), outer).astype(np.uint8)
