"""MNI tag point files. Their world is RAS."""

from __future__ import annotations

import re
from pathlib import Path

from sonosynth.errors import InputError
from sonosynth.images.landmarks import StoredPoints
from sonosynth.images.tables import read_text

_COMMENT_OUTSIDE_QUOTES = re.compile(r'("[^"\n]*")|[%#].*')
_HEADER = re.compile(r"MNI\s+Tag\s+Point\s+File\s+Volumes\s*=\s*([12])\s*;\s*Points\s*=", re.IGNORECASE)
_WORD = re.compile(r'"[^"\n]*"|;|[^\s;]+')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_tag_points(path: Path, volume: int | None) -> StoredPoints:
    """`volume` chooses the first or the second point of each record, if the file has two."""
    text = _COMMENT_OUTSIDE_QUOTES.sub(r"\1", read_text(path).replace("\N{MINUS SIGN}", "-"))
    header = _HEADER.search(text)
    if header is None:
        raise InputError(f"{path} is not an MNI tag file: it must open with `MNI Tag Point File`, Volumes and Points.")
    volumes = int(header[1])
    if volumes == 2 and volume not in (1, 2):
        raise InputError(f"{path} holds the points of two volumes: say which to read, 1 or 2.")
    first = 3 if volumes == volume == 2 else 0
    points, names, ended = [], [], False
    for number, line in enumerate(text[header.end() :].split("\n"), text.count("\n", 0, header.end()) + 1):
        words = _WORD.findall(line)
        if ended and words:
            raise InputError(f"{path}, line {number}: there is more after the closing semicolon: move it to the end.")
        if words[-1:] == [";"]:
            ended, words = True, words[:-1]
        while words:
            count = next((index for index, word in enumerate(words) if not _NUMBER.fullmatch(word)), len(words))
            if count not in (3 * volumes, 3 * volumes + 3):  # a weight, a structure and a patient may follow
                raise InputError(
                    f"{path}, line {number}: a point has {count} numbers: give {3 * volumes}, with spaces between "
                    "them and points for decimals, then any label in quotes."
                )
            points.append([float(word) for word in words[first : first + 3]])
            names.append("".join(words[count : count + 1]).strip('"'))
            words = words[count + 1 :]
    if not ended:
        raise InputError(f"{path} has no closing semicolon, so it may be cut short: copy it again, or add one.")
    return StoredPoints(points, names, "ras")
