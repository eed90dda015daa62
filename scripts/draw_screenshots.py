"""Draw Resources/Screenshots and the Sample Data thumbnails in the test host.

PYTHONPATH=Testing python scripts/draw_screenshots.py [MODULE ...]
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer
from PIL import Image, ImageQt

from host import user, views
from host.application import CHECKOUT, VIEW_PIXELS
from host.pythonqt import to_qt

PANEL_WIDTH = 500


def simulation(module: Any) -> Sequence[Any]:
    ui, shown = module.panel.ui, (views.SliceView("Red"), views.ThreeDView())
    for button in (ui.load_sample, ui.view_right_kidney, ui.refine_choice):
        user.click(button)
    save_thumbnail("USSimulation", shown[0].picture())
    user.click(ui.overlay)
    return shown


def lesion_editor(module: Any) -> Sequence[Any]:
    ui, shown = module.panel.ui, (views.SliceView("Red"), views.SliceView("Green"))
    user.click(ui.load_sample)
    for kind in ("Stone", "Cyst", "Liver tumor"):
        user.choose(ui.kind, kind)
        user.click(ui.add_automatically)
    slicer.app.applicationLogic().GetSliceLogicByLayoutName("Green").FitSliceToBackground()
    shown[1].node.JumpSliceByOffsetting(*module.logic.rows()[-1].size.centre_ras)
    return shown


def pseudo_ct(module: Any) -> Sequence[Any]:
    ui, view = module.panel.ui, views.SliceView("Green")
    user.click(ui.load_sample)
    overlay = view.picture()
    save_thumbnail("USPseudoCT", overlay)
    user.click(ui.run)
    user.wait_until(lambda: not ui.cancel.visible)
    pictures = [overlay, view.picture()]
    view.close()
    return pictures


def save_thumbnail(name: str, picture: np.ndarray) -> None:
    thumbnail = Image.fromarray(picture).crop((0, 27, 640, 453)).resize((192, 128), Image.Resampling.LANCZOS)
    thumbnail.quantize(64).save(CHECKOUT / name / "Resources" / "Icons" / f"{name}Sample.png", optimize=True)


def draw(name: str, use: Callable[[Any], Sequence[Any]]) -> None:
    holder = slicer.app.load_module(name).widgetRepresentation()
    holder.show()
    holder.enter()
    shown = use(holder.self())
    width, height = VIEW_PIXELS
    holder.resize(PANEL_WIDTH, 2 * height)
    user.idle()
    panel = ImageQt.fromqpixmap(to_qt(holder).grab())
    sheet = Image.new("RGB", (panel.width + width, panel.height))
    sheet.paste(panel)
    for row, view in enumerate(shown):
        picture = view if isinstance(view, np.ndarray) else view.picture()
        sheet.paste(Image.fromarray(picture), (panel.width, panel.height // 2 + (row - 1) * height))
        if view is not picture:
            view.close()
    sheet.save(CHECKOUT / "Resources" / "Screenshots" / f"{name}.jpg", quality=85)
    slicer.app.unload_modules()
    slicer.app.close_scene()


if __name__ == "__main__":
    uses = {"USSimulation": simulation, "USLesionEditor": lesion_editor, "USPseudoCT": pseudo_ct}
    for module_name in sys.argv[1:] or uses:
        draw(module_name, uses[module_name])
