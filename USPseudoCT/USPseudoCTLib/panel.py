"""The USPseudoCT panel."""

from __future__ import annotations

from functools import partial

import slicer
from slicer.i18n import tr as _

from sonosynth.scene.dialogs import ask, folder_to_fill
from sonosynth.scene.panels import Panel, offer, show_node, show_value
from sonosynth.scene.segmentations import ID_TAG, read_segments
from sonosynth.scene.transforms import Node
from USPseudoCTLib import views
from USPseudoCTLib.cropping import crop, save_pair
from USPseudoCTLib.latecomers import choose_drawn_since, needs_asking
from USPseudoCTLib.logic import Study
from USPseudoCTLib.pseudo_ct import PseudoCT
from USPseudoCTLib.pseudo_ct_section import PseudoCTSection
from USPseudoCTLib.regions import add_roi
from USPseudoCTLib.registration_section import RegistrationSection
from USPseudoCTLib.results import current_figures
from USPseudoCTLib.sample import load_sample
from USPseudoCTLib.settings import CROPPED, CT, CT_LANDMARKS, CT_MASK, LAYERS, RESULTS, ROI, US, US_LANDMARKS, US_MASK

_ROLES = {
    "us": US,
    "us_landmarks": US_LANDMARKS,
    "us_mask": US_MASK,
    "roi": ROI,
    "ct": CT,
    "ct_landmarks": CT_LANDMARKS,
    "ct_mask": CT_MASK,
}
_KNOBS = ("rigid", "pairing", "align", "us_segment", "ct_segment", "margin_voxels", "depth_axis")


class StudyPanel(Panel):
    def __init__(self, ui_path: str, study: Study, pseudo_ct: PseudoCT) -> None:
        super().__init__(ui_path)
        self._study, ui = study, self.ui
        self._offered: dict[str, list[tuple[str, str]]] = {}
        self._registration = RegistrationSection(self, study)
        self._pseudo_ct = PseudoCTSection(self, study, pseudo_ct)
        for name, role in _ROLES.items():
            self.on_node(getattr(ui, name), partial(self._choose, role), slow=False)
        for name in _KNOBS:
            self.on_value(getattr(ui, name), partial(self._set, name))
        self.on_value(ui.shown, partial(views.show, study))
        self.on_value(ui.opacity, partial(views.set_opacity, study))
        self.on_click(ui.load_sample, partial(load_sample, study), slow=True)
        self.on_click(ui.new_roi, partial(add_roi, study), slow=True)
        self.on_click(ui.crop, self._crop, slow=True)
        self.on_click(ui.save_pair, self._save_pair)
        study.listeners.append(self.redraw)
        study.jump_listeners.append(self._follow_the_ultrasound)
        self.redraw()

    def close(self) -> None:
        self._registration.close()

    def show_state(self) -> str:
        ui, study, get = self.ui, self._study, self._study.parameters.get
        results = [node.GetID() for node in map(get, RESULTS) if node is not None]
        for name, role in _ROLES.items():
            getattr(ui, name).sortFilterProxyModel().hiddenNodeIDs = results
            show_node(getattr(ui, name), get(role))
        self._offer("shown", [(name, title) for name, title in _view_titles().items() if self._can_show(name)])
        self._offer("us_segment", _segments(get(US_MASK)))
        self._offer("ct_segment", _segments(get(CT_MASK)))
        for name in (*_KNOBS, "shown", "opacity"):
            show_value(getattr(ui, name), getattr(study.settings, name))
        ui.us_segment.visible, ui.ct_segment.visible = ui.us_segment.count > 0, ui.ct_segment.count > 0
        ui.opacity.enabled = len(views.layers_of(study, study.settings.shown)) == 2
        ui.new_roi.enabled = get(US) is not None
        ui.margin_voxels.enabled = get(ROI) is None
        ui.crop.enabled = ui.save_pair.enabled = get(US) is not None and get(CT) is not None
        is_stale = get(CROPPED["ct"]) is not None and current_figures(study, CROPPED["ct"]) is None
        ui.crop.text = _("Crop again: the fit has changed") if is_stale else _("Crop")
        self._registration.show()
        self._pseudo_ct.show()
        return study.problem

    def _can_show(self, name: str) -> bool:
        return name == "overlay" or len(views.layers_of(self._study, name)) == len(LAYERS[name])

    def _offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        """Filling a box again would close its list under the mouse."""
        if self._offered.get(name) != choices:
            self._offered[name] = choices
            offer(getattr(self.ui, name), choices)

    def _choose(self, role: str, node: Node | None) -> None:
        study = self._study
        study.require_free(role, node)
        if node is not None and needs_asking(study, role, node):
            question = _("The ultrasound has been moved onto the CT. Where does {name!r} lie?").format(
                name=node.GetName()
            )
            answer = ask(self.widget, _("Registration"), question, [_("On it as it is now"), _("Where it was before")])
            if answer is not None:
                (choose_drawn_since, Study.choose)[answer](study, role, node)
            return
        study.choose(role, node)
        if role in (US, CT):
            views.show(study, "overlay", fit=True)

    def _set(self, name: str, value: object) -> None:
        self._study.set_settings(**{name: value})

    def _follow_the_ultrasound(self) -> None:
        if self._study.settings.shown != "ct":
            views.show(self._study, self._study.settings.shown, fit=True)

    def _crop(self) -> None:
        crop(self._study)
        views.show(self._study, "cropped", fit=True)

    def _save_pair(self) -> None:
        if folder := folder_to_fill(self.widget, _("Save as a training pair")):
            with slicer.util.WaitCursor():
                save_pair(self._study, folder)


def _view_titles() -> dict[str, str]:
    return {
        "us": _("Ultrasound"),
        "ct": _("CT"),
        "overlay": _("Ultrasound over CT"),
        "cropped": _("Cropped pair"),
        "pseudo-ct": _("Pseudo-CT"),
        "pseudo-ct overlay": _("Pseudo-CT over CT"),
        "difference": _("Difference"),
    }


def _segments(node: Node | None) -> list[tuple[str, str]]:
    """To choose from: none, unless the node is a segmentation with several."""
    segments = read_segments(node) if isinstance(node, slicer.vtkMRMLSegmentationNode) else []
    choices = [(segment.tags[ID_TAG], segment.name) for segment in segments]
    return [("", _("choose the segment")), *choices] if len(choices) > 1 else []
