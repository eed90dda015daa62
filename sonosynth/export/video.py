"""MP4 clips, through the ffmpeg that imageio-ffmpeg carries."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from sonosynth.export.pictures import Picture, of_one_size
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path

# H.264 in 4:2:0 plays everywhere, and needs even sizes. The bytes depend on the number of threads, so that is fixed.
_ENCODING = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -pix_fmt yuv420p -crf 17 -preset veryfast -threads 2"


def write_mp4(pictures: Iterator[Picture], path: Path, frames_per_second: float) -> None:
    from imageio_ffmpeg import get_ffmpeg_exe

    first = next(pictures)
    rows, columns, *colours = first.pixels.shape
    source = f"-f rawvideo -pix_fmt {'rgb24' if colours else 'gray'} -s {columns}x{rows} -r {frames_per_second} -i -"
    # The package's own writer does not report an ffmpeg that fails after the last frame, as on a full disk.
    with atomic_path(path) as partial, tempfile.TemporaryFile() as errors:
        command = [get_ffmpeg_exe(), "-loglevel", "error", *source.split(), *_ENCODING.split()]
        command += ["-movflags", "+faststart", "-metadata", f"comment={SYNTHETIC_NOTE}", f"file:{partial}"]
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors) as ffmpeg:
            assert ffmpeg.stdin is not None
            for picture in of_one_size(chain([first], pictures), path):
                ffmpeg.stdin.write(picture.pixels.tobytes())
        if ffmpeg.wait():
            errors.seek(0)
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(f"ffmpeg: {last_line or f'status {ffmpeg.returncode}'}")
