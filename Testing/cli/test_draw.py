import numpy as np
import pytest
from PIL import Image

from sonosynth import Simulator
from sonosynth.acoustics.settings import ScanSettings
from sonosynth.cli.main import main
from sonosynth.probe.geometry import Probe
from sonosynth.scanning.drawing_request import DrawingRequest, write_request

KNOBS = {"seed": 3, "probe": Probe(depth_mm=120), "settings": ScanSettings(gain_db=4, tgc_db=(0, 3, -2))}


@pytest.fixture(scope="module")
def inputs(sample_anatomy):
    simulator = Simulator(sample_anatomy, **KNOBS)
    return simulator.sample(simulator.standard_view("liver"))


@pytest.fixture
def request_file(inputs, tmp_path):
    write_request(DrawingRequest(inputs, **KNOBS), tmp_path / "request.npz")
    return tmp_path / "request.npz"


def test_a_request_is_drawn_as_the_simulator_would_draw_it(sample_anatomy, inputs, request_file, tmp_path, capsys):
    pytest.importorskip("torch")
    assert main(["draw", request_file, "-o", tmp_path / "polar.png"]) == 0
    expected = Simulator(sample_anatomy, "sdm", **KNOBS).render(inputs.probe_to_ras).polar
    assert np.array_equal(Image.open(tmp_path / "polar.png"), expected)
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1] == f"step {len(lines)} of {len(lines)}"


@pytest.mark.parametrize(
    "changes", [None, {"format_version": 2}, {"knobs": "{}"}, {"tissues": np.full((256, 256), 200, np.uint8)}]
)
def test_a_damaged_request_is_refused(request_file, tmp_path, capsys, changes):
    if changes is None:
        request_file.write_bytes(request_file.read_bytes()[:5000])
    else:
        with np.load(request_file) as stored:
            arrays = dict(stored)
        np.savez(request_file, **arrays | changes)
    assert main(["draw", request_file, "-o", tmp_path / "polar.png"]) == 2
    assert "request.npz is not a whole drawing request" in capsys.readouterr().err
