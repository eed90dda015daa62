"""What can be asked for: one frozen settings class for each kind of lesion."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from sonosynth.anatomy.tissues import Tissue
from sonosynth.errors import InputError, require_within

TUMOR_APPEARANCES = {
    "hypoechoic": Tissue.TUMOR_HYPOECHOIC,
    "isoechoic": Tissue.TUMOR_ISOECHOIC,
    "hyperechoic": Tissue.TUMOR_HYPERECHOIC,
    "halo": Tissue.TUMOR_WITH_HALO,
}
KIDNEYS = ("kidney", "left-kidney", "right-kidney")
CYST_ORGANS = ("liver", *KIDNEYS)
STONE_ORGANS = (*KIDNEYS, "gallbladder")
ANEURYSM_SHAPES = ("fusiform", "saccular")


def require_one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"The {name} is {value!r}: choose one of {', '.join(choices)}.")


@dataclass(frozen=True)
class Tumor:
    """A liver tumour. The diameter is its longest; lobulation runs from 0 (a ball) to 1 (deep lobes)."""

    diameter_mm: float = 20.0
    appearance: str = "hypoechoic"
    lobulation: float = 0.3

    def __post_init__(self) -> None:
        require_within("tumor's diameter", self.diameter_mm, 2, 200, "mm")
        require_one_of("tumor's appearance", self.appearance, TUMOR_APPEARANCES)
        require_within("tumor's lobulation", self.lobulation, 0, 1)


@dataclass(frozen=True)
class Cyst:
    """A simple, round cyst. With no organ named it goes in the organ at the point, or else in the liver."""

    diameter_mm: float = 15.0
    organ: str | None = None

    def __post_init__(self) -> None:
        require_within("cyst's diameter", self.diameter_mm, 2, 200, "mm")
        if self.organ is not None:
            require_one_of("cyst's organ", self.organ, CYST_ORGANS)


@dataclass(frozen=True)
class Stone:
    """A kidney stone or gallstone. With no organ named it goes in the organ at the point, or else in a kidney."""

    diameter_mm: float = 8.0
    organ: str | None = None

    def __post_init__(self) -> None:
        require_within("stone's diameter", self.diameter_mm, 1, 60, "mm")
        if self.organ is not None:
            require_one_of("stone's organ", self.organ, STONE_ORGANS)


@dataclass(frozen=True)
class Polyp:
    """A gallbladder polyp. The diameter is its head's; with no stalk it is sessile, a dome on the wall."""

    diameter_mm: float = 8.0
    stalk_mm: float = 0.0

    def __post_init__(self) -> None:
        require_within("polyp's diameter", self.diameter_mm, 2, 40, "mm")
        require_within("polyp's stalk", self.stalk_mm, 0, 20, "mm")


@dataclass(frozen=True)
class Aneurysm:
    """An aortic aneurysm.

    The diameter runs from outer wall to outer wall, across the aorta's centre line, and the length along that line;
    with no length it is in proportion to the diameter. `thrombus` is the share of the widening that clot fills:
    0 is none, and 1 leaves a lumen as wide as the aorta.
    """

    diameter_mm: float = 50.0
    shape: str = "fusiform"
    length_mm: float | None = None
    thrombus: float = 0.0

    def __post_init__(self) -> None:
        require_within("aneurysm's diameter", self.diameter_mm, 10, 100, "mm")
        require_one_of("aneurysm's shape", self.shape, ANEURYSM_SHAPES)
        if self.length_mm is not None:
            require_within("aneurysm's length", self.length_mm, 15, 200, "mm")
        require_within("aneurysm's share of thrombus", self.thrombus, 0, 1)


NoduleSettings = Tumor | Cyst | Stone | Polyp
LesionSettings = NoduleSettings | Aneurysm

LESION_KINDS: dict[str, type[LesionSettings]] = {
    "tumor": Tumor,
    "cyst": Cyst,
    "stone": Stone,
    "polyp": Polyp,
    "aneurysm": Aneurysm,
}


def kind_of(settings: LesionSettings) -> str:
    """The key in LESION_KINDS."""
    return type(settings).__name__.lower()
