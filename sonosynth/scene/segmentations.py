"""Segmentation nodes to and from the library's segmentations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from sonosynth.anatomy.label_map import DRAWN_VOXEL_TAG, GENERATED_TAG
from sonosynth.anatomy.naming import TISSUE_TAG, tissue_of
from sonosynth.anatomy.tissues import LESIONS
from sonosynth.editing.grids import lattice_over
from sonosynth.editing.lesion_records import LESION_TAG
from sonosynth.editing.pushing import PUSHED_TAG
from sonosynth.errors import InputError
from sonosynth.images.differences import edited_box
from sonosynth.images.label_names import TERMINOLOGY_TAG
from sonosynth.images.label_values import cropped_if_sparse
from sonosynth.images.resampling import ras_grid, resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.scene.transforms import Node, node_to_patient, read_matrix, vtk_matrix
from sonosynth.scene.volumes import view_voxels

ID_TAG = "SonoSynth.SegmentId"
"""Carries a segment's ID through the library. It is never stored."""

STORED_TAGS = (TERMINOLOGY_TAG, TISSUE_TAG, LESION_TAG, PUSHED_TAG, DRAWN_VOXEL_TAG, GENERATED_TAG)
"""Python cannot list a segment's tags, only ask for them by name."""

VOXELS_CHANGED = slicer.vtkSegmentation.SourceRepresentationModified
SEGMENT_EVENTS = (
    VOXELS_CHANGED,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkMRMLSegmentationNode.SegmentationChangedEvent,
)

_Converter = slicer.vtkSegmentationConverter
_LABELMAP = _Converter.GetBinaryLabelmapRepresentationName()
_SURFACE = _Converter.GetClosedSurfaceRepresentationName()
_REFERENCE_GEOMETRY = _Converter.GetReferenceImageGeometryParameterName()
_EMPTY_VOXELS = np.zeros((1, 1, 1), np.uint8)


def read_segments(node: Node) -> list[Segment]:
    """A node's segments without their voxels, each tagged with its ID."""
    segments = []
    for segment_id in node.GetSegmentation().GetSegmentIDs():
        segment, text = node.GetSegmentation().GetSegment(segment_id), vtk.reference("")
        tags = {tag: str(text) for tag in STORED_TAGS if segment.GetTag(tag, text)} | {ID_TAG: segment_id}
        segments.append(Segment(segment.GetName() or "", segment.GetLabelValue(), 0, segment.GetColor(), tags))
    return segments


