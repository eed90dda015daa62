"""Saved scenes as cases of a batch job: each is opened, and what the commands need of it is written to files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from sonosynth.batch.plans import SCENE_PROBLEM
from sonosynth.editing.packing import with_lesions_packed
from sonosynth.errors import InputError
from sonosynth.images.markups_files import write_landmarks
from sonosynth.images.poses import write_poses
from sonosynth.images.writing import require_ending, write_segmentation, write_volume
from sonosynth.scene import unregistered
from sonosynth.scene.parameters import find_parameter_node
from sonosynth.scene.segmentations import SegmentationMirror
from sonosynth.scene.transforms import Node, node_to_patient, patient_to_world, to_world
from sonosynth.scene.volumes import view_ct


def export_scene(path: Path, folder: Path, *, for_registration: bool) -> None:
    """Write a scene's case as files that are called like the options, or else say in `SCENE_PROBLEM` what is wrong.

    This closes the scene that is open.
    """
    folder.mkdir(parents=True)
    try:
        _open(path)
        try:
            (_export_pair if for_registration else _export_patient)(folder)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    except InputError as error:
        (folder / SCENE_PROBLEM).write_text(str(error), "utf-8")
    finally:
        slicer.mrmlScene.Clear(False)


def _open(path: Path) -> None:
    scene, messages = slicer.mrmlScene, slicer.vtkMRMLMessageCollection()
    is_bundle = require_ending(path, ".mrb", ".mrml") == ".mrb"
    scene.Clear(False)
    scene.SetURL(str(path))
    opened = path.is_file() and (scene.ReadFromMRB(str(path), True, messages) if is_bundle else scene.Connect(messages))
    if not opened or messages.GetNumberOfMessagesOfType(vtk.vtkCommand.ErrorEvent):
        message = _("{path} cannot be opened whole: check the path, or open it in Slicer and save it again.")
        raise InputError(message.format(path=path))


def _chosen(module: str, role: str) -> Node | None:
    parameters = find_parameter_node(module)
    return None if parameters is None else parameters.GetNodeReference(role)


def _export_patient(folder: Path) -> None:
    """The nodes that the simulation module scans, or else the scene's one segmentation and one volume."""
    labels, ct = _chosen("USSimulation", "Segmentation"), _chosen("USSimulation", "CT")
    if labels is None and ct is None:
        found = [list(_nodes_of(name)) for name in ("vtkMRMLSegmentationNode", "vtkMRMLScalarVolumeNode")]
        if max(map(len, found)) != 1:
            raise InputError(_("It is unclear what to scan: choose in Ultrasound Simulation, and save the scene."))
        labels, ct = (nodes[0] if nodes else None for nodes in found)
    patient = ct if labels is None else labels
    if labels is not None:
        write_segmentation(with_lesions_packed(SegmentationMirror(labels).read()), folder / "labels.seg.nrrd")
    if ct is not None:
        write_volume(view_ct(ct, node_to_patient(ct, patient)), folder / "ct.nrrd")
    if (probe := _chosen("USSimulation", "ScanPose")) is not None:
        write_poses([np.linalg.solve(patient_to_world(patient), to_world(probe))], folder / "pose.csv")


def _nodes_of(class_name: str) -> Iterator[Node]:
    """Without the subclasses, such as label maps."""
    nodes = slicer.util.getNodesByClass(class_name)
    return (node for node in nodes if node.GetClassName() == class_name and not node.GetHideFromEditors())


def _export_pair(folder: Path) -> None:
    """The nodes that the pseudo-CT module registers, as they lay before it did."""
    parameters = find_parameter_node("USPseudoCT")
    if parameters is None or not any(map(parameters.GetNodeReference, ("Ultrasound", "UltrasoundLandmarks"))):
        raise InputError(_("No ultrasound is chosen: choose one in Ultrasound to Pseudo-CT, and save the scene."))
    settings = json.loads(parameters.GetParameter("Settings") or "{}")
    for side, role in {"us": "Ultrasound", "ct": "CT"}.items():
        if (node := _chosen("USPseudoCT", role)) is not None:
            write_volume(unregistered.read_volume(node, _("a 3D volume")), folder / f"{side}.nrrd")
        if (node := _chosen("USPseudoCT", f"{role}Landmarks")) is not None:
            write_landmarks(unregistered.read_points(node, selected_only=True), folder / f"{side}-landmarks.mrk.json")
        if (node := _chosen("USPseudoCT", f"{role}Mask")) is not None:
            write_volume(
                unregistered.read_mask(node, settings.get(f"{side}_segment", "")), folder / f"{side}-mask.nrrd"
            )
