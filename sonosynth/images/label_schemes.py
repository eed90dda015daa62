"""The numberings that a user can name in place of a names file."""

from __future__ import annotations

PAPER_CLASSES = (
    *("background", "bone", "artery", "pancreas", "gallbladder", "kidney", "adrenals", "liver", "spleen", "vein"),
    *("colon", "duodenum", "small bowel", "stomach", "torso fat", "tumor"),
)


def _left_right(*names: str) -> list[str]:
    return [f"{name}_{side}" for name in names for side in ("left", "right")]


def _right_left(*names: str) -> list[str]:
    return [f"{name}_{side}" for name in names for side in ("right", "left")]


# The `total` task of TotalSegmentator 2 (Wasserthal et al. 2023).
_TOTALSEGMENTATOR = (
    *("background", "spleen", *_right_left("kidney"), "gallbladder", "liver", "stomach", "pancreas"),
    *_right_left("adrenal_gland"),
    *(f"lung_{lobe}_lobe_left" for lobe in ("upper", "lower")),
    *(f"lung_{lobe}_lobe_right" for lobe in ("upper", "middle", "lower")),
    *("esophagus", "trachea", "thyroid_gland", "small_bowel", "duodenum", "colon", "urinary_bladder", "prostate"),
    *(*_left_right("kidney_cyst"), "sacrum"),
    *(
        f"vertebrae_{region}{number}"
        for region, count in (("S", 1), ("L", 5), ("T", 12), ("C", 7))
        for number in range(count, 0, -1)
    ),
    *("heart", "aorta", "pulmonary_vein", "brachiocephalic_trunk"),
    *_right_left("subclavian_artery", "common_carotid_artery"),
    *_left_right("brachiocephalic_vein"),
    *("atrial_appendage_left", "superior_vena_cava", "inferior_vena_cava", "portal_vein_and_splenic_vein"),
    *_left_right("iliac_artery", "iliac_vena", "humerus", "scapula", "clavicula", "femur", "hip"),
    "spinal_cord",
    *_left_right("gluteus_maximus", "gluteus_medius", "gluteus_minimus", "autochthon", "iliopsoas"),
    *("brain", "skull"),
    *(f"{rib}_{number}" for rib in _left_right("rib") for number in range(1, 13)),
    *("sternum", "costal_cartilages"),
)

SCHEMES = {"totalsegmentator": _TOTALSEGMENTATOR, "paper": PAPER_CLASSES}
"""Each scheme's names, in the order of their values from 0."""
