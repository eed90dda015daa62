import re

import pytest
import slicer

from host.application import CHECKOUT
from sonosynth import Tissue


@pytest.mark.usefixtures("module")
def test_the_manuals_example_runs(scan):
    pytest.importorskip("torch")
    (example,) = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / "slicer.md").read_text("utf-8"), re.DOTALL)
    exec(example, {"slicer": slicer})
    scan.update()
    assert scan.frame.probe.depth_mm == 120
    assert Tissue.STONE in scan.frame.tissues
