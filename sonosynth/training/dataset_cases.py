"""The patients of a data set, and the split that each belongs to."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.errors import InputError
from sonosynth.images.reading import VOLUME_ENDINGS
from sonosynth.training.dataset import SPLITS

_HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Case:
    """`load` takes the seed of the generated details."""

    name: str
    split: str
    load: Callable[[int], Anatomy]


def cases_in(folder: Path, split_file: Path | None = None, seed: int = 0) -> list[Case]:
    """A case is a sub-folder with `labels.*`, `ct.*` or both, and `labels.json` if the labels need names.

    With a split file, only the cases that it lists are used. Without one, patients are dealt out by the seed.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give the folder that holds a sub-folder for each patient.")
    loaders = {path.name: loader for path in sorted(folder.iterdir()) if (loader := _loader(path)) is not None}
    if not loaders:
        raise InputError(f"{folder} holds no case: give each patient a sub-folder with labels.nii.gz or ct.nii.gz.")
    splits = _dealt(list(loaders), seed) if split_file is None else _listed(split_file)
    for name in splits.keys() - loaders.keys():
        raise InputError(f"{split_file} lists {name!r}, which is no case in {folder}: correct or remove the name.")
    return [Case(name, splits[name], loader) for name, loader in loaders.items() if name in splits]


def phantom_cases(count: int) -> list[Case]:
    """The last of two or more is for validation. Every other one is scanned without its CT."""
    splits = ["val" if number == count - 1 > 0 else "train" for number in range(count)]
    return [Case(f"phantom_{number + 1}", split, partial(_phantom, number + 1)) for number, split in enumerate(splits)]


def _phantom(number: int, seed: int) -> Anatomy:
    phantom = make_phantom(number)
    return Anatomy(phantom.labels, None if number % 2 else phantom.ct, seed=seed)


def _loader(folder: Path) -> Callable[[int], Anatomy] | None:
    if not folder.is_dir():
        return None
    labels, ct = (_named(folder, stem, ("", *VOLUME_ENDINGS)) for stem in ("labels", "ct"))
    if labels is None and ct is None:
        return None
    names = _named(folder, "labels", (".json",))
    return partial(_read, labels, ct, names)


def _read(labels: Path | None, ct: Path | None, names: Path | None, seed: int) -> Anatomy:
    return Anatomy.load(labels, ct, names, seed=seed)


def _named(folder: Path, stem: str, endings: Sequence[str]) -> Path | None:
    names = {stem + infix + ending for ending in endings for infix in ("", ".seg")}
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in names]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}: keep one.")
    return found[0] if found else None


def _dealt(names: list[str], seed: int) -> dict[str, str]:
    held_out = max(round(_HELD_OUT_SHARE * len(names)), 1)
    splits = (["train"] + ["val"] * held_out + ["test"] * held_out + ["train"] * len(names))[: len(names)]
    return dict(zip(names, np.random.default_rng(seed).permutation(splits).tolist(), strict=True))


def _listed(path: Path) -> dict[str, str]:
    form = 'write it as {"train": ["case", ...], "val": [...], "test": [...]}'
    try:
        listed = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {form}.") from error
    if not isinstance(listed, dict):
        raise InputError(f"{path} names no splits: {form}.")
    splits: dict[str, str] = {}
    for key, names in listed.items():
        split = key.strip().lower()
        if split not in SPLITS or not isinstance(names, list):
            raise InputError(f"{path} has an entry {key!r} that is not a split's list of cases: {form}.")
        for name in map(str, names):
            if splits.setdefault(name, split) != split:
                raise InputError(f"{path} puts {name!r} in both {splits[name]} and {split}: list each patient once.")
    return splits
