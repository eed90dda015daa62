"""The trained weights that come with SonoSynth. Each has a model card beside it."""

from __future__ import annotations

from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "models"


def shipped_weights(kind: str) -> Path:
    return FOLDER / f"{kind}.safetensors"


def weights_or_shipped(kind: str, weights: str | Path | None) -> Path:
    return shipped_weights(kind) if weights is None else Path(weights)
