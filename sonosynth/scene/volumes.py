"""Volume nodes to and from the library's volumes."""

from __future__ import annotations

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtk.util import numpy_support

from sonosynth.errors import InputError
from sonosynth.images.outputs import SYNTHETIC_NOTE
from sonosynth.images.volume import Volume
from sonosynth.scene.transforms import Node, read_matrix, vtk_matrix


def view_voxels(image: Node, ijk_to_ras: np.ndarray) -> Volume:
    """A vtkImageData's own memory, as a volume. VTK counts voxels from the start of its extent, arrays from 0."""
    shifted = ijk_to_ras.copy()
    shifted[:3, 3] += ijk_to_ras[:3, :3] @ image.GetExtent()[::2]
    array = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return Volume(array.reshape(image.GetDimensions()[::-1]), shifted)


def view_ct(node: Node, node_to_patient: np.ndarray) -> Volume:
    return view_volume(node, node_to_patient, _("a CT"))


def view_volume(node: Node, node_to_patient: np.ndarray, wanted: str) -> Volume:
    """The voxels of a volume node, not copied. `wanted` says what to choose in place of an empty or flat one."""
    image, words = node.GetImageData(), {"name": node.GetName(), "wanted": wanted}
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError(_("The volume {name!r} is empty: choose {wanted}.").format(**words))
    if image.GetNumberOfScalarComponents() != 1 or min(image.GetDimensions()) < 2:
        raise InputError(_("The volume {name!r} is a picture, not a 3D volume: choose {wanted}.").format(**words))
    return view_voxels(image, node_to_patient @ read_matrix(node.GetIJKToRASMatrix))


def add_volume_node(volume: Volume, name: str, class_name: str = "vtkMRMLScalarVolumeNode") -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))
    write_volume_node(node, volume)
    node.CreateDefaultDisplayNodes()
    return node


def write_volume_node(node: Node, volume: Volume) -> None:
    """Fill a volume node. Observers hear of it once, when voxels and place agree."""
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(vtk_matrix(volume.ijk_to_ras))
        slicer.util.updateVolumeFromArray(node, array)


class LiveVolume:
    """Refills one volume node many times a second: in place, and with one event for the views."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._scalars: Node = None
        self._voxels, self._written_at = np.empty(0), -1

    def write(self, volume: Volume) -> None:
        image = self.node.GetImageData()
        if image is None or image.GetMTime() != self._written_at or self._voxels.shape != volume.array.shape:
            write_volume_node(self.node, volume)
            image = self.node.GetImageData()
            self._scalars, self._voxels = image.GetPointData().GetScalars(), slicer.util.arrayFromVolume(self.node)
        else:
            was_modifying = self.node.StartModify()
            self._voxels[...] = volume.array
            self._scalars.Modified()
            image.Modified()
            self.node.StorableModified()
            self.node.SetIJKToRASMatrix(vtk_matrix(volume.ijk_to_ras))
            self.node.EndModify(was_modifying)
        self._written_at = image.GetMTime()


def set_window(node: Node, low: float, high: float) -> None:
    """Show a volume's values from black at `low` to white at `high`."""
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevelMinMax(low, high)


def mark_synthetic(node: Node) -> None:
    node.SetDescription(SYNTHETIC_NOTE)


def is_synthetic(node: Node) -> bool:
    return "SonoSynth" in (node.GetDescription() or "")


def free_slice_views() -> list[Node]:
    """The logics of the slice views that take new volumes: not the one that follows a live scan."""
    logics = slicer.app.applicationLogic().GetSliceLogics() or ()
    return [logic for logic in logics if logic.GetSliceCompositeNode().GetDoPropagateVolumeSelection()]


def show_in_slice_views(
    background: Node | None, foreground: Node | None = None, opacity: float = 0.5, *, fit_to: Node | None = None
) -> None:
    for logic in free_slice_views():
        composite = logic.GetSliceCompositeNode()
        with slicer.util.NodeModify(composite):
            composite.SetBackgroundVolumeID(background and background.GetID())
            composite.SetForegroundVolumeID(foreground and foreground.GetID())
            composite.SetForegroundOpacity(opacity)
        if fit_to is not None:
            logic.FitSliceToVolume(fit_to, *logic.GetSliceNode().GetDimensions()[:2])
