"""Organ colours and names on top of a fan."""

from __future__ import annotations

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from sonosynth.anatomy.tissues import BOWEL, LESIONS, TISSUE_TO_COLOR, VESSELS, Tissue, membership

T = Tissue

# Lesions first: a name that would cover an earlier one is left out.
_NAMED = (
    *LESIONS,
    *(T.GALLBLADDER, T.KIDNEY, T.PANCREAS, T.SPLEEN, T.LIVER, *VESSELS[::-1], T.RENAL_SINUS, T.ADRENAL, *BOWEL),
    *(T.FLUID, T.HEART, T.LUNG, T.GAS, T.BONE, T.CARTILAGE, T.UNSCANNED),
)
_UNTINTED = membership(T.AIR, T.BODY, T.SKIN, T.SUBCUTANEOUS_FAT, T.MUSCLE, T.VISCERAL_FAT, T.SOFT_TISSUE)
_TINT = 0.25
_SURVEY_STRIDE = 4
_SMALLEST_NAMED_PIXELS = 250


def overlay(image: np.ndarray, fan_tissues: np.ndarray) -> np.ndarray:
    shades = fan_tissues.astype(np.uint16) << 8 | image
    picture = Image.fromarray(_palette().take(shades, axis=0))
    survey = np.pad(fan_tissues[::_SURVEY_STRIDE, ::_SURVEY_STRIDE], 1)
    boxes = ndimage.find_objects(survey, len(Tissue))
    taken: list[tuple[int, int, int, int]] = []
    for tissue in _NAMED:
        if (box := boxes[tissue - 1]) is None:
            continue
        mask = np.pad(survey[box] == tissue, 1)
        if tissue not in LESIONS and mask.sum() * _SURVEY_STRIDE**2 < _SMALLEST_NAMED_PIXELS:
            continue
        room = ndimage.distance_transform_cdt(mask)
        row, column = np.add(np.unravel_index(room.argmax(), room.shape), [box[0].start - 2, box[1].start - 2])
        name = _name(tissue)
        # Beside a structure that the name would hide.
        below = (room.max() + 3) * (room.max() < 4 or tissue in LESIONS)
        left = int(np.clip(column * _SURVEY_STRIDE - name.width // 2, 0, picture.width - name.width))
        top = int(np.clip((row + below) * _SURVEY_STRIDE - name.height // 2, 0, picture.height - name.height))
        right, bottom = left + name.width, top + name.height
        if not any(left < r and right > lf and top < b and bottom > t for lf, t, r, b in taken):
            taken.append((left, top, right, bottom))
            picture.paste(name, (left, top), name)
    return np.array(picture)


@cache
def _palette() -> np.ndarray:
    """RGB for each tissue and grey level."""
    tints = np.where(_UNTINTED, 0, _TINT)[:, None, None]
    return (
        np.rint(np.arange(256)[:, None] * (1 - tints) + TISSUE_TO_COLOR[:, None] * tints)
        .astype(np.uint8)
        .reshape(-1, 3)
    )


@cache
def _name(tissue: Tissue) -> Image.Image:
    font, text = ImageFont.load_default(14), "not in the input" if tissue is T.UNSCANNED else tissue.label
    picture = Image.new("RGBA", (int(font.getlength(text)) + 4, 20))
    pale = tuple(170 + channel // 3 for channel in tissue.color)
    ImageDraw.Draw(picture).text((2, 1), text, pale, font, stroke_width=1, stroke_fill="black")
    return picture
