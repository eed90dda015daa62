import re

import slicer

from host.application import CHECKOUT


def test_the_manuals_example_runs(ui):
    page, names = (CHECKOUT / "docs" / "slicer-pseudo-ct.md").read_text("utf-8"), {"slicer": slicer}
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, names)
    assert 0 < names["rms_mm"] < 2
    assert names["pair"].us.array.shape == names["pair"].ct.array.shape
    assert (ui.rigid.checked, ui.message.text) == (True, "")
