"""Where frames go. A path's ending chooses the format; any other path is a folder of images, labels and poses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sonosynth.errors import InputError, require_within
from sonosynth.export.clips import DEFAULT_FRAMES_PER_SECOND, require_frame_rate
from sonosynth.export.pictures import Picture, no_scale
from sonosynth.export.sequences import grey_only, write_scene, write_volume_sequence
from sonosynth.export.video import write_mp4
from sonosynth.images.poses import write_poses
from sonosynth.images.writing import write_clip, write_picture
from sonosynth.optional import require
from sonosynth.scanning.frame import Frame

ENDINGS = {
    ".png": "PNG picture",
    ".gif": "GIF clip",
    ".mp4": "MP4 clip",
    ".dcm": "DICOM ultrasound",
    ".seq.nrrd": "Slicer volume sequence",
    ".mrb": "Slicer scene with poses",
}
# A GIF is built in memory, DICOM counts its pixels' bytes in 32 bits, and Slicer loads a whole sequence.
MOST_FRAMES = {".gif": 1000, ".dcm": 4000, ".seq.nrrd": 4000, ".mrb": 4000}

_SEQUENCES = (".seq.nrrd", ".mrb")
_OTHER_ENDINGS = (
    *(".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".nrrd", ".nii", ".gz", ".mha"),
    *(".avi", ".mov", ".mkv", ".webm", ".csv", ".zip"),
)


class Destination:
    """Checks the path and the options when it is made, so that wrong ones are refused before any long work.

    `dicom` makes a folder's images DICOM files in place of PNG.
    """

    def __init__(
        self,
        path: str | Path,
        count: int,
        *,
        frames_per_second: float = DEFAULT_FRAMES_PER_SECOND,
        polar: bool = False,
        overlay: bool = False,
        dicom: bool = False,
    ) -> None:
        self._path, self._count, self._frames_per_second = Path(path), count, frames_per_second
        self._polar, self._overlay, self._dicom = polar, overlay, dicom
        self._ending = next((ending for ending in ENDINGS if self._path.name.lower().endswith(ending)), "")
        self._check_options()
        if not self._ending:
            self._check_folder()
        elif self._path.is_dir():
            raise InputError(f"{path} is a folder: give the name of a file to write.")

    def existing_paths(self) -> list[Path]:
        """What writing may replace."""
        return [self._path] if self._ending else [*self._existing_pictures(), self._path / "poses.csv"]

    def write(self, frames: Iterable[Frame | Picture]) -> int:
        """Takes the frames one by one, and returns how many of them show nothing."""
        empty = 0

        def pictures() -> Iterator[Picture]:
            nonlocal empty
            for _, frame in zip(range(self._count), frames, strict=True):
                if isinstance(frame, Frame):
                    empty += not frame.hits_tissue
                    frame = Picture.of(frame, polar=self._polar, overlay=self._overlay, labelled=not self._ending)
                yield frame

        self._write(pictures())
        return empty

    def _write(self, pictures: Iterator[Picture]) -> None:
        path, rate = self._path, self._frames_per_second
        match self._ending:
            case ".png":
                (picture,) = pictures
                write_picture(picture.pixels, path, picture.pixel_mm)
            case ".gif":
                write_clip((picture.pixels for picture in pictures), path, rate)
            case ".mp4":
                write_mp4(pictures, path, rate)
            case ".dcm":
                from sonosynth.export.dicom import write_dicom  # pydicom is slow to load

                write_dicom(pictures, path, rate)
            case ".seq.nrrd":
                write_volume_sequence(pictures, path, self._times_s())
            case ".mrb":
                write_scene(pictures, path, self._times_s(), rate)
            case _:
                self._write_folder(pictures)

    def _write_folder(self, pictures: Iterator[Picture]) -> None:
        names, poses = self._names(".dcm" if self._dicom else ".png"), []

        def with_labels_written() -> Iterator[Picture]:
            for name, picture in zip(self._names(".png"), pictures, strict=True):
                if picture.labels is not None:
                    write_picture(picture.labels, self._path / "labels" / name, picture.pixel_mm)
                elif (self._path / "labels" / name).exists():
                    raise _mixed_in(self._path / "labels" / name)
                poses.append(picture.probe_to_ras)
                yield picture

        if self._dicom:
            from sonosynth.export.dicom import write_dicom_series

            write_dicom_series(with_labels_written(), [self._path / "images" / name for name in names])
        else:
            for name, picture in zip(names, with_labels_written(), strict=True):
                write_picture(picture.pixels, self._path / "images" / name, picture.pixel_mm)
        write_poses(poses, self._path / "poses.csv", names)

    def _check_options(self) -> None:
        path, count, ending = self._path, self._count, self._ending
        require_frame_rate(self._frames_per_second)
        if count < 1:
            raise InputError(f"{path} would have no frames: give at least one.")
        if ending == ".png" and count > 1:
            raise InputError(f"{path} is one picture, but there are {count} frames: give a folder, or a clip's name.")
        if count > MOST_FRAMES.get(ending, count):
            raise InputError(f"{path} can hold {MOST_FRAMES[ending]} frames, not {count}: write a folder or an .mp4.")
        if self._polar and self._overlay:
            raise InputError("The overlay is drawn on the fan: ask for it or for polar images, not both.")
        if self._polar and (self._dicom or ending in (".dcm", *_SEQUENCES)):
            raise no_scale()
        if self._overlay and ending in _SEQUENCES:
            raise grey_only()
        if self._dicom and ending not in ("", ".dcm"):
            raise InputError(f"{path} cannot be DICOM: give a folder, or a name that ends with .dcm.")
        if ending == ".gif":
            require_within("frame rate of a GIF", self._frames_per_second, 0.1, 50, "frames per second")
        if ending == ".mp4":
            require("imageio_ffmpeg", purpose="Writing MP4")

    def _check_folder(self) -> None:
        if self._path.is_file() or self._path.name.lower().endswith(_OTHER_ENDINGS):
            raise InputError(f"{self._path} is no folder and no format of ours: end it with {', '.join(ENDINGS)}.")
        wanted = {"images": set(self._names(".dcm" if self._dicom else ".png")), "labels": set(self._names(".png"))}
        for existing in self._existing_pictures():
            if existing.name not in wanted[existing.parent.name]:
                raise _mixed_in(existing)

    def _names(self, ending: str) -> list[str]:
        return [f"{number:0{max(len(str(self._count - 1)), 4)}}{ending}" for number in range(self._count)]

    def _times_s(self) -> list[str]:
        return [f"{number / self._frames_per_second:.3f}" for number in range(self._count)]

    def _existing_pictures(self) -> list[Path]:
        """Without the hidden files that an unfinished write or macOS leaves."""
        patterns = ("images/[!.]*.png", "images/[!.]*.dcm", "labels/[!.]*.png")
        return [path for pattern in patterns for path in self._path.glob(pattern)]


def export_frames(
    frames: Sequence[Frame | Picture],
    path: str | Path,
    *,
    frames_per_second: float = DEFAULT_FRAMES_PER_SECOND,
    **options: bool,
) -> None:
    """Write frames that are at hand, with `Destination`'s options."""
    Destination(path, len(frames), frames_per_second=frames_per_second, **options).write(frames)


def _mixed_in(path: Path) -> InputError:
    return InputError(f"{path} would be mixed in with the new frames: give an empty folder.")
