"""What is to be run for a case, and the record by which a later run knows that it has been."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from sonosynth import __version__
from sonosynth.batch.options import Argument
from sonosynth.images.volume_file import unreadable

FORMAT_VERSION = 1
RECORD, PREVIEW = "batch-case.json", "preview.png"

_DETACHED_HEADERS = (".mhd", ".nhdr", ".hdr")
_LEFT_BY_FILE_BROWSERS = ("Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Call:
    """One command, which writes into `folder` of the case's own."""

    folder: Path
    command: tuple[str, ...]
    arguments: tuple[Argument, ...]

    def options(self, case_folder: Path = Path()) -> list[str]:
        return [argument.word(case_folder) for argument in self.arguments]

    def inputs(self) -> list[Path]:
        return [each.value for each in self.arguments if isinstance(each.value, Path) and each.value.is_absolute()]

    @property
    def output(self) -> Path:
        return Path(next(str(each.value) for each in self.arguments if each.flag == "--output"))


@dataclass(frozen=True)
class Plan:
    """A plan with a `problem` has no calls."""

    case: str
    calls: tuple[Call, ...]
    threads: int
    problem: str = ""

    def fingerprint(self) -> str:
        """Follows the inputs' names and contents, but not their place or dates, so that a project may be moved."""
        digests: dict[object, object] = {
            path: _digests(path) for path in {path for call in self.calls for path in call.inputs()}
        }
        calls = [
            [call.command, [(each.flag, digests.get(each.value) or _portable(each.value)) for each in call.arguments]]
            for call in self.calls
        ]
        return hashlib.sha256(json.dumps([__version__, self.threads, calls]).encode()).hexdigest()


@dataclass(frozen=True)
class Record:
    """`files` has the digest of each file that was written, and `results` the cells for the table."""

    fingerprint: str
    results: dict[str, str]
    files: dict[str, str]
    format_version: int = FORMAT_VERSION

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(asdict(self), indent=1), "utf-8")


def read_record(folder: Path) -> Record | None:
    try:
        record = Record(**json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return record if record.format_version == FORMAT_VERSION else None


def output_digests(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): _digest(path) for path in _files(folder) if path != folder / RECORD}


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file() and path.name not in _LEFT_BY_FILE_BROWSERS)


def _portable(value: str | Path | None) -> str | None:
    return value.as_posix() if isinstance(value, Path) else value


def _digests(path: Path) -> dict[str, str]:
    files = _files(path) if path.is_dir() else [path]
    if path.suffix.lower() in _DETACHED_HEADERS:  # the voxels lie beside it
        files = sorted(
            each for each in path.parent.iterdir() if each.name.startswith(f"{path.stem}.") and each.is_file()
        )
    return {file.relative_to(path.parent).as_posix(): _digest(file) for file in files}


def _digest(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(file, error) from error
