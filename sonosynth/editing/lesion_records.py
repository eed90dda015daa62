"""The lesions of a segmentation, and the segment tag that remembers how each was made."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from sonosynth.anatomy.naming import tissue_of
from sonosynth.anatomy.tissues import LESIONS, Tissue
from sonosynth.editing.lesion_settings import LESION_KINDS, LesionSettings, kind_of
from sonosynth.errors import InputError
from sonosynth.images.segmentation import Segment, Segmentation

LESION_TAG = "SonoSynth.Lesion"
_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """What makes a lesion again.

    `number` is unique in its segmentation, and joins an aneurysm to its thrombus. `drawn_mm3` is the volume as it
    was drawn, which tells whether the lesion has been painted on since.
    """

    settings: LesionSettings
    at_ras: tuple[float, ...]
    seed: int
    number: int
    drawn_mm3: float

    def to_tag(self) -> str:
        return json.dumps({"version": _VERSION, "kind": kind_of(self.settings), **asdict(self)})


@dataclass(frozen=True)
class Lesion:
    """One segment, or two for an aneurysm with thrombus. A lesion that came with the labels has no recipe."""

    segments: tuple[Segment, ...]
    recipe: Recipe | None

    @property
    def name(self) -> str:
        return self.segments[0].name

    @property
    def tissue(self) -> Tissue | None:
        return tissue_of(self.segments[0])


def list_lesions(segmentation: Segmentation) -> list[Lesion]:
    """Every lesion, whether inserted or painted by hand, in the order of the segments."""
    groups: dict[Recipe | int, list[Segment]] = {}
    for index, segment in enumerate(segmentation.segments):
        if LESION_TAG in segment.tags:
            groups.setdefault(_read_recipe(segment), []).append(segment)
        elif tissue_of(segment) in LESIONS:
            groups[index] = [segment]
    return [Lesion(tuple(segments), key if isinstance(key, Recipe) else None) for key, segments in groups.items()]


def find_lesion(segmentation: Segmentation, lesion: Lesion | str) -> Lesion:
    """The lesion of this name as the segmentation holds it now: layers are renumbered as lesions come and go."""
    name = lesion if isinstance(lesion, str) else lesion.name
    lesions = list_lesions(segmentation)
    named = [candidate for candidate in lesions if any(segment.name == name for segment in candidate.segments)]
    if len(named) > 1 and isinstance(lesion, Lesion):  # Slicer lets segments share a name
        first = lesion.segments[0]
        tagged = [candidate for candidate in named if candidate.segments[0].tags == first.tags]
        named = [candidate for candidate in tagged if candidate.segments[0] == first] or tagged or named
    if len(named) > 1:
        raise InputError(f"The labels have {len(named)} lesions named {name!r}: rename all but one.")
    if named:
        return named[0]
    known = ", ".join(repr(candidate.name) for candidate in lesions)
    remedy = f"choose one of {known}" if known else "add one first"
    raise InputError(f"The labels have no lesion named {name!r}: {remedy}.")


def _read_recipe(segment: Segment) -> Recipe:
    try:
        fields = json.loads(segment.tags[LESION_TAG])
        if fields["version"] == _VERSION:
            settings = LESION_KINDS[fields["kind"]](**fields["settings"])
            r, a, s = map(float, fields["at_ras"])
            return Recipe(settings, (r, a, s), int(fields["seed"]), int(fields["number"]), float(fields["drawn_mm3"]))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The {LESION_TAG} tag of segment {segment.name!r} is damaged: delete the segment.") from error
    raise InputError(f"The lesion {segment.name!r} was made by another version of SonoSynth: update SonoSynth.")
