"""Finding the kidneys in a copy of the TRUSTED data set (Ndzimbong et al., Scientific Data 12:615, 2025)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from sonosynth.errors import InputError
from sonosynth.images.volume_file import visible_files

FOLD_PATIENTS = {
    1: ("206", "250", "263", "579", "592", "794", "915"),
    2: ("258", "283", "418", "517", "561", "610", "636"),
    3: ("371", "398", "443", "506", "532", "641", "680", "711", "721", "735"),
    4: ("329", "399", "510", "701", "704", "755", "948"),
    5: ("200", "220", "314", "348", "466", "716", "738", "861"),
}
"""The test patients of the data set's own folds. Fold 1 has 12 of the 59 kidneys, as the paper's test set has."""

_ULTRASOUND_NAME = re.compile(r"(\d{3}[LR])_imgUS\.nii(\.gz)?")
_DEEPEST_NESTING = 3


@dataclass(frozen=True)
class Kidney:
    """One ultrasound and what belongs to it, by the consensus of the two annotators. The files may be missing."""

    name: str
    root: Path

    @property
    def patient(self) -> str:
        return self.name[:3]

    def split(self, fold: int) -> str:
        return "test" if self.patient in FOLD_PATIENTS[fold] else "train"

    def files(self) -> dict[str, Path]:
        """`ct_landmarks` are in the CT's world. Failing those, `ct_landmarks_from_origin` start at its first voxel."""
        us, ct, name = self.root / "US_DATA", self.root / "CT_DATA", self.name
        files = {
            "us": _nifti(us / "US_images", f"{name}_imgUS"),
            "us_mask": _nifti(us / "US_masks/GT_estimated_masksUS", f"{name}_maskUS"),
            "us_landmarks": us / f"US_landmarks/GT_estimated_ldksUS/{name}_ldkUS.txt",
            "ct": _nifti(ct / "CT_images", f"{self.patient}_imgCT"),
            "ct_mask": _nifti(ct / "CT_masks/GT_estimated_masksCT", f"{self.patient}_maskCT"),
            "ct_landmarks": ct / f"CT_landmarks_inimg/GT_estimated_ldksCT/{name}_ldkCT.txt",
        }
        from_origin = ct / f"CT_landmarks/GT_estimated_ldksCT/{name}_ldkCT.txt"
        if from_origin.is_file() and not files["ct_landmarks"].is_file():
            del files["ct_landmarks"]
            files["ct_landmarks_from_origin"] = from_origin
        if missing := [path for path in files.values() if not path.is_file()]:
            raise InputError(f"{missing[0]} is missing: unpack the whole archive.")
        return files


def find_kidneys(folder: str | Path) -> list[Kidney]:
    """Every kidney with an ultrasound. Patients who have only a CT have none."""
    root = _root(Path(folder))
    images = root / "US_DATA" / "US_images"
    names = {match[1] for path in visible_files(images) if (match := _ULTRASOUND_NAME.fullmatch(path.name))}
    if not names:
        raise InputError(f"{images} holds no file named like 206R_imgUS.nii.gz: unpack the whole archive.")
    return [Kidney(name, root) for name in sorted(names)]


def _root(folder: Path) -> Path:
    """Unpacking can nest the data set in itself, and macOS leaves a shadow of it in __MACOSX."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: unpack the TRUSTED archive, and give the folder that it makes.")
    for depth in range(_DEEPEST_NESTING + 1):
        found = sorted(path.parent for path in folder.glob("*/" * depth + "US_DATA"))
        roots = [root for root in found if (root / "CT_DATA").is_dir() and "__MACOSX" not in root.parts]
        if len(roots) > 1:
            raise InputError(f"{folder} holds more than one copy of TRUSTED ({roots[0]}, {roots[1]}): give one.")
        if roots:
            return roots[0]
    raise InputError(f"{folder} is not the TRUSTED data set: give the folder that holds US_DATA and CT_DATA.")


def _nifti(folder: Path, stem: str) -> Path:
    unpacked = folder / f"{stem}.nii"
    return unpacked if unpacked.is_file() else folder / f"{stem}.nii.gz"