class SegmentationMirror:
    """Reads and writes one node, in the patient's frame, at a cost that follows the layers that changed.

    Slicer paints in place, so each layer is copied. A layer that has not changed since comes back as the same array.
    """

    def __init__(self, node: Node) -> None:
        self.node = node
        self._layers: dict[Node, tuple[int, Volume]] = {}  # by label map: its time of change, and its voxels

    def read(self) -> Segmentation:
        segments = read_segments(self.node)
        images = [self._labelmap(segment) for segment in segments]
        numbers = {image: number for number, image in enumerate(dict.fromkeys(images))}
        segments = [replace(segment, layer=numbers[image]) for segment, image in zip(segments, images, strict=True)]
        known, self._layers = self._layers, {}
        for image, number in numbers.items():
            if image in known and known[image][0] == image.GetMTime():
                self._layers[image] = known[image]
            else:
                members = [segment for segment in segments if segment.layer == number]
                self._layers[image] = image.GetMTime(), _copied(image, members)
        to_patient = node_to_patient(self.node, self.node)
        layers = tuple(Volume(layer.array, to_patient @ layer.ijk_to_ras) for _time, layer in self._layers.values())
        return Segmentation(layers, tuple(segments))

    def write(self, segmentation: Segmentation) -> None:
        """Make the node hold this segmentation. Segments that were read from it keep their IDs and other tags."""
        target = self.node.GetSegmentation()
        had_surfaces = target.ContainsRepresentation(_SURFACE)
        known = {image: layer for image, (time, layer) in self._layers.items() if time == image.GetMTime()}
        # Slicer drops every surface of a label map that changes in place.
        patched = [] if had_surfaces else _patch_in_place(segmentation, known)
        images = self._images_for(segmentation, known)
        # Making surfaces is slow, so a segment whose shape is the same in its new label map keeps its own.
        reshaped = cache(lambda old, new: _changed_values(known.get(old), self._layers[new][1]))
        kept_ids = {segment.tags.get(ID_TAG) for segment in segmentation.segments}
        with slicer.util.RenderBlocker():
            present = set(target.GetSegmentIDs())
            # Kept segments move first: removing a segment erases it from a label map that others still share.
            for segment in segmentation.segments:
                if segment.tags.get(ID_TAG) in present:
                    self._update_segment(segment, images[segment.layer], reshaped if had_surfaces else None)
            for segment_id in present - kept_ids:
                target.GetSegment(segment_id).AddRepresentation(_LABELMAP, slicer.vtkOrientedImageData())
                target.RemoveSegment(segment_id)
            for index, segment in enumerate(segmentation.segments):
                if segment.tags.get(ID_TAG) not in present:
                    added = slicer.vtkSegment()
                    _fill_segment(added, segment, images[segment.layer])
                    following = target.GetNthSegmentID(index) if index < target.GetNumberOfSegments() else ""
                    target.AddSegment(added, segment.tags.get(ID_TAG, ""), following)
            for segment in segmentation.segments:
                if (images[segment.layer], segment.value) in patched and ID_TAG in segment.tags:
                    target.InvokeEvent(target.RepresentationModified, segment.tags[ID_TAG])
            if had_surfaces and not self._has_all_surfaces():
                target.CreateRepresentation(_SURFACE)

    def _labelmap(self, segment: Segment) -> Node:
        image = self.node.GetSegmentation().GetSegment(segment.tags[ID_TAG]).GetRepresentation(_LABELMAP)
        if image is None:
            message = _(
                "The segmentation {name!r} has surfaces but no voxels: "
                "create its binary labelmap under Representations in the Segmentations module."
            )
            raise InputError(message.format(name=self.node.GetName()))
        return image

    def _has_all_surfaces(self) -> bool:
        target = self.node.GetSegmentation()
        return all(target.GetSegment(name).GetRepresentation(_SURFACE) is not None for name in target.GetSegmentIDs())

    def _update_segment(self, segment: Segment, image: Node, reshaped: Callable[..., set[int] | None] | None) -> None:
        target, segment_id = self.node.GetSegmentation(), segment.tags[ID_TAG]
        existing = target.GetSegment(segment_id)
        old_image, old_value = existing.GetRepresentation(_LABELMAP), existing.GetLabelValue()
        _fill_segment(existing, segment, image)
        if old_image is not image:
            changed = reshaped(old_image, image) if reshaped and old_value == segment.value else None
            if changed is None or segment.value in changed:
                existing.RemoveRepresentation(_SURFACE)
            target.InvokeEvent(VOXELS_CHANGED, segment_id)
            target.InvokeEvent(target.RepresentationModified, segment_id)

    def _images_for(self, segmentation: Segmentation, known: dict[Node, Volume]) -> list[Node]:
        """A label map for each layer, all on one lattice if a lesion has finer voxels than the rest.

        Slicer saves and paints on one grid, and would coarsen that lesion. The mirror goes on giving the library the
        coarse array of a refined layer, as the two hold the same shapes.
        """
        to_node = np.linalg.inv(node_to_patient(self.node, self.node))
        layers = [Volume(layer.array, to_node @ layer.ijk_to_ras) for layer in segmentation.layers]
        inserted = [layers[segment.layer] for segment in segmentation.segments if LESION_TAG in segment.tags]
        finest = min(inserted, key=lambda layer: layer.voxel_mm3, default=None)
        holders = {id(layer.array): image for image, layer in known.items()}
        images, regridded = [], False
        for layer in layers:
            is_coarser = finest is not None and layer.voxel_mm3 > 1.5 * finest.voxel_mm3
            lattice = finest if is_coarser and finest is not None else layer
            image = holders.get(id(layer.array))
            if image is None or not np.allclose(image.GetSpacing(), lattice.spacing_mm):
                regridded |= is_coarser or image is not None
                fine = resample_nearest(layer, lattice_over(lattice, layer.bounds_ras)) if is_coarser else layer
                image = _oriented_image(fine)
            images.append(image)
        self._layers = {image: (image.GetMTime(), layer) for image, layer in zip(images, layers, strict=True)}
        if layers and (regridded or not self.node.GetSegmentation().GetConversionParameter(_REFERENCE_GEOMETRY)):
            self._set_reference_lattice(finest or layers[0], layers[0].bounds_ras)
        return images

    def _set_reference_lattice(self, lattice: Volume, bounds_ras: np.ndarray) -> None:
        """Slicer's reference geometry is the grid it saves and paints on. Its extent stays as it was, if it had one."""
        target, reference = self.node.GetSegmentation(), slicer.vtkOrientedImageData()
        if text := target.GetConversionParameter(_REFERENCE_GEOMETRY):
            _Converter.DeserializeImageGeometry(text, reference, False)
            extent = ras_grid(np.reshape(reference.GetExtent(), (3, 2)).T, 1.0)
            to_ras = read_matrix(reference.GetImageToWorldMatrix)
            bounds_ras = Volume(extent.array, to_ras @ extent.ijk_to_ras).bounds_ras
        grid = lattice_over(lattice, bounds_ras)
        reference.SetImageToWorldMatrix(vtk_matrix(grid.ijk_to_ras))
        reference.SetDimensions(grid.array.shape[::-1])
        target.SetConversionParameter(_REFERENCE_GEOMETRY, _Converter.SerializeImageGeometry(reference))


