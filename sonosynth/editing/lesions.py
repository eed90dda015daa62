"""Adding, changing and removing lesions.

Nothing is changed in place: to undo an edit, keep the segmentation that went in.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.anatomy.label_map import DRAWN_VOXEL_TAG
from sonosynth.anatomy.naming import TISSUE_TAG
from sonosynth.anatomy.tissues import TUMORS, Tissue
from sonosynth.editing.aneurysm import below_renal_arteries, plan_aneurysm
from sonosynth.editing.grids import cropped_to_content
from sonosynth.editing.hosts import lattice_of
from sonosynth.editing.lesion_records import LESION_TAG, Lesion, Recipe, find_lesion, list_lesions
from sonosynth.editing.lesion_settings import TUMOR_APPEARANCES, Aneurysm, LesionSettings, Tumor, kind_of
from sonosynth.editing.measuring import is_painted, lesion_masks, volume_mm3
from sonosynth.editing.placement import place_nodule
from sonosynth.editing.pushing import PUSHED_TAG, pull_back, push_aside
from sonosynth.editing.refinement import drawn_voxel_tag, refinement_for, with_drawn_voxels
from sonosynth.editing.removal import heal_organ, without_segments
from sonosynth.errors import InputError, require_seed, require_within
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

MAX_LESIONS_AT_ONCE = 50
_FARTHEST_POINT_MM = 100_000


@dataclass(frozen=True, eq=False)
class LesionEdit:
    """The new segmentation, the lesion in it, and sentences on what was done otherwise than asked."""

    segmentation: Segmentation
    lesion: Lesion
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Drawing:
    """A lesion's layer, the segmentation to add it to, and the name and tissue of each of the layer's values."""

    segmentation: Segmentation
    layer: Volume
    parts: list[tuple[str, Tissue]]
    settings: LesionSettings
    at_ras: np.ndarray
    lattice: Volume
    tags: dict[str, str]


def add_lesion(
    segmentation: Segmentation,
    settings: LesionSettings,
    at_ras: ArrayLike | None = None,
    *,
    seed: int = 0,
    name: str | None = None,
) -> LesionEdit:
    """Add a lesion at a point or, with none, at a plausible spot. The seed decides that spot and the shape.

    The lesion is a new last layer. Only an aneurysm changes other layers, by pushing its neighbours aside.
    """
    require_seed(seed)
    names = {segment.name for segment in segmentation.segments}
    if name is not None and (name in names or not name.strip()):
        raise InputError(f"The name {name!r} is blank or belongs to another segment: choose another.")
    point = None if at_ras is None else _checked_point(at_ras)
    if isinstance(settings, Aneurysm):
        drawing = _draw_aneurysm(segmentation, settings, point, seed)
    else:
        layer, host, centre_ras = place_nodule(segmentation, settings, point, seed)
        title = "Gallstone" if (kind_of(settings), host.tissue) == ("stone", Tissue.GALLBLADDER) else None
        parts = [(title or f"{host.tissue.label} {kind_of(settings)}".capitalize(), _tissue(settings))]
        drawing = _Drawing(segmentation, layer, parts, settings, centre_ras, host.lattice, {})
    edit = _with_drawing(drawing, name, seed)
    return replace(edit, notes=(*edit.notes, *_notes(drawing, settings, point)))


def add_lesions(
    segmentation: Segmentation, settings: LesionSettings, how_many: int, *, seed: int = 0
) -> list[LesionEdit]:
    """Add several at plausible spots, none overlapping. The last edit's segmentation holds them all."""
    require_within("number of lesions", how_many, 1, MAX_LESIONS_AT_ONCE)
    edits: list[LesionEdit] = []
    for done in range(how_many):
        try:
            edits.append(add_lesion(edits[-1].segmentation if edits else segmentation, settings, seed=seed + done))
        except InputError as error:
            if not done:
                raise
            raise InputError(
                f"There is room for only {done} of the {how_many} lesions: ask for fewer or smaller ones."
            ) from error
    return edits


def change_lesion(
    segmentation: Segmentation,
    lesion: Lesion | str,
    settings: LesionSettings,
    at_ras: ArrayLike | None = None,
    *,
    discard_painting: bool = False,
) -> LesionEdit:
    """Give a lesion other settings, where it is or at another point. It keeps its name and its seed.

    A change of a tumour's appearance alone keeps every voxel. Any other draws the lesion again, which is refused for
    one that has been painted on unless `discard_painting` is set.
    """
    lesion = find_lesion(segmentation, lesion)
    recipe = lesion.recipe
    if recipe is None:
        raise InputError(f"{lesion.name!r} was not drawn by SonoSynth: change it in the Segment Editor, or remove it.")
    if kind_of(settings) != kind_of(recipe.settings):
        raise InputError(f"{lesion.name!r} cannot become another kind of lesion: remove it, and add a new one.")
    if at_ras is None and isinstance(settings, Tumor) and isinstance(old := recipe.settings, Tumor):
        same_shape = (old.diameter_mm, old.lobulation) == (settings.diameter_mm, settings.lobulation)
        if same_shape:
            return set_appearance(segmentation, lesion, settings.appearance)
    if not discard_painting and is_painted(lesion, lesion_masks(segmentation, lesion)):
        raise InputError(
            f"{lesion.name!r} has been painted on or moved, and drawing it again would lose that: "
            "change it in the Segment Editor, or remove it and add a new one."
        )
    point = recipe.at_ras if at_ras is None else at_ras
    return add_lesion(remove_lesion(segmentation, lesion), settings, point, seed=recipe.seed, name=lesion.name)


