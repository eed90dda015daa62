"""Slicer's .mrk.json: point lists and ROIs."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.landmarks import Landmarks, StoredPoints, to_ras
from sonosynth.images.outputs import atomic_path
from sonosynth.images.tables import read_text
from sonosynth.images.volume_file import LPS_TO_RAS
from sonosynth.images.writing import require_ending

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}
_STATUSES = ("defined", "undefined", "preview", "missing")


def read_markups_points(path: Path) -> StoredPoints:
    with _as_markups(path):
        markup = _only_markup(path, roi=False)
        frame, mm = _frame_and_unit(path, markup)
        points = [
            _numbers(point["position"], 3) * mm if _is_placed(path, point) else np.full(3, math.nan)
            for point in markup["controlPoints"]
        ]
        names = [str(point.get("label") or "") for point in markup["controlPoints"]]
    return StoredPoints([point.tolist() for point in points], names, frame)


def read_roi(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """`roi_to_ras`, which places the box's centre and turns its axes, and the box's size in millimetres."""
    path = Path(path)
    with _as_markups(path):
        markup = _only_markup(path, roi=True)
        frame, mm = _frame_and_unit(path, markup)
        roi_to_frame = np.eye(4)
        roi_to_frame[:3, :3] = _numbers(markup.get("orientation", np.eye(3).ravel()), 9).reshape(3, 3)
        roi_to_frame[:3, 3] = _numbers(markup["center"], 3) * mm
        size_mm = _numbers(markup["size"], 3) * mm
    return (LPS_TO_RAS @ roi_to_frame if frame == "lps" else roi_to_frame), size_mm


def write_landmarks(landmarks: Landmarks, path: str | Path) -> None:
    require_ending(path, ".mrk.json")
    points = [
        {"label": name, "position": point.tolist()} if placed else {"label": name, "positionStatus": "undefined"}
        for name, point, placed in zip(
            landmarks.names, to_ras(landmarks.points_ras, "lps"), landmarks.placed, strict=True
        )
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    with atomic_path(path) as partial:
        partial.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=1) + "\n", encoding="utf-8")


@contextmanager
def _as_markups(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}): save it again from Slicer.") from error
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "an entry is damaged"
        raise InputError(f"{path} is not a Slicer markups file ({cause}): save it again from Slicer.") from error


def _only_markup(path: Path, roi: bool) -> dict[str, Any]:
    markups = json.loads(read_text(path))["markups"]
    found = [each for each in markups if (each["type"].upper() == "ROI") == roi and (roi or each.get("controlPoints"))]
    kind = "ROI" if roi else "list of points"
    if len(found) != 1:
        raise InputError(f"{path} holds {'more than one' if found else 'no'} {kind}: save one {kind} from Slicer.")
    return found[0]


def _is_placed(path: Path, point: dict[str, Any]) -> bool:
    status = point.get("positionStatus", "defined" if "position" in point else "undefined").strip().lower()
    if status not in _STATUSES:
        raise InputError(f"{path} has a point whose status is {status!r}: save it again from Slicer.")
    return status == "defined"


def _frame_and_unit(path: Path, markup: dict[str, Any]) -> tuple[str, float]:
    """The format's defaults are LPS and millimetres."""
    frame, unit = markup.get("coordinateSystem", "LPS").strip(), markup.get("coordinateUnits", "mm")
    unit = (unit[0] if isinstance(unit, list) else unit).strip()
    if frame.lower() not in ("ras", "lps") or unit.lower() not in _MM_PER_UNIT:
        raise InputError(f"{path} is in {frame!r} and {unit!r}: save it in LPS or RAS, and in mm.")
    return frame.lower(), _MM_PER_UNIT[unit.lower()]


def _numbers(values: Any, count: int) -> np.ndarray:
    numbers = np.array(values, float)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError
    return numbers
