"""The widgets that say what kind of lesion to make."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any

from slicer.i18n import tr as _

from sonosynth.anatomy.tissues import TUMORS
from sonosynth.editing.lesion_records import Lesion
from sonosynth.editing.lesion_settings import (
    ANEURYSM_SHAPES,
    CYST_ORGANS,
    LESION_KINDS,
    STONE_ORGANS,
    TUMOR_APPEARANCES,
    LesionSettings,
    Tumor,
    kind_of,
)
from sonosynth.scene.panels import Panel, offer, show_value, value_of

DIAMETERS_MM = {"tumor": (2, 200), "cyst": (2, 200), "stone": (1, 60), "polyp": (2, 40), "aneurysm": (10, 100)}
_ORGANS = {"cyst": CYST_ORGANS, "stone": STONE_ORGANS}
_FIELDS = {field.name for kind in LESION_KINDS.values() for field in fields(kind)}
_SHOWN_FOR_NONE = {"organ": "", "length_mm": 0.0}


class LesionForm:
    """Each field of the library's lesion settings has a widget of its name, and a label named `<field>_label`."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui = panel, panel.ui
        titles = {
            "tumor": _("Liver tumor"),
            "cyst": _("Cyst"),
            "stone": _("Stone"),
            "polyp": _("Gallbladder polyp"),
            "aneurysm": _("Aortic aneurysm"),
        }
        offer(self._ui.kind, ((kind, titles[kind]) for kind in LESION_KINDS))
        offer(self._ui.appearance, zip(TUMOR_APPEARANCES, TUMOR_APPEARANCES, strict=True))
        offer(self._ui.shape, zip(ANEURYSM_SHAPES, ANEURYSM_SHAPES, strict=True))
        panel.on_value(self._ui.kind, lambda kind: self.show(LESION_KINDS[kind]()))
        self.show(Tumor())

    def settings(self) -> LesionSettings:
        kind = LESION_KINDS[value_of(self._ui.kind)]
        values: dict[str, Any] = {field.name: value_of(getattr(self._ui, field.name)) for field in fields(kind)}
        values |= {name: None for name, value in values.items() if value == _SHOWN_FOR_NONE.get(name)}
        return kind(**values)

    def show(self, settings: LesionSettings) -> None:
        ui, kind, values = self._ui, kind_of(settings), asdict(settings)
        with self._panel.quietly():
            show_value(ui.kind, kind)
            ui.diameter_mm.minimum, ui.diameter_mm.maximum = DIAMETERS_MM[kind]
            organs = ((organ, organ.replace("-", " ")) for organ in _ORGANS.get(kind, ()))
            offer(ui.organ, [("", _("the one clicked, or the usual")), *organs])
            for name in _FIELDS:
                getattr(ui, name).visible = getattr(ui, f"{name}_label").visible = name in values
            for name, value in values.items():
                show_value(getattr(ui, name), _SHOWN_FOR_NONE[name] if value is None else value)

    def show_lesion(self, lesion: Lesion) -> None:
        """Fill the form from a lesion, so that one setting can be changed and the rest kept."""
        if lesion.recipe is not None:
            self.show(lesion.recipe.settings)
        elif lesion.tissue in TUMORS:
            self.show(Tumor())
        for appearance, tissue in TUMOR_APPEARANCES.items():  # the tissue table may have changed it since
            if tissue is lesion.tissue:
                show_value(self._ui.appearance, appearance)
