"""Frames on disk: one picture, or a folder with images/, labels/ and poses.csv."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.errors import InputError
from sonosynth.images.poses import write_poses
from sonosynth.images.writing import write_picture
from sonosynth.scanning.frame import Frame

_OTHER_PICTURE_ENDINGS = (".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".nrrd", ".nii", ".gz", ".dcm", ".mha")


class FrameFiles:
    """Checks the destination when it is made, so that a wrong one is refused before any long work."""

    def __init__(self, path: Path, count: int, *, polar: bool = False, overlay: bool = False) -> None:
        self._path, self._polar, self._overlay = path, polar, overlay
        self._is_picture = path.suffix.lower() == ".png"
        self._names = [f"{number:0{max(len(str(count - 1)), 4)}}.png" for number in range(count)]
        if polar and overlay:
            raise InputError("The overlay is drawn on the fan: ask for it or for polar images, not both.")
        if self._is_picture and count > 1:
            raise InputError(f"{path} is one picture, but there are {count} frames: give a folder.")
        if not self._is_picture and (path.is_file() or path.suffix.lower() in _OTHER_PICTURE_ENDINGS):
            raise InputError(f"{path} is neither a .png nor a folder: give one of those.")
        names = set(self._names)
        for existing in self._existing_pictures():
            if existing.name not in names:
                raise InputError(f"{existing} would be mixed in with the new frames: give an empty folder.")

    def existing_paths(self) -> list[Path]:
        """What writing may replace."""
        return [self._path] if self._is_picture else [*self._existing_pictures(), self._path / "poses.csv"]

    def write(self, frames: Iterable[Frame]) -> int:
        """Returns how many of the frames show nothing."""
        poses, empty = [], 0
        for name, frame in zip(self._names, frames, strict=True):
            pixel_mm = None if self._polar else frame.pixel_mm
            picture = frame.polar if self._polar else frame.overlay() if self._overlay else frame.image
            write_picture(picture, self._path if self._is_picture else self._path / "images" / name, pixel_mm)
            if not self._is_picture:
                labels = frame.labels if self._polar else TISSUE_TO_PAPER_CLASS.take(frame.fan_tissues)
                write_picture(labels, self._path / "labels" / name, pixel_mm)
            poses.append(frame.probe_to_ras)
            empty += not frame.hits_tissue
        if not self._is_picture:
            write_poses(poses, self._path / "poses.csv", self._names)
        return empty

    def _existing_pictures(self) -> list[Path]:
        return [] if self._is_picture else [*self._path.glob("images/*.png"), *self._path.glob("labels/*.png")]
