"""The pseudo-CT, made in a child process, and how it compares with the real CT."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.evaluation.pseudoct_scores import compare, difference
from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume, bounding_box
from sonosynth.images.writing import write_volume
from sonosynth.pseudoct.cropping import binary
from sonosynth.pseudoct.model_description import ModelDescription, describe_model
from sonosynth.pseudoct.normalising import AIR_HU
from sonosynth.pseudoct.preparation import prepare_pair
from sonosynth.pseudoct.probe_axes import find_depth_axis
from sonosynth.scene import unregistered
from sonosynth.scene.child_command import ChildCommand
from sonosynth.scene.parameters import remove_with_displays
from sonosynth.scene.transforms import Node, read_matrix, to_world
from sonosynth.scene.volumes import set_window, view_volume
from USPseudoCTLib import views
from USPseudoCTLib.logic import Study
from USPseudoCTLib.regions import box_of_roi, mask_of
from USPseudoCTLib.results import current_figures, note_registration, put_result
from USPseudoCTLib.settings import CT, DIFFERENCE, PSEUDO_CT, US, US_MASK

DIFFERENCE_HU = 250
_US, _MASK, _RESULT = "ultrasound.nrrd", "mask.nrrd", "pseudo-ct.nrrd"
_DEPTH_AXIS = "SonoSynth.DepthAxis"


class PseudoCT:
    """Choosing another ultrasound, or closing the scene, cancels a run."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._child: ChildCommand | None = None  # kept after its end: Qt must not lose it within its own signal
        self._running: tuple[Node, ModelDescription, str] | None = None
        study.listeners.append(self._cancel_if_abandoned)

    @property
    def model(self) -> ModelDescription:
        return describe_model(self._study.settings.model or None)

    @property
    def steps(self) -> tuple[int, int] | None:
        """Done and in all, or None if nothing is running."""
        return self._child.steps if self._child and self._running else None

    @property
    def scores(self) -> dict[str, float] | None:
        """Of the last comparison, unless the registration or the CT has changed since."""
        return current_figures(self._study, DIFFERENCE)

    @property
    def depth_axis(self) -> str | None:
        """That the pseudo-CT was made with."""
        node = self._study.parameters.get(PSEUDO_CT)
        return node and node.GetAttribute(_DEPTH_AXIS)

    def choose_model(self, path: str | Path) -> None:
        """An empty path stands for the shipped model."""
        describe_model(path or None)
        self._study.set_settings(model=path)

    def start(self) -> None:
        """Within the ROI, or around the ultrasound's mask, or else of the whole fan. Returns at once."""
        self.cancel()
        study, model = self._study, self.model
        us, box = study.volume(US), box_of_roi(study)
        mask = mask_of(study, US_MASK) if box is None else None
        axis = study.settings.depth_axis or find_depth_axis(us).name
        options = [f"--model={model.path}", f"--depth-axis={axis}", f"--output={_RESULT}"]
        child = self._child = ChildCommand(study.announce, self._ended)
        write_volume(us, child.folder / _US)
        if box is not None:
            corners_ijk = [*(side.start for side in box[::-1]), *(side.stop - 1 for side in box[::-1])]
            options.append(f"--box={','.join(map(str, corners_ijk))}")
        if mask is not None:
            write_volume(binary(mask), child.folder / _MASK)
            options.append(f"--mask={_MASK}")
        child.start("pseudo-ct", _US, *options)
        self._running, study.notice = (study.parameters.get(US), model, axis), ""
        study.announce()

    def cancel(self) -> None:
        if self._child is not None:
            self._child.cancel()
        self._running = None

    def compare(self) -> dict[str, float]:
        """Score the pseudo-CT against the registered CT, and show their difference."""
        study = self._study
        pseudo, us_to_ct = self._result(), study.us_to_ct()
        made = pseudo.with_array(pseudo.array > AIR_HU)
        box = bounding_box(made.array)
        if box is None:
            raise InputError(_("The pseudo-CT is all air: make it again."))
        pair = prepare_pair(pseudo, study.checked_ct(), us_to_ct, box=box, fov=made)
        scores = compare(pseudo.crop(box), pair.ct)
        node = put_result(study, DIFFERENCE, "Pseudo-CT minus CT", difference(pseudo.crop(box), pair.ct))
        note_registration(study, node, us_to_ct, **scores)
        set_window(node, -DIFFERENCE_HU, DIFFERENCE_HU)
        colors = study.parameters.get_or_add("DifferenceColors", "vtkMRMLProceduralColorNode", "Difference", _diverge)
        node.GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())
        study.notice = "\n".join(pair.notes)
        study.update()
        return scores

    def save(self, path: str | Path) -> None:
        """In the ultrasound's own coordinates, and with the model's notice in the header."""
        hu, node = self._result().array, self._study.parameters[PSEUDO_CT]
        write_volume(Volume(hu, read_matrix(node.GetIJKToRASMatrix)), path, node.GetDescription())

    def _result(self) -> Volume:
        node = self._study.parameters.get(PSEUDO_CT)
        if node is None or self._study.parameters.get(US) is None:
            raise InputError(_("There is no pseudo-CT: make one first."))
        return unregistered.read_volume(node, _("another ultrasound"))

    def _cancel_if_abandoned(self) -> None:
        if self._running and self._running[0] is not self._study.parameters.get(US):
            self.cancel()

    def _ended(self, problem: str) -> None:
        study, running, self._running = self._study, self._running, None
        try:
            if problem:
                raise InputError(problem.removeprefix(_US).removeprefix(f" and {_MASK}").removeprefix(": "))
            if self._child and running and running[0] is study.parameters.get(US):
                self._take(read_volume(self._child.folder / _RESULT).array, *running)
        except InputError as error:
            study.notice = str(error)
        study.update()

    def _take(self, hu: np.ndarray, us_node: Node, model: ModelDescription, depth_axis: str) -> None:
        study = self._study
        us = study.volume(US)
        if us.array.shape != hu.shape:
            raise InputError(_("The ultrasound was changed while the network ran: make the pseudo-CT again."))
        node = put_result(study, PSEUDO_CT, model.output_name(us_node.GetName()), us.with_array(hu))
        node.SetDescription(model.header_note)
        node.SetAttribute(_DEPTH_AXIS, depth_axis)
        set_window(node, *model.window_hu)
        node.GetDisplayNode().SetThreshold(AIR_HU + 1, np.iinfo(np.int16).max)  # so that the CT shows around it
        node.GetDisplayNode().ApplyThresholdOn()
        if (stale := study.parameters.get(DIFFERENCE)) is not None:
            remove_with_displays(stale)
        study.update()
        views.show(study, "pseudo-ct", fit=True)
        if box := bounding_box(hu > AIR_HU):
            in_world = view_volume(node, to_world(node.GetParentTransformNode()), "")
            views.zoom_to(in_world.crop(box).bounds_ras)
        if study.parameters.get(CT) is not None and study.fit is not None:
            self.compare()


def _diverge(color_node: Node) -> None:
    colors = color_node.GetColorTransferFunction()
    for value, color in enumerate([(0.2, 0.55, 1.0), (0.0, 0.0, 0.0), (1.0, 0.3, 0.15)]):
        colors.AddRGBPoint(value * 127.5, *color)
