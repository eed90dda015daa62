"""The great vessels and their branches outside the liver, as rows of R, A, S and radius."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.phantom.canvas import SIDES, Canvas, Material, curve, mirrored
from sonosynth.anatomy.phantom.organs import kidney_centre_ras
from sonosynth.anatomy.tissues import Tissue

PORTAL_NAME = "portal_vein_and_splenic_vein"
PORTAL_BLOOD = Material(Tissue.PORTAL_VEIN, 175)
VENOUS_BLOOD = Material(Tissue.VEIN, 165)
PORTA_HEPATIS = (50, 78, 24, 6.2)
CAVA_AT_HEPATIC_VEINS = (31, 53, 70, 12)

_ARTERIAL_BLOOD = Material(Tissue.ARTERY, 185)
_BIFURCATION = (-4, 55, -120, 8.3)
_CAVAL_FORK = (13, 49, -134, 9.5)
_CONFLUENCE = (13, 79, -6, 6.2)
_COELIAC_FORK = (-5, 69, 18, 3.4)
_AORTA = [
    (-22, 14, 190, 12),
    (-15, 27, 115, 11.5),
    (-8, 37, 60, 11),
    (-6, 44, 15, 10.3),
    (-6, 48, -20, 9.4),
    (-7, 52, -70, 8.7),
    _BIFURCATION,
]
_CAVA = [
    (29, 64, 108, 13),
    CAVA_AT_HEPATIC_VEINS,
    (29, 48, 30, 11),
    (26, 48, -10, 11),
    (22, 51, -60, 10.5),
    (18, 52, -105, 10),
    _CAVAL_FORK,
]
_ILIAC_ARTERY = [(18, 60, -146, 5.8), (38, 60, -178, 5.2), (56, 74, -220, 4.6)]
_ILIAC_VEIN = [(26, 40, -166, 7.5), (38, 46, -190, 7), (48, 62, -222, 6.5)]
_MESENTERIC_ARTERY = [(-5, 62, -2, 3.8), (-4, 73, -16, 3.6), (-2, 83, -55, 3.2), (4, 86, -95, 2.7), (18, 86, -130, 2.2)]
_HEPATIC_ARTERY = [_COELIAC_FORK, (10, 79, 16, 2.6), (26, 88, 14, 2.4), (42, 88, 22, 2.2)]
_SPLENIC_ARTERY = [
    _COELIAC_FORK,
    (-20, 72, 19, 2.8),
    (-36, 62, 17, 2.6),
    (-52, 54, 25, 2.6),
    (-68, 36, 26, 2.4),
    (-86, 24, 35, 2.2),
]
_PORTAL_VEINS = (
    [_CONFLUENCE, (30, 76, 9, 6.2), PORTA_HEPATIS],
    [_CONFLUENCE, (-6, 80, -2, 4.3), (-28, 69, 3, 4.2), (-52, 52, 10, 4), (-72, 36, 18, 3.7), (-90, 24, 26, 3.3)],
    [_CONFLUENCE, (14, 84, -35, 5.3), (14, 89, -65, 4.4), (20, 92, -105, 2.6)],
)


def paint_vessels(canvas: Canvas) -> None:
    """Vessels that lie on the spine keep their place. The others sway with the organs."""

    def paint(name: str, material: Material, *courses: list | np.ndarray) -> None:
        canvas.paint(name, material, canvas.tubes(*(curve(course) for course in courses)))

    paint("aorta", Material(Tissue.AORTA, _ARTERIAL_BLOOD.hu), _AORTA)
    paint("inferior_vena_cava", VENOUS_BLOOD, _CAVA)
    coeliac = [(-6, 44, 17, 4.2), canvas.swayed(_COELIAC_FORK)]
    paint("celiac_trunk", _ARTERIAL_BLOOD, coeliac, canvas.swayed(_HEPATIC_ARTERY), canvas.swayed(_SPLENIC_ARTERY))
    paint("superior_mesenteric_artery", _ARTERIAL_BLOOD, [(-6, 47, 3, 4.2), *canvas.swayed(_MESENTERIC_ARTERY)])
    paint(PORTAL_NAME, PORTAL_BLOOD, *(canvas.swayed(course) for course in _PORTAL_VEINS))
    # The right renal artery runs behind the cava, and the left renal vein between the aorta and mesenteric artery.
    arteries = {"right": [(8, 43, -15, 2.9), (24, 33, -17, 2.8), (44, 27, -22, 2.7)], "left": [(-28, 38, -13, 2.8)]}
    veins = {
        "right": [(26, 48, -22, 5), (46, 38, -27, 4.6)],
        "left": [(24, 50, -20, 5), (8, 61, -20, 4), (-6, 63, -20, 3.2), (-24, 55, -19, 4.6), (-44, 36, -17, 4.6)],
    }
    for side, sign in SIDES:
        sinus = np.append(kidney_centre_ras(canvas, sign), 0)
        artery = [(-6, 47, -14, 3), *arteries[side], sinus + mirrored((-6, 1, 4, 2.2), sign)]
        paint(f"renal_artery_{side}", _ARTERIAL_BLOOD, artery)
        paint(f"renal_vein_{side}", VENOUS_BLOOD, [*veins[side], sinus + mirrored((-6, 7, -2, 3), sign)])
        paint(f"iliac_artery_{side}", _ARTERIAL_BLOOD, [(*_BIFURCATION[:3], 6.2), *mirrored(_ILIAC_ARTERY, sign)])
        paint(f"iliac_vena_{side}", VENOUS_BLOOD, [(*_CAVAL_FORK[:3], 7.5), *mirrored(_ILIAC_VEIN, sign)])