def add_segmentation_node(segmentation: Segmentation, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName(name))
    SegmentationMirror(node).write(segmentation)
    return node


def _copied(image: Node, members: list[Segment]) -> Volume:
    ijk_to_ras = read_matrix(image.GetImageToWorldMatrix)
    if image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return Volume(_EMPTY_VOXELS, ijk_to_ras)
    layer = view_voxels(image, ijk_to_ras)
    if all(tissue_of(segment) in LESIONS for segment in members):  # a file pads each layer to the whole case
        layer = cropped_if_sparse(layer)
    return layer.with_array(layer.array.astype(np.int32 if layer.array.dtype.kind == "f" else layer.array.dtype))


def _patch_in_place(segmentation: Segmentation, known: dict[Node, Volume]) -> list[tuple[Node, int]]:
    """Write small edits into the label maps that they were made from, and into `known`. Returns what they reshaped."""
    reshaped = []
    for image, old in known.items():
        if any(layer.array is old.array for layer in segmentation.layers):
            continue
        for layer in segmentation.layers:
            box = edited_box(layer.array, old.array)
            if box is not None and image.GetDimensions() == old.array.shape[::-1]:
                view_voxels(image, old.ijk_to_ras).array[box] = layer.array[box]
                image.GetPointData().GetScalars().Modified()
                image.Modified()
                reshaped += [
                    (image, value)
                    for value in _changed_values(old.crop(box), old.with_array(layer.array).crop(box)) or ()
                ]
                known[image] = old.with_array(layer.array)
                break
    return reshaped


def _changed_values(old: Volume | None, new: Volume) -> set[int] | None:
    """The label values that differ between two layers, or None if the layers cannot be compared."""
    if old is None or old.array.shape != new.array.shape or not np.allclose(old.ijk_to_ras, new.ijk_to_ras):
        return None
    differs = old.array != new.array
    return set(np.union1d(old.array[differs], new.array[differs]).tolist())


def _oriented_image(layer: Volume) -> Node:
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(layer.array.shape[::-1])
    image.SetImageToWorldMatrix(vtk_matrix(layer.ijk_to_ras))
    voxel_type = layer.array.dtype if layer.array.itemsize in (1, 2) and layer.array.dtype != bool else np.int32
    image.AllocateScalars(numpy_support.get_vtk_array_type(voxel_type), 1)
    view_voxels(image, layer.ijk_to_ras).array[:] = layer.array
    return image


def _fill_segment(target: Node, segment: Segment, image: Node) -> None:
    target.SetName(segment.name)
    target.SetLabelValue(segment.value)
    tissue = tissue_of(segment)
    target.SetColor(segment.color or (np.divide(tissue.color, 255).tolist() if tissue else (0.5, 0.5, 0.5)))
    for tag in STORED_TAGS:
        if tag in segment.tags:
            target.SetTag(tag, segment.tags[tag])
        elif target.HasTag(tag):
            target.RemoveTag(tag)
    target.AddRepresentation(_LABELMAP, image)
