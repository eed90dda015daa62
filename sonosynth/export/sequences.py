"""Slicer's sequences, written without Slicer: the pictures alone, or a scene that also places them in the patient."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile, ZipInfo

import numpy as np

from sonosynth.errors import InputError
from sonosynth.export.pictures import Picture, of_one_size
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path
from sonosynth.images.volume_file import LPS_TO_RAS

_PICTURES, _FIRST_PICTURE = "Data/Ultrasound.seq.nrrd", "Data/Ultrasound.nrrd"
_GZIP_FORMAT = 16 + zlib.MAX_WBITS
_FAST_COMPRESSION = 1

Transforms = dict[str, list[np.ndarray]]


def grey_only() -> InputError:
    return InputError("A Slicer sequence holds grey pictures: leave out the overlay, or write a GIF, MP4 or DICOM.")


def write_volume_sequence(pictures: Iterator[Picture], path: Path, times_s: Sequence[str]) -> None:
    """The pictures lie upright in the axial plane, at their true size."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        _write_pictures(of_one_size(pictures, path, and_scale=True), file, times_s)


def write_scene(pictures: Iterator[Picture], path: Path, times_s: Sequence[str], frames_per_second: float) -> None:
    """A bundle whose browser plays the pictures twice, flat in the red view and in the patient, and the probe."""
    first = next(pictures)
    with atomic_path(path) as partial, ZipFile(partial, "w") as bundle:

        def member(name: str) -> IO[bytes]:
            return bundle.open(ZipInfo(f"Scan/{name}"), "w", force_zip64=True)  # undated, so that the bytes repeat

        with member(_PICTURES) as file:
            transforms = _write_pictures(of_one_size(chain([first], pictures), path, and_scale=True), file, times_s)
        with member(_FIRST_PICTURE) as file:  # Slicer fills the nodes from the sequences only at the first step
            _write_pictures(iter([first]), file, ())
        for name, matrices in transforms.items():
            with member(f"Data/{name}.seq.mha") as file:
                file.write(_transform_sequence(name, matrices, times_s).encode())
        with member("Scan.mrml") as file:
            _scene(transforms, frames_per_second).write(file, "UTF-8", xml_declaration=True)


def _write_pictures(pictures: Iterator[Picture], file: IO[bytes], times_s: Sequence[str]) -> Transforms:
    """Write NRRD, which without times is a plain volume. Returns where each picture and the probe belong."""
    first = next(pictures)
    if first.pixels.ndim != 2:
        raise grey_only()
    (rows, columns), pixel_mm = first.pixels.shape, first.placed()[1]
    image_to_lps = np.diag([pixel_mm, pixel_mm, pixel_mm, 1.0])
    image_to_lps[:2, 3] = left_mm, top_mm = (1 - columns) / 2 * pixel_mm, (1 - rows) / 2 * pixel_mm
    lines = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {4 if times_s else 3}",
        "space: left-posterior-superior",
        f"sizes: {columns} {rows} 1" + (f" {len(times_s)}" if times_s else ""),
        f"space directions: ({pixel_mm},0,0) (0,{pixel_mm},0) (0,0,{pixel_mm})" + (" none" if times_s else ""),
        "kinds: domain domain domain" + (" list" if times_s else ""),
        "encoding: gzip",
        f"space origin: ({left_mm},{top_mm},0)",
        f"SonoSynth_Note:={SYNTHETIC_NOTE}",
    ]
    if times_s:
        lines += ['labels: "" "" "" "time"', 'units: "" "" "" "s"', "DataNodeClassName:=vtkMRMLScalarVolumeNode"]
        lines += ["axis 3 index type:=numeric", f"axis 3 index values:={' '.join(times_s)}"]
    file.write("\n".join([*lines, "\n"]).encode())
    flat_to_image = np.linalg.inv(LPS_TO_RAS @ image_to_lps)
    transforms: Transforms = {"PictureToRas": [], "ProbeToRas": []}
    # On a full disk, gzip.GzipFile prints a traceback of its own when it is collected.
    packer = zlib.compressobj(_FAST_COMPRESSION, wbits=_GZIP_FORMAT)
    for picture in chain([first], pictures):
        file.write(packer.compress(picture.pixels.tobytes()))
        transforms["PictureToRas"].append(picture.placed()[0] @ flat_to_image)
        transforms["ProbeToRas"].append(picture.probe_to_ras)
    file.write(packer.flush())
    return transforms


def _numbers(matrix: np.ndarray) -> str:
    return " ".join(map(repr, matrix.ravel().tolist()))


def _transform_sequence(name: str, matrices: list[np.ndarray], times_s: Sequence[str]) -> str:
    """A sequence metafile with no image, as vtkMRMLLinearTransformSequenceStorageNode reads it."""
    lines = ["ObjectType = Image", "NDims = 3", f"DimSize = 0 0 {len(matrices)}", "ElementType = MET_UCHAR"]
    for number, (matrix, time_s) in enumerate(zip(matrices, times_s, strict=True)):
        lines.append(f"Seq_Frame{number:04}_{name}Transform = {_numbers(matrix)}")
        lines.append(f"Seq_Frame{number:04}_Timestamp = {time_s}")
    return "\n".join([*lines, "ElementDataFile = LOCAL"])


def _scene(transforms: Transforms, frames_per_second: float) -> ElementTree.ElementTree:
    scene = ElementTree.Element("MRML", version="Slicer4.4.0")

    def add(tag: str, **attributes: str) -> str:
        class_name = tag.replace("Volume", "ScalarVolume") if tag in ("Volume", "VolumeDisplay") else tag
        attributes.setdefault("id", f"vtkMRML{class_name}Node{len(scene) + 1}")
        return ElementTree.SubElement(scene, tag, attributes).attrib["id"]

    def sequence(name: str, storage: str) -> str:
        return add("Sequence", name=name, references=f"storage:{storage};", indexName="time", indexUnit="s")

    def volume(name: str, references: str = "") -> tuple[str, str]:
        grey = {"colorNodeID": "vtkMRMLColorTableNodeGrey", "autoWindowLevel": "0", "window": "255", "level": "127.5"}
        references += f"display:{add('VolumeDisplay', **grey)};"
        references += f"storage:{add('VolumeArchetypeStorage', fileName=_FIRST_PICTURE)};"
        proxy = add("Volume", name=name, description=SYNTHETIC_NOTE, references=references)
        return sequence(name, add("VolumeSequenceStorage", fileName=_PICTURES)), proxy

    def transform(name: str) -> tuple[str, str]:
        proxy = add("LinearTransform", name=name, matrixTransformToParent=_numbers(transforms[name][0]))
        return sequence(name, add("LinearTransformSequenceStorage", fileName=f"Data/{name}.seq.mha")), proxy

    flat, (to_ras, pose) = volume("Ultrasound"), map(transform, transforms)
    played = [flat, volume("Ultrasound in patient", f"transform:{to_ras[1]};"), to_ras, pose]
    add(
        "SequenceBrowser",
        name="Ultrasound",
        references="".join(f"sequenceNodeRef{n}:{ids[0]};dataNodeRef{n}:{ids[1]};" for n, ids in enumerate(played)),
        virtualNodePostfixes=" ".join(map(str, range(len(played)))),
        playbackRateFps=str(frames_per_second),
        selectedItemNumber="0",
    )
    red = {"id": "vtkMRMLSliceCompositeNodeRed", "singletonTag": "Red", "layoutName": "Red"}
    add("SliceComposite", backgroundVolumeID=flat[1], **red)
    return ElementTree.ElementTree(scene)
