"""Installing what the networks need into Slicer's Python. Slicer asks the user before each download."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib import import_module, invalidate_caches
from importlib.metadata import version
from importlib.util import find_spec
from subprocess import CalledProcessError

import slicer
from packaging.specifiers import SpecifierSet
from slicer.i18n import tr as _

from sonosynth.errors import InputError
from sonosynth.optional import TORCH_FOR_MONAI

_VERSIONS = {"torch": ">=2.2," + TORCH_FOR_MONAI.removeprefix("torch"), "monai": ">=1.4"}


def missing_packages(packages: Iterable[str]) -> list[str]:
    """Imports none of them."""
    return [package for package in packages if find_spec(package) is None]


def install_packages(packages: Sequence[str]) -> None:
    """Raises InputError unless all are there afterwards. torch comes first, or pip would choose a build of its own."""
    try:
        if "torch" in missing_packages(packages):
            _install_torch()
        elif "monai" in packages:
            _require_torch_for_monai()
        if others := [package + _VERSIONS.get(package, "") for package in missing_packages(packages)]:
            import_module("slicer.packaging").pip_ensure(others, requester="SonoSynth")
    except CalledProcessError as error:
        raise InputError(
            _("The installation failed: check the network and the free space, and see the Python console.")
        ) from error
    except RuntimeError as error:  # how pip_ensure says that the user declined
        raise InputError(_("The installation did not go ahead: {cause}.").format(cause=error)) from error
    finally:
        invalidate_caches()
    _require(packages)


def _install_torch() -> None:
    """The PyTorch extension chooses the build that suits the graphics driver."""
    try:
        logic = import_module("PyTorchUtils").PyTorchUtilsLogic()
    except ImportError:
        if slicer.app.extensionsManagerModel().installExtensionFromServer("PyTorch", False):
            raise InputError(
                _("The PyTorch extension is installed: restart Slicer, and click Install again.")
            ) from None
        raise InputError(_("torch comes through the PyTorch extension: add it in the Extensions Manager.")) from None
    logic.installTorch(askConfirmation=True, torchVersionRequirement=_VERSIONS["torch"])
    invalidate_caches()
    _require(["torch"])


def _require_torch_for_monai() -> None:
    if not SpecifierSet(_VERSIONS["torch"]).contains(found := version("torch"), prereleases=True):
        message = _(
            "MONAI does not work with torch {found}: uninstall torch in the PyTorch Utils module, restart Slicer, "
            "and click Install again."
        )
        raise InputError(message.format(found=found))


def _require(packages: Sequence[str]) -> None:
    if missing := missing_packages(packages):
        raise InputError(_("Not installed: {names}. Click Install to try again.").format(names=", ".join(missing)))
