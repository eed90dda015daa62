"""Named segments in layers of label maps, as Slicer keeps them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sonosynth.images.volume import Volume, bounding_box


@dataclass(frozen=True)
class Segment:
    """The voxels of one layer that hold `value`. Tags are Slicer's segment tags, terminology included."""

    name: str
    value: int
    layer: int = 0
    color: tuple[float, float, float] | None = None
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Segments in different layers may overlap, and each layer has its own extent.

    Layer arrays hold non-negative integers and are never changed in place: an edit makes a new segmentation that
    shares the layers it left alone, so that "the same array" means "unchanged".
    """

    layers: tuple[Volume, ...]
    segments: tuple[Segment, ...]

    def mask(self, segment: Segment) -> Volume | None:
        """The segment as booleans cropped to its bounding box, or None if it is empty."""
        layer = self.layers[segment.layer]
        mask = layer.with_array(layer.array == segment.value)
        box = bounding_box(mask.array)
        if box is None:
            return None
        cropped = mask.crop(box)
        return cropped.with_array(cropped.array.copy())
