"""Writing files so that a failure leaves no half of one, and no input is lost."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sonosynth.errors import InputError
from sonosynth.images.volume_file import MASKS_SUBFOLDER

SYNTHETIC_NOTE = "Synthetic data made by SonoSynth, for research and teaching, not for diagnosis"


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A hidden name with the same ending to write to, which becomes `path` if the block ends well.

    Missing folders are made. An OSError in the block is reported as a failure to write `path`.
    """
    path = Path(path)
    partial = path.parent / f".partial-{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:]).lower()}"
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder: give the name of a file to write.")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror or error}): choose a writable folder with free space."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_replacing(output: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is one of the inputs, under any name or link, or a file of an input folder."""
    output = Path(output)
    if not output.exists():
        return
    for given in map(Path, filter(None, inputs)):
        read_from = [place for place in (given, given / MASKS_SUBFOLDER) if place.exists()]
        if any(output.samefile(place) or (output.is_file() and output.parent.samefile(place)) for place in read_from):
            raise InputError(f"{output} is also an input and would be replaced: choose another output name.")
