"""Reading a scanner's screen from pictures, DICOM files and clips."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from sonosynth.errors import InputError
from sonosynth.optional import require

FRAMES_PER_CLIP = 16
LONGEST_SIDE = 4096

_READ_PER_CLIP = 2000
_PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF")
_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff")
_VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".avi", ".wmv", ".mkv", ".webm")
_DICOM_MARK_AT = 128
_SCREEN_MODALITIES = ("US", "OT", "SC")  # a screen capture is "other"


def read_screens(path: Path) -> list[np.ndarray]:
    """RGB uint8 frames, spread evenly over a clip. The error's message is only the cause."""
    try:
        frames, stride = [], 1
        for number, frame in enumerate(islice(_frames(path), _READ_PER_CLIP)):
            if number % stride == 0:
                frames.append(frame)
            if len(frames) > FRAMES_PER_CLIP:
                frames, stride = frames[::2], 2 * stride
    except InputError:
        raise
    except Exception as error:  # decoders raise a dozen types for damaged files
        raise InputError(f"it cannot be read ({str(error).strip().partition(chr(10))[0]})") from error
    if not frames:
        raise InputError("it holds no frame")
    return frames


def _frames(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        start = file.read(_DICOM_MARK_AT + 4)
    if start[_DICOM_MARK_AT:] == b"DICM" or path.suffix.lower() == ".dcm":
        return _dicom_frames(path)
    if path.suffix.lower() in _PICTURE_ENDINGS:
        return _picture_frames(path)
    if path.suffix.lower() in _VIDEO_ENDINGS:
        return _video_frames(path)
    raise InputError("it is not a picture, a DICOM file or a clip")


def _picture_frames(path: Path) -> Iterator[np.ndarray]:
    with Image.open(path, formats=_PICTURE_FORMATS) as picture:
        _require_size(*picture.size)
        for page in ImageSequence.Iterator(picture):
            upright = ImageOps.exif_transpose(page)
            if upright.mode.startswith("I"):
                yield _rgb(np.asarray(upright), max(int(np.asarray(upright).max()).bit_length(), 8))
            else:
                black = Image.new("RGBA", upright.size, "black")
                yield np.asarray(Image.alpha_composite(black, upright.convert("RGBA")).convert("RGB"))


def _dicom_frames(path: Path) -> Iterator[np.ndarray]:
    require("pydicom", purpose="Reading DICOM")
    from pydicom import dcmread, pixels

    header = dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise InputError("it is a DICOM file without a picture")
    if (modality := header.get("Modality") or "US") not in _SCREEN_MODALITIES:
        raise InputError(f"its modality is {modality}, not ultrasound")
    _require_size(header.Columns, header.Rows)
    for frame in pixels.iter_pixels(path):
        if header.PhotometricInterpretation == "PALETTE COLOR":
            colours = pixels.apply_color_lut(frame, header)[..., :3]
            yield _rgb(colours, 16 if colours.max() > 255 else 8)
        else:
            rgb = _rgb(frame, header.BitsStored)
            yield ~rgb if header.PhotometricInterpretation == "MONOCHROME1" else rgb


def _video_frames(path: Path) -> Iterator[np.ndarray]:
    require("imageio_ffmpeg", purpose="Reading video")
    from imageio_ffmpeg import read_frames

    reader = read_frames(f"file:{path.resolve()}")
    width, height = next(reader)["size"]
    _require_size(width, height)
    for frame in reader:
        yield np.frombuffer(frame, np.uint8).reshape(height, width, 3)


def _rgb(values: np.ndarray, bits: int) -> np.ndarray:
    eight_bit = np.clip(values >> max(bits - 8, 0), 0, 255).astype(np.uint8)
    return eight_bit if eight_bit.ndim == 3 else np.dstack([eight_bit] * 3)


def _require_size(width: int, height: int) -> None:
    if max(width, height) > LONGEST_SIDE:
        raise InputError(f"it is over the limit of {LONGEST_SIDE} pixels a side")
