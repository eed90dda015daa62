"""The nodes that show the scan: the picture at its place in the patient, the probe, its fan and the skin."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import slicer

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.images.volume import Volume, transform_points
from sonosynth.probe.geometry import Probe
from sonosynth.scanning.frame import Frame
from sonosynth.scene.parameters import Parameters, remove_with_displays
from sonosynth.scene.transforms import Node, read_matrix, to_world, vtk_matrix
from sonosynth.scene.volumes import LiveVolume, mark_synthetic, set_window, write_volume_node
from USSimulationLib import meshes
from USSimulationLib.slice_view import FollowingView

PICTURE = "Picture"
_OVERLAY, _HOUSING, _FAN, _SKIN, _SCAN_POSE = "Overlay", "Housing", "Fan", "Skin", "ScanPose"


def prepare_picture(node: Node) -> None:
    mark_synthetic(node)
    set_window(node, 0, 255)


class Display:
    """Any of its nodes that the user deletes comes back with the next picture."""

    def __init__(self, parameters: Parameters[Any]) -> None:
        self.view = FollowingView()
        self._parameters = parameters
        self.forget()

    def forget(self) -> None:
        """The scene's nodes have come or gone: look them up again at the next picture."""
        self._picture: LiveVolume | None = None
        self._pose: Node = None
        self._probe: Probe | None = None
        self._skin_source: object = None
        self.view.forget()

    def show_frame(self, frame: Frame, patient_to_world: np.ndarray, *, overlay: bool) -> None:
        if self._picture is None:
            self._picture = LiveVolume(self._picture_node(PICTURE, "vtkMRMLScalarVolumeNode", "Ultrasound"))
            self._pose = self._hidden_transform(_SCAN_POSE, "Ultrasound probe as scanned")
        placed = Volume(frame.image[None], patient_to_world @ frame.image_to_ras)
        self._picture.write(placed)
        self._pose.SetMatrixTransformToParent(vtk_matrix(patient_to_world @ frame.probe_to_ras))
        if frame.probe != self._probe:
            self._shape_probe(frame, self._picture.node)
        names = None
        if overlay:
            names = self._picture_node(_OVERLAY, "vtkMRMLVectorVolumeNode", "Ultrasound organs")
            write_volume_node(names, placed.with_array(frame.overlay()[None]))
        self.view.show(self._picture.node, names, placed.ijk_to_ras)

    def show_saved(self, *, overlay: bool) -> bool:
        """Show the picture that came with the scene, if there is one."""
        picture, fan = self._parameters.get(PICTURE), self._parameters.get(_FAN)
        if picture is None or picture.GetImageData() is None:
            return False
        if fan is not None:
            _put_texture(fan, picture)
        self.view.show(
            picture, self._parameters.get(_OVERLAY) if overlay else None, read_matrix(picture.GetIJKToRASMatrix)
        )
        return True

    def saved_pose(self) -> np.ndarray | None:
        """In the world, of the picture that came with the scene."""
        node = self._parameters.get(_SCAN_POSE)
        return None if node is None else to_world(node)

    def show_patient(self, anatomy: Anatomy | None, patient_to_world: np.ndarray) -> None:
        """The skin that the probe rides on. With no patient, nothing is left in the 3D view."""
        if anatomy is None:
            for model in filter(None, map(self._parameters.get, (_SKIN, _HOUSING, _FAN))):
                remove_with_displays(model)
            return
        patient = self._hidden_transform("PatientPose", "Ultrasound patient")
        patient.SetMatrixTransformToParent(vtk_matrix(patient_to_world))
        if anatomy.wall is not self._skin_source:
            self._skin_source = anatomy.wall
            skin = self._model(_SKIN, "Ultrasound skin", patient, color=(0.85, 0.65, 0.55), opacity=0.2)
            skin.SetAndObservePolyData(meshes.skin_mesh(anatomy.wall.skin_depth_mm))

    def face_patient(self, anatomy: Anatomy, patient_to_world: np.ndarray) -> None:
        """Bring the whole patient into each 3D view, from the direction that it looks in now."""
        low, high = transform_points(patient_to_world, anatomy.tissues.bounds_ras)
        for camera_node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            camera = camera_node.GetCamera()
            distance_mm = 0.4 * np.linalg.norm(high - low) / np.tan(np.radians(camera.GetViewAngle() / 2))
            position = (low + high) / 2 - distance_mm * np.array(camera.GetDirectionOfProjection())
            camera_node.SetFocalPoint(((low + high) / 2).tolist())
            camera_node.SetPosition(position.tolist())
            camera_node.ResetClippingRange()

    def _shape_probe(self, frame: Frame, picture: Node) -> None:
        self._probe = frame.probe
        housing = self._model(_HOUSING, "Ultrasound probe housing", self._pose, color=(0.92, 0.93, 0.95))
        housing.SetAndObservePolyData(meshes.probe_mesh(frame.probe))
        fan = self._model(_FAN, "Ultrasound fan", self._pose, color=(1.0, 1.0, 1.0))
        probe_to_image = np.linalg.solve(frame.image_to_ras, frame.probe_to_ras)
        fan.SetAndObservePolyData(meshes.fan_mesh(frame.probe, probe_to_image, frame.image.shape))
        _put_texture(fan, picture)

    def _picture_node(self, role: str, class_name: str, name: str) -> Node:
        return self._parameters.get_or_add(role, class_name, name, prepare_picture)

    def _hidden_transform(self, role: str, name: str) -> Node:
        return self._parameters.get_or_add(role, "vtkMRMLLinearTransformNode", name, _hide)

    def _model(self, role: str, name: str, parent: Node, *, color: tuple[float, ...], opacity: float = 1.0) -> Node:
        prepare = partial(_prepare_model, color=color, opacity=opacity)
        model = self._parameters.get_or_add(role, "vtkMRMLModelNode", name, prepare)
        model.SetAndObserveTransformNodeID(parent.GetID())
        return model


def _put_texture(fan: Node, picture: Node) -> None:
    """A scene does not save this link."""
    fan.CreateDefaultDisplayNodes()
    fan.GetDisplayNode().SetLighting(False)
    fan.GetDisplayNode().SetInterpolateTexture(True)
    fan.GetDisplayNode().SetTextureImageDataConnection(picture.GetImageDataConnection())


def _hide(node: Node) -> None:
    node.SetHideFromEditors(True)


def _prepare_model(model: Node, color: tuple[float, ...], opacity: float) -> None:
    model.SetSelectable(False)  # a click in the 3D view goes through to the organs
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(*color)
    display.SetOpacity(opacity)
    display.SetBackfaceCulling(False)
    display.SetBackfaceColorHSVOffset(0, 0, 0)
