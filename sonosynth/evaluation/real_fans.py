"""Real convex-probe images, unwrapped to the simulator's polar grid."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.images.tables import Row, read_table

POLAR_SIZE = 256
OUTSIDE, TISSUE, LIVER, MASS = range(4)
# A fitted fan is not exact, and the black surround must stay out of the picture.
_SIDE_MARGIN_DEG = 1.0
_END_MARGIN_PIXELS = 3.0


@dataclass(frozen=True)
class Fan:
    """In pixels. The point at radius r and angle t is column `apex_x` + r sin t, row `apex_y` + r cos t."""

    apex_x: float
    apex_y: float
    left_deg: float
    right_deg: float
    r_inner: float
    r_outer: float


_FAN_COLUMNS = tuple(field.name for field in fields(Fan))


def unwrap(picture: np.ndarray, fan: Fan, *, nearest: bool = False) -> np.ndarray:
    """The fan as a 256x256 uint8 polar image: rows are depth, columns are rays. Beyond the picture it is black."""
    angles = np.radians(np.linspace(fan.left_deg + _SIDE_MARGIN_DEG, fan.right_deg - _SIDE_MARGIN_DEG, POLAR_SIZE))
    radii = np.linspace(fan.r_inner + _END_MARGIN_PIXELS, fan.r_outer - _END_MARGIN_PIXELS, POLAR_SIZE)[:, None]
    rows_and_columns = [fan.apex_y + radii * np.cos(angles), fan.apex_x + radii * np.sin(angles)]
    return ndimage.map_coordinates(picture, rows_and_columns, np.uint8, order=0 if nearest else 1)


def load_real_polar(folder: str | Path, splits: str | Collection[str], healthy_only: bool = False) -> np.ndarray:
    """Polar images (n x 256 x 256) of the rows of `index.csv` that are in `splits` and have `fan_ok` 1, in its order.

    The folder holds `index.csv` and `images/<id>.jpg`. `healthy_only` keeps the rows whose `has_mass` is 0.
    """
    return np.stack([unwrap(_picture(row), _fan(row)) for row in _rows(folder, splits, healthy_only)])


def load_real_fans(folder: str | Path, splits: str | Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """The images of `load_real_polar`, and their `masks/<id>.png` unwrapped too: OUTSIDE, TISSUE, LIVER or MASS.

    An image without a mask is TISSUE as far as the picture reaches.
    """
    images, masks = [], []
    for row in _rows(folder, splits, healthy_only=False):
        picture, fan = _picture(row), _fan(row)
        images.append(unwrap(picture, fan))
        masks.append(unwrap(_mask(row, picture.shape), fan, nearest=True))
    return np.stack(images), np.stack(masks)


def _rows(folder: str | Path, splits: str | Collection[str], healthy_only: bool) -> list[Row]:
    index = Path(folder) / "index.csv"
    rows = read_table(index, ("id", "split", "fan_ok", *_FAN_COLUMNS, *(["has_mass"] if healthy_only else [])))
    wanted = {split.casefold() for split in ([splits] if isinstance(splits, str) else splits)}
    present = {row.text("split").casefold() for row in rows}
    if wanted - present:
        raise InputError(f"{index} has no split {min(wanted - present)!r}: choose from {', '.join(sorted(present))}.")
    rows = [row for row in rows if row.text("split").casefold() in wanted and row.number("fan_ok") == 1]
    if healthy_only:
        rows = [row for row in rows if row.number("has_mass") == 0]
    if not rows:
        kind = "healthy image" if healthy_only else "image"
        raise InputError(f"{index} has no {kind} with fan_ok 1 in the chosen splits: choose others.")
    return rows


def _fan(row: Row) -> Fan:
    fan = Fan(*(row.number(column) for column in _FAN_COLUMNS))
    if fan.right_deg - fan.left_deg <= 2 * _SIDE_MARGIN_DEG or fan.r_outer - fan.r_inner <= 2 * _END_MARGIN_PIXELS:
        raise row.error(
            "the fan is empty: give left_deg below right_deg in degrees, and r_inner below r_outer in pixels"
        )
    return fan


def _picture(row: Row) -> np.ndarray:
    return _grey(row, row.path.parent / "images" / f"{row.text('id')}.jpg")


def _mask(row: Row, shape: tuple[int, ...]) -> np.ndarray:
    path = row.path.parent / "masks" / f"{row.text('id')}.png"
    if not path.exists():
        return np.full(shape, TISSUE, np.uint8)
    mask = _grey(row, path)
    if mask.shape != shape or mask.max() > MASS:
        raise row.error(f"{path} is not its image's mask: give it the image's size and the greys 0 to {MASS}")
    return mask


def _grey(row: Row, path: Path) -> np.ndarray:
    try:
        with Image.open(path) as picture:
            return np.asarray(picture.convert("L"))
    except (OSError, Image.DecompressionBombError) as error:
        raise row.error(f"{path} is missing or is not a whole picture: restore it, or set fan_ok to 0") from error
