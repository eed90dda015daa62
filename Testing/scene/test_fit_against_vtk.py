"""The landmark fit against VTK's, which gets there by another method."""

import numpy as np
import pytest
import vtk

from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.volume import transform_points
from sonosynth.pseudoct.registration import register


def by_vtk(source, target, rigid):
    """Horn's quaternion method. Its scale is a ratio of spreads, so that is replaced by the least-squares one."""
    transform = vtk.vtkLandmarkTransform()
    for points, set_points in ((source, transform.SetSourceLandmarks), (target, transform.SetTargetLandmarks)):
        stored = vtk.vtkPoints()
        stored.SetDataTypeToDouble()
        for point in points:
            stored.InsertNextPoint(point)
        set_points(stored)
    transform.SetModeToRigidBody()
    transform.Update()
    moved = np.array([transform.TransformDoublePoint(point) for point in source]) - target.mean(axis=0)
    scale = 1 if rigid else np.linalg.lstsq(moved.reshape(-1, 1), (target - target.mean(axis=0)).ravel(), None)[0]
    return moved * scale + target.mean(axis=0)


@pytest.mark.parametrize("rigid", [False, True])
def test_the_22_resect_fits_agree(real_data, rigid):
    paths = sorted((real_data / "us/resect/landmarks").glob("*.tag"))
    assert len(paths) == 22
    for path in paths:
        us, mr = (read_landmarks(path, tag_volume=volume) for volume in (2, 1))
        ours = transform_points(register(us, mr, rigid=rigid).us_to_ct, us.points_ras)
        assert np.abs(ours - by_vtk(us.points_ras, mr.points_ras, rigid)).max() < 1e-6
