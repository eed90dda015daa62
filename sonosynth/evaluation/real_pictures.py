"""From a folder of a scanner's pictures and clips to the layout that `real_fans` reads."""

from __future__ import annotations

import csv
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.evaluation.fan_finding import find_fan, without_marks
from sonosynth.evaluation.real_fans import TISSUE, Fan
from sonosynth.evaluation.screen_files import read_screens
from sonosynth.images.outputs import atomic_path
from sonosynth.scanning.gallery import gallery

FORMAT_VERSION = 1
MOST_FILES, MOST_FRAMES = 5000, 3000
SHEET_FILE = "found.png"

_VALIDATION_SHARE = 0.15
_TILE_SIZE, _MOST_TILES, _TILES_ACROSS = (400, 300), 24, 4
_NAMED_FILES = 10
_OUTLINE, _DROPPED_TINT = (0, 255, 0), (1.0, 0.3, 0.3)

Record = dict[str, object]


@dataclass(frozen=True)
class FoundFans:
    """`skipped` maps each file that was left out to the cause."""

    frames: int
    files: int
    skipped: dict[str, str]
    sheet: Path

    def summary(self) -> str:
        lines = [f"Found a fan in {self.files} of {self.files + len(self.skipped)} files: {self.frames} frames."]
        lines += [f"Left out {name}: {cause}." for name, cause in islice(self.skipped.items(), _NAMED_FILES)]
        if len(self.skipped) > _NAMED_FILES:
            lines.append(f"Left out {len(self.skipped) - _NAMED_FILES} more: see skipped.csv.")
        return "\n".join([*lines, f"Check {self.sheet}: the fan is outlined in green, and what is red was dropped."])


def collect_fans(source: Path, output: Path) -> FoundFans:
    """Writes index.csv, images/, masks/, skipped.csv and found.png. `source` is a file, or a folder of any depth."""
    paths = _files(source, output)
    shown = {paths[number] for number in np.linspace(0, len(paths) - 1, _MOST_TILES).round().astype(int)}
    by_file: list[list[Record]] = []
    skipped: dict[str, str] = {}
    tiles: dict[str, np.ndarray] = {}
    for path in paths:
        name = path.name if path == source else path.relative_to(source).as_posix()
        frames = sum(map(len, by_file))
        try:
            if frames >= MOST_FRAMES:
                raise InputError(f"the limit of {MOST_FRAMES} frames was reached")
            screens = read_screens(path)
            greys = [np.asarray(Image.fromarray(screen).convert("L")) for screen in screens]
            fan, inside = _fan_of(greys)
        except InputError as error:
            skipped[name] = str(error).rstrip(".")
            continue
        by_file.append([])
        for number, (screen, grey) in enumerate(zip(screens, greys, strict=True)):
            cleaned, kept = without_marks(screen, grey, inside)
            by_file[-1].append(_write_frame(output, f"{frames + number:05}", cleaned, kept, fan) | {"source": name})
            if number == 0 and (path in shown or not tiles):
                tiles[f"{len(by_file)}: {path.name[-24:]}"] = _tile(grey, inside, kept)
    if not by_file:
        name, cause = next(iter(skipped.items()))
        raise InputError(f"{source} holds no fan ({name}: {cause}): give B-mode pictures of a convex probe.")
    _save(gallery(tiles, _TILES_ACROSS), output / SHEET_FILE)
    _write_csv(output / "skipped.csv", ["file", "cause"], [{"file": n, "cause": c} for n, c in skipped.items()])
    records = _with_splits(by_file)
    _write_csv(output / "index.csv", list(records[0]), records)
    return FoundFans(sum(map(len, by_file)), len(by_file), skipped, output / SHEET_FILE)


def _files(source: Path, output: Path) -> list[Path]:
    if not source.exists():
        raise InputError(f"{source} does not exist: give a folder of pictures or clips.")
    if source.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output} holds the pictures, which could be replaced: choose another output folder.")
    if any((output / name).exists() for name in ("index.csv", "images")) and not (output / "skipped.csv").exists():
        raise InputError(f"{output} holds other images, which would be replaced: choose an empty folder.")
    if source.is_file():
        return [source]
    found = (
        path
        for path in source.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(source).parts)
        and not path.resolve().is_relative_to(output.resolve())
    )
    paths = sorted(islice(found, MOST_FILES + 1))
    if not 0 < len(paths) <= MOST_FILES:
        held = f"over {MOST_FILES} files" if paths else "no files"
        raise InputError(f"{source} holds {held}: give a folder of up to {MOST_FILES} pictures or clips.")
    return paths


def _fan_of(greys: list[np.ndarray]) -> tuple[Fan, np.ndarray]:
    """In a clip's mean, shadows that move are filled in."""
    if len({grey.shape for grey in greys}) > 1:
        raise InputError("its frames differ in size")
    return find_fan(np.rint(np.mean(greys, axis=0, dtype=np.float32)).astype(np.uint8))


def _write_frame(output: Path, name: str, grey: np.ndarray, kept: np.ndarray, fan: Fan) -> Record:
    ((rows, columns),) = ndimage.find_objects((kept | (grey > 0)).astype(np.uint8))
    if not (output / "skipped.csv").exists():  # marks the folder as ours, should this run be cut short
        _write_csv(output / "skipped.csv", ["file", "cause"], [])
    _save(grey[rows, columns], output / "images" / f"{name}.jpg")
    _save(kept[rows, columns] * np.uint8(TISSUE), output / "masks" / f"{name}.png")
    fan = replace(fan, apex_x=fan.apex_x - columns.start, apex_y=fan.apex_y - rows.start)
    greys = grey[kept] if kept.any() else grey
    figures = {**asdict(fan), "fan_p01": np.percentile(greys, 1), "fan_mean": greys.mean()}
    rounded = {column: round(float(figure), 2) for column, figure in figures.items()}
    return {"id": name, "split": "train", "fan_ok": 1, **rounded, "has_mass": 0, "format_version": FORMAT_VERSION}


def _with_splits(by_file: list[list[Record]]) -> list[Record]:
    """The last files validate, or the end of a lone clip. A lone picture serves for both."""
    groups = by_file if len(by_file) > 1 else [[record] for record in by_file[0]]
    held_out = max(round(_VALIDATION_SHARE * len(groups)), 1)
    training = [record for group in groups[:-held_out] or groups for record in group]
    return training + [record | {"split": "val"} for group in groups[-held_out:] for record in group]


def _tile(grey: np.ndarray, inside: np.ndarray, kept: np.ndarray) -> np.ndarray:
    rgb = np.where(kept[..., None], grey[..., None], (40 + 0.8 * grey[..., None]) * _DROPPED_TINT).astype(np.uint8)
    rgb[ndimage.maximum_filter(inside, 1 + 2 * (1 + len(grey) // 400)) & ~inside] = _OUTLINE
    return np.asarray(ImageOps.pad(Image.fromarray(rgb), _TILE_SIZE))


def _save(pixels: np.ndarray, path: Path) -> None:
    """Not by `write_picture`, which would call these real pictures synthetic."""
    with atomic_path(path) as partial:
        Image.fromarray(pixels).save(partial, quality=98)


def _write_csv(path: Path, columns: list[str], records: list[Record]) -> None:
    def as_text(cell: object) -> object:
        """A spreadsheet would run a file name that looks like a formula."""
        return f"./{cell}" if isinstance(cell, str) and cell[:1] in "=+-@\t\r" else cell

    with atomic_path(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({column: as_text(cell) for column, cell in record.items()} for record in records)