def set_appearance(segmentation: Segmentation, tumor: Lesion | str, appearance: str) -> LesionEdit:
    """Make any tumour, inserted or not, hypoechoic, isoechoic or hyperechoic, or give it a halo."""
    lesion = find_lesion(segmentation, tumor)
    if lesion.tissue not in TUMORS:
        raise InputError(f"{lesion.name!r} is not a tumor: only a tumor has a choice of appearances.")
    tissue = _tissue(Tumor(appearance=appearance))
    tags, recipe = {TISSUE_TAG: tissue.label}, lesion.recipe
    if recipe is not None and isinstance(recipe.settings, Tumor):
        recipe = replace(recipe, settings=replace(recipe.settings, appearance=appearance))
        tags[LESION_TAG] = recipe.to_tag()
    changed = tuple(replace(segment, tags={**segment.tags, **tags}) for segment in lesion.segments)
    segments = (changed[lesion.segments.index(old)] if old in lesion.segments else old for old in segmentation.segments)
    return LesionEdit(replace(segmentation, segments=tuple(segments)), Lesion(changed, recipe))


def remove_lesion(segmentation: Segmentation, lesion: Lesion | str) -> Segmentation:
    """Take a lesion out. What an aneurysm pushed aside moves back, and an organ closes over a hole cut in its label."""
    lesion = find_lesion(segmentation, lesion)
    masks = lesion_masks(segmentation, lesion)
    segmentation = without_segments(segmentation, lesion.segments)
    if (pusher := next((segment for segment in lesion.segments if PUSHED_TAG in segment.tags), None)) is not None:
        return pull_back(segmentation, pusher)
    if is_painted(lesion, masks):
        for mask in masks:
            segmentation = heal_organ(segmentation, mask, lesion.tissue)
    return segmentation


def _checked_point(at_ras: ArrayLike) -> np.ndarray:
    point = np.asarray(at_ras, float)
    if point.shape != (3,) or not (np.abs(point) < _FARTHEST_POINT_MM).all():
        raise InputError(f"The point {point.tolist()} is no place in a patient: give its R, A and S in millimetres.")
    return point


def _tissue(settings: LesionSettings) -> Tissue:
    return TUMOR_APPEARANCES[settings.appearance] if isinstance(settings, Tumor) else Tissue[kind_of(settings).upper()]


def _draw_aneurysm(segmentation: Segmentation, settings: Aneurysm, at_ras: np.ndarray | None, seed: int) -> _Drawing:
    if at_ras is None:
        settings, at_ras = below_renal_arteries(segmentation, settings)
    sac = plan_aneurysm(segmentation, settings, at_ras, seed)
    lattice = lattice_of(segmentation, Tissue.AORTA)
    layer = sac.draw(lattice, refinement_for(segmentation, lattice, settings))
    pushed, record = push_aside(segmentation, sac.push(), layer)
    parts = [("Aortic aneurysm", Tissue.ANEURYSM)] + [("Aortic thrombus", Tissue.THROMBUS)] * int(layer.array.max() > 1)
    return _Drawing(pushed, layer, parts, settings, at_ras, lattice, {PUSHED_TAG: record})


def _with_drawing(drawing: _Drawing, name: str | None, seed: int) -> LesionEdit:
    segmentation, notes = drawing.segmentation, []
    layer = cropped_to_content(drawing.layer)
    assert layer is not None, "a lesion is several voxels wide, and was checked to fit"
    layer = layer.with_array(layer.array.astype(np.uint8))
    if layer.voxel_mm3 < 0.9 * drawing.lattice.voxel_mm3:
        segmentation = with_drawn_voxels(segmentation)
        sizes = " x ".join(f"{size:.2g}" for size in layer.spacing_mm)
        notes.append(f"The labels' voxels are too coarse for this size: the lesion is drawn in voxels of {sizes} mm.")
    number = 1 + max((lesion.recipe.number for lesion in list_lesions(segmentation) if lesion.recipe), default=0)
    names = {segment.name for segment in segmentation.segments}
    suffix = next(n for n in count(1) if all(f"{title} {n}" not in names for title, _ in drawing.parts))
    recipe = Recipe(drawing.settings, tuple(drawing.at_ras.tolist()), int(seed), number, volume_mm3([layer]))
    segments = tuple(
        Segment(
            name if name is not None and value == 1 else f"{title} {suffix}",
            value,
            len(segmentation.layers),
            (tissue.color[0] / 255, tissue.color[1] / 255, tissue.color[2] / 255),
            {TISSUE_TAG: tissue.label, LESION_TAG: recipe.to_tag(), DRAWN_VOXEL_TAG: drawn_voxel_tag(layer)}
            | (drawing.tags if value == 1 else {}),
        )
        for value, (title, tissue) in enumerate(drawing.parts, 1)
    )
    added = Segmentation((*segmentation.layers, layer), (*segmentation.segments, *segments))
    return LesionEdit(added, Lesion(segments, recipe), tuple(notes))


def _notes(drawing: _Drawing, asked: LesionSettings, at_ras: np.ndarray | None) -> list[str]:
    if isinstance(drawing.settings, Aneurysm) and drawing.settings != asked:
        return [f"The aneurysm is {drawing.settings.length_mm:g} mm long, to suit the aorta below the renal arteries."]
    shift_mm = 0.0 if at_ras is None else float(np.linalg.norm(drawing.at_ras - at_ras))
    if shift_mm > drawing.lattice.spacing_mm.max():
        reason = "sit on the wall" if kind_of(asked) == "polyp" else "stay inside the organ"
        return [f"The {kind_of(asked)}'s centre is {shift_mm:.0f} mm from the point, to {reason}."]
    return []
