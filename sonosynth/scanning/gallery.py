"""Pictures side by side under their titles."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def gallery(pictures: Mapping[str, np.ndarray], columns: int = 4) -> np.ndarray:
    """The pictures must be of one size, and all grey or all RGB."""
    tiles = [Image.fromarray(picture) for picture in pictures.values()]
    width, height = tiles[0].size
    sheet = Image.new(tiles[0].mode, (width * min(columns, len(tiles)), height * -(-len(tiles) // columns)))
    for number, (title, tile) in enumerate(zip(pictures, tiles, strict=True)):
        left, top = number % columns * width, number // columns * height
        sheet.paste(tile, (left, top))
        ImageDraw.Draw(sheet).text((left + 10, top + 10), title, "white", ImageFont.load_default(22))
    return np.array(sheet)
