"""The panel's Pseudo-CT section."""

from __future__ import annotations

from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.pseudoct.model_description import PACKAGES
from sonosynth.pseudoct.probe_axes import DEPTH_AXES
from sonosynth.scene.dialogs import file_to_save
from sonosynth.scene.network_controls import InstallButton, WeightsRow
from sonosynth.scene.panels import Panel, offer
from USPseudoCTLib.logic import Study
from USPseudoCTLib.pseudo_ct import DIFFERENCE_HU, PseudoCT
from USPseudoCTLib.settings import CT, PSEUDO_CT, US


class PseudoCTSection:
    def __init__(self, panel: Panel, study: Study, pseudo_ct: PseudoCT) -> None:
        self._panel, self._study, self._pseudo_ct, ui = panel, study, pseudo_ct, panel.ui
        self._install = InstallButton(panel, PACKAGES, lambda: None)
        self._model = WeightsRow(panel, "model", _("the pseudo-CT"), pseudo_ct.choose_model)
        offer(ui.depth_axis, [("", _("the axis found from the volume")), *zip(DEPTH_AXES, DEPTH_AXES, strict=True)])
        panel.on_click(ui.run, pseudo_ct.start, slow=True)
        panel.on_click(ui.cancel, pseudo_ct.cancel)
        panel.on_click(ui.compare, pseudo_ct.compare, slow=True)
        panel.on_click(ui.save_pseudo_ct, self._save)

    def show(self) -> None:
        ui, get, steps = self._panel.ui, self._study.parameters.get, self._pseudo_ct.steps
        self._model.show(self._study.settings.model)
        try:
            notice = self._pseudo_ct.model.notice
        except InputError as error:
            notice = str(error)
        self._panel.show_text(ui.model_notice, notice)
        self._install.show()
        self._install.show_progress(ui.progress, ui.cancel, steps)
        ui.run.enabled = get(US) is not None and steps is None and not self._install.missing
        ui.save_pseudo_ct.enabled = get(PSEUDO_CT) is not None and get(US) is not None
        ui.compare.enabled = ui.save_pseudo_ct.enabled and get(CT) is not None
        self._panel.show_text(ui.status, self._install.status or self._status())

    def _status(self) -> str:
        if self._pseudo_ct.steps is not None:
            return str(_("The network is running."))
        scores, axis = self._pseudo_ct.scores, self._pseudo_ct.depth_axis
        made = _("Made with depth along {axis}.").format(axis=axis) if axis else ""
        if scores is None:
            return made
        text = _(
            "In the field of view: PSNR {psnr_db:.1f} dB, SSIM {ssim:.2f}.\n"
            "Over its whole box: PSNR {crop_psnr_db:.1f} dB, SSIM {crop_ssim:.2f}.\n"
            "Difference: red is too high and blue too low, up to {limit} HU."
        )
        return f"{made}\n{text.format(**scores, limit=DIFFERENCE_HU)}".strip()

    def _save(self) -> None:
        if path := file_to_save(self._panel.widget, _("Save the pseudo-CT"), "pseudo-ct", ".nrrd"):
            self._pseudo_ct.save(path)
