"""Whether a change of engine, weights or probe can work, found out before anything is changed."""

from __future__ import annotations

from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.optional import require
from sonosynth.scene.installing import missing_packages
from sonosynth.synthesis.engines import NETWORK_ENGINES, require_probe, required_packages
from sonosynth.synthesis.refiner import require_refiner_probe
from sonosynth.synthesis.weights_header import read_description
from USSimulationLib.controls import Controls

NETWORK_PACKAGES = ("torch", "safetensors")


def title_of(name: str) -> str:
    return str({"raycast": _("Ray-caster"), "pix2pix": "Pix2Pix", "sdm": "SDM", "refiner": _("Refine")}[name])


class MissingPackages(InputError):
    def __init__(self, engine: str, packages: list[str]) -> None:
        message = _("{engine} needs {names}: click Install, under Engine.")
        super().__init__(message.format(engine=title_of(engine), names=_(" and ").join(packages)))
        self.packages = packages


def require_sound_weights(engine: str, path: str | None) -> None:
    """Without torch, only the file's header can be read."""
    if path is None:
        return
    read_description(path, engine)
    if not missing_packages(NETWORK_PACKAGES):
        require(*NETWORK_PACKAGES, purpose=title_of(engine))
        from sonosynth.synthesis.weights import read_weights

        read_weights(path, engine)


def require_usable_engine(controls: Controls) -> None:
    if controls.engine in NETWORK_ENGINES:
        require_probe(controls.engine, controls.probe, controls.weights)
        if missing := missing_packages(required_packages(controls.engine, controls.weights)):
            raise MissingPackages(controls.engine, missing)
    if controls.refine:
        require_refiner_probe(controls.probe, controls.weights_of("refiner"))
        if missing := missing_packages(NETWORK_PACKAGES):
            raise MissingPackages("refiner", missing)
