"""The widgets that both modules put around a network: its weights, installing its packages, and its progress."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import slicer
from slicer.i18n import tr as _

from sonosynth.scene.dialogs import weights_to_open
from sonosynth.scene.installing import install_packages, missing_packages
from sonosynth.scene.panels import Panel, Widget


class WeightsRow:
    """The widgets `NAME_file`, `NAME_browse` and `NAME_shipped`. An empty path stands for the shipped weights."""

    def __init__(self, panel: Panel, name: str, title: str, on_choice: Callable[[str], None]) -> None:
        self._panel, self._title, self._on_choice = panel, title, on_choice
        self._file, self._shipped = getattr(panel.ui, f"{name}_file"), getattr(panel.ui, f"{name}_shipped")
        panel.on_click(getattr(panel.ui, f"{name}_browse"), self._browse)
        panel.on_click(self._shipped, lambda: on_choice(""))

    def show(self, path: str | None) -> None:
        self._file.text, self._shipped.enabled = path or "", bool(path)

    def _browse(self) -> None:
        title = _("Weights for {network}").format(network=self._title)
        if path := weights_to_open(self._panel.widget, title, self._file.text):
            self._on_choice(path)


class InstallButton:
    """The widget `install`, which is there while any of the packages is missing."""

    def __init__(self, panel: Panel, packages: Sequence[str], on_installed: Callable[[], None]) -> None:
        self.missing = missing_packages(packages)
        self.is_installing = False
        self._panel, self._on_installed = panel, on_installed
        panel.on_click(panel.ui.install, self._install)

    @property
    def status(self) -> str:
        text = _("Installing. This can take several minutes; the Python console shows the log.")
        return str(text) if self.is_installing else ""

    def show(self) -> None:
        button = self._panel.ui.install
        button.visible, button.enabled = bool(self.missing), not self.is_installing
        button.text = _("Install {names}…").format(names=", ".join(self.missing))

    def show_progress(self, bar: Widget, cancel: Widget, steps: tuple[int, int] | None) -> None:
        """Of installing, or of a child process that has made `steps`."""
        cancel.visible, bar.visible = steps is not None, steps is not None or self.is_installing
        done, total = steps or (0, 0)
        bar.setRange(0, total)  # with no total, it just shows that work goes on
        bar.value = done

    def _install(self) -> None:
        self.is_installing = True
        self._panel.redraw()
        slicer.app.processEvents()
        try:
            install_packages(self.missing)
        finally:
            self.is_installing, self.missing = False, missing_packages(self.missing)
        self._on_installed()
