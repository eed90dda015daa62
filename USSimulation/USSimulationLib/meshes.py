"""The probe, its fan and the skin as surfaces for the 3D view."""

from __future__ import annotations

import numpy as np
import vtk
from vtk.util import numpy_support

from sonosynth.images.volume import Volume, transform_points
from sonosynth.probe.geometry import Probe
from sonosynth.scene.transforms import Node, vtk_matrix

# The housing's rings, from the face backwards: distance behind it, width as a share of the face's, thickness.
_HOUSING_MM = ((0, 1.0, 12), (3, 1.08, 18), (18, 1.05, 22), (40, 0.0, 24), (85, 0.0, 22), (105, 0.0, 9))
_GRIP_WIDTH_MM = 30.0
_RING_POINTS = 32


def fan_mesh(probe: Probe, probe_to_image: np.ndarray, image_shape: tuple[int, ...]) -> Node:
    """The fan in the probe's frame, with texture coordinates into the picture."""
    outline = np.pad(probe.outline_mm(), ((0, 0), (0, 1)))
    outline = outline[np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1) > 1e-6]
    mesh = _mesh(outline, [list(range(len(outline)))])
    texture = (transform_points(probe_to_image, outline)[:, :2] + 0.5) / image_shape[::-1]
    mesh.GetPointData().SetTCoords(numpy_support.numpy_to_vtk(texture, deep=True))
    return _filtered(vtk.vtkTriangleFilter(), mesh)


def probe_mesh(probe: Probe) -> Node:
    """The housing in the probe's frame, with a knob on the marker side."""
    face = probe.face_mm()
    face = face[np.argsort(face[:, 0])]
    half_width_mm = face[-1, 0]
    angles = np.linspace(0, 2 * np.pi, _RING_POINTS, endpoint=False)
    across, through = (np.sign(wave) * np.abs(wave) ** 0.5 for wave in (np.cos(angles), np.sin(angles)))
    face_y = np.interp(across * half_width_mm, *face.T)
    rings = [
        np.column_stack(
            [
                across * (share * half_width_mm or min(_GRIP_WIDTH_MM, 1.5 * thickness_mm) / 2),
                face_y * (share > 0) - behind_mm,
                through * thickness_mm / 2,
            ]
        )
        for behind_mm, share, thickness_mm in _HOUSING_MM
    ]
    numbers = np.arange(len(rings) * _RING_POINTS).reshape(len(rings), _RING_POINTS)
    following = np.roll(numbers, -1, axis=1)
    sides = np.stack([numbers[:-1], following[:-1], following[1:], numbers[1:]], axis=-1).reshape(-1, 4)
    face_strips = [[step, step + 1, _RING_POINTS - step - 1, -step % _RING_POINTS] for step in range(_RING_POINTS // 2)]
    knob = vtk.vtkSphereSource()
    knob.SetCenter(_HOUSING_MM[2][1] * half_width_mm, face[-1, 1] - _HOUSING_MM[2][0], 0)
    knob.SetRadius(5)
    parts = vtk.vtkAppendPolyData()
    parts.AddInputConnection(knob.GetOutputPort())
    parts.AddInputData(_mesh(np.concatenate(rings), [*sides.tolist(), *face_strips, numbers[-1].tolist()]))
    parts.Update()
    return _filtered(vtk.vtkPolyDataNormals(), parts.GetOutput())


def skin_mesh(skin_depth_mm: Volume) -> Node:
    """The surface where the depth below the skin is zero, in the patient's frame."""
    image = vtk.vtkImageData()
    image.SetDimensions(skin_depth_mm.array.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(skin_depth_mm.array.ravel(), deep=True))
    contour = vtk.vtkFlyingEdges3D()
    contour.SetValue(0, 0)
    contour.ComputeScalarsOff()
    ijk_to_ras = vtk.vtkTransform()
    ijk_to_ras.SetMatrix(vtk_matrix(skin_depth_mm.ijk_to_ras))
    placing = vtk.vtkTransformPolyDataFilter()
    placing.SetTransform(ijk_to_ras)
    surface = _filtered(contour, image)
    return _filtered(placing, surface) if surface.GetNumberOfPoints() else surface


def _mesh(points: np.ndarray, polygons: list[list[int]]) -> Node:
    mesh = vtk.vtkPolyData()
    mesh.SetPoints(vtk.vtkPoints())
    mesh.GetPoints().SetData(numpy_support.numpy_to_vtk(points.astype(np.float32), deep=True))
    mesh.SetPolys(vtk.vtkCellArray())
    for polygon in polygons:
        mesh.GetPolys().InsertNextCell(len(polygon), polygon)
    return mesh


def _filtered(algorithm: Node, data: Node) -> Node:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
