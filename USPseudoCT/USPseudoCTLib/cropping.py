"""The registered pair, cropped to one grid."""

from __future__ import annotations

from pathlib import Path

from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.pseudoct.normalising import CT_WINDOW_HU
from sonosynth.pseudoct.pair_files import write_pair
from sonosynth.pseudoct.preparation import PreparedPair, prepare_pair
from sonosynth.scene.parameters import remove_with_displays
from sonosynth.scene.volumes import is_synthetic, set_window
from USPseudoCTLib.logic import Study
from USPseudoCTLib.regions import box_of_roi, mask_of
from USPseudoCTLib.results import note_registration, put_result
from USPseudoCTLib.settings import CROPPED, CT_MASK, US, US_MASK

_NAMES = {"us": "Cropped ultrasound", "ct": "Cropped CT", "us_mask": "Cropped US mask", "ct_mask": "Cropped CT mask"}


def crop(study: Study) -> PreparedPair:
    """To the ROI, or else around the ultrasound's mask, or else around the CT's. An earlier crop is replaced."""
    pair = _prepared(study)
    for part, role in CROPPED.items():
        if (volume := getattr(pair, part)) is not None:
            kind = "vtkMRMLLabelMapVolumeNode" if part.endswith("mask") else "vtkMRMLScalarVolumeNode"
            put_result(study, role, _NAMES[part], volume, kind)
        elif (stale := study.parameters.get(role)) is not None:
            remove_with_displays(stale)
    set_window(study.parameters.get(CROPPED["us"]), 0, float(pair.us.array.max()))
    set_window(study.parameters.get(CROPPED["ct"]), *CT_WINDOW_HU)
    note_registration(study, study.parameters.get(CROPPED["ct"]), pair.us_to_ct)
    study.notice = "\n".join(pair.notes)
    study.update()
    return pair


def save_pair(study: Study, folder: str | Path) -> None:
    """As `sonosynth prepare` writes it."""
    if any(Path(folder).glob("[!.]*")):
        raise InputError(_("{folder} is not empty: make a new folder for each pair.").format(folder=folder))
    pair = _prepared(study)
    write_pair(pair, folder, simulated=is_synthetic(study.parameters.get(US)))
    study.notice = "\n".join(pair.notes)


def _prepared(study: Study) -> PreparedPair:
    return prepare_pair(
        study.volume(US),
        study.checked_ct(),
        study.us_to_ct(),
        us_mask=mask_of(study, US_MASK),
        ct_mask=mask_of(study, CT_MASK),
        box=box_of_roi(study),
        margin_voxels=study.settings.margin_voxels,
    )
