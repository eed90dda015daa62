"""How much of the patient is prepared for scanning."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.label_map import LabelMap, filled_bounds_ras, require_human_size
from sonosynth.anatomy.naming import is_unknown
from sonosynth.anatomy.shapes import SPACING_MM
from sonosynth.anatomy.wall import AIR_BELOW_HU
from sonosynth.errors import InputError
from sonosynth.images.resampling import ras_grid, resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

_DERIVED_WALL_MM = 36.0
_CUT_AREA_MM2 = 600.0
_SURVEY_SPACING_MM = 6.0


def scanning_grid(segmentation: Segmentation | None, labels: LabelMap | None, ct: Volume | None) -> Volume:
    """The grid that covers the body: as far as the CT shows it, or around the labels with room for a wall."""
    labelled_ras = None if labels is None else filled_bounds_ras(labels.tissues)
    if ct is not None:
        require_human_size(ct.bounds_ras, "CT")
        return ras_grid(_body_in_ct(ct, labels if labelled_ras is not None else None), SPACING_MM)
    if labels is None or labelled_ras is None:
        unknown = [segment.name for segment in segmentation.segments if is_unknown(segment)] if segmentation else []
        if unknown:
            raise InputError(
                f"No organ is among the segments {', '.join(map(repr, unknown[:5]))}: "
                "name them after their organs, or choose a tissue for each."
            )
        raise InputError("The segmentation holds no organ: paint one, or give a CT.")
    margins_mm = np.full((2, 3), _DERIVED_WALL_MM)
    filled = labels.tissues.crop(labels.tissues.box_around(labelled_ras))
    for end in (0, -1):  # where the labels are cut off, the scan ends: nothing is invented beyond
        if np.count_nonzero(filled.array[end]) * filled.spacing_mm[:2].prod() > _CUT_AREA_MM2:
            margins_mm[end, 2] = 0
    return ras_grid(labelled_ras + margins_mm * [[-1], [1]], SPACING_MM)


def _body_in_ct(ct: Volume, labels: LabelMap | None) -> np.ndarray:
    survey = ras_grid(ct.bounds_ras, _SURVEY_SPACING_MM)
    solid = resample_nearest(ct, survey, AIR_BELOW_HU).array > AIR_BELOW_HU
    solid_ras = filled_bounds_ras(survey.with_array(solid))
    if solid_ras is None:
        raise InputError("The CT shows only air: check that it is a CT in Hounsfield units.")
    body_ras = np.clip(np.add(solid_ras, [[-12], [12]]), *ct.bounds_ras)
    if labels is None:
        return body_ras
    if not (solid & (resample_nearest(labels.tissues, survey).array > 0)).any():
        raise InputError(
            "The segmentation and the CT do not overlap: use the CT that was segmented, or register them first."
        )
    return body_ras
