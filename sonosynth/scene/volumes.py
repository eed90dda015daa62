"""Volume nodes to and from the library's volumes."""

from __future__ import annotations

import numpy as np
import slicer
from vtk.util import numpy_support

from sonosynth.errors import InputError
from sonosynth.images.volume import Volume
from sonosynth.scene.transforms import Node, read_matrix, vtk_matrix


def view_voxels(image: Node, ijk_to_ras: np.ndarray) -> Volume:
    """A vtkImageData's own memory, as a volume. VTK counts voxels from the start of its extent, arrays from 0."""
    shifted = ijk_to_ras.copy()
    shifted[:3, 3] += ijk_to_ras[:3, :3] @ image.GetExtent()[::2]
    array = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return Volume(array.reshape(image.GetDimensions()[::-1]), shifted)


def view_ct(node: Node, node_to_patient: np.ndarray) -> Volume:
    """The CT in a volume node, not copied."""
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError(f"The volume {node.GetName()!r} is empty: choose a CT.")
    if image.GetNumberOfScalarComponents() != 1 or min(image.GetDimensions()) < 2:
        raise InputError(f"The volume {node.GetName()!r} is a picture, not a 3D CT: choose a CT.")
    return view_voxels(image, node_to_patient @ read_matrix(node.GetIJKToRASMatrix))


def write_volume_node(node: Node, volume: Volume) -> None:
    """Fill a volume node. Observers hear of it once, when voxels and place agree."""
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(vtk_matrix(volume.ijk_to_ras))
        slicer.util.updateVolumeFromArray(node, volume.array)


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
