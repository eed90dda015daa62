import json
import subprocess
import sys

import pytest

from sonosynth.errors import InputError

torch = pytest.importorskip("torch")

from safetensors.torch import save_file  # noqa: E402

from sonosynth.synthesis.devices import choose_device  # noqa: E402
from sonosynth.synthesis.weights import load_network, read_weights, save_weights  # noqa: E402


def build(settings):
    return torch.nn.Sequential(torch.nn.Conv2d(2, settings["width"], 3), torch.nn.BatchNorm2d(settings["width"]))


@pytest.fixture
def network():
    return build({"width": 4}).to(memory_format=torch.channels_last)


@pytest.fixture
def path(tmp_path, network):
    save_weights(tmp_path / "é w.safetensors", network, "pix2pix", {"width": 4}, {"patients": ["Zoë"]})
    return tmp_path / "é w.safetensors"


def refusal(path, kind="pix2pix"):
    with pytest.raises(InputError) as raised:
        load_network(path, kind, build)
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_weights_come_back_with_their_settings_and_provenance(path, network):
    loaded, settings, provenance = load_network(path, "pix2pix", build)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
    assert (settings, provenance, loaded.training) == ({"width": 4}, {"patients": ["Zoë"]}, False)


def test_the_header_is_read_without_torch(path):
    script = (
        "import sys; sys.modules['torch'] = None; from sonosynth.synthesis.weights_header import read_description;"
        "print(read_description(sys.argv[1], 'pix2pix')[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == "{'width': 4}"


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path)


def test_no_changed_byte_gives_other_weights_or_settings(path, network):
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            loaded, settings, _ = load_network(path, "pix2pix", build)
        except InputError:
            continue
        assert settings == {"width": 4}
        torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)


def test_another_kind_is_refused_by_name(path):
    assert "is a pix2pix file: give a sdm file" in refusal(path, "sdm")


@pytest.mark.parametrize("settings", [{"width": 5}, {}, {"width": "four"}])
def test_weights_that_do_not_fit_their_settings_are_refused(path, network, settings):
    save_weights(path, network, "pix2pix", settings, {})
    assert "does not fit" in refusal(path)


def test_weights_that_are_not_numbers_are_refused(path, network):
    network[0].bias.data[0] = float("nan")
    save_weights(path, network, "pix2pix", {"width": 4}, {})
    assert "not finite" in refusal(path)


def test_other_files_are_refused(path, network):
    torch.save(network.state_dict(), path)
    assert "not a safetensors file" in refusal(path)
    save_file({"weight": torch.ones(2)}, path)
    assert "no readable SonoSynth description" in refusal(path)
    save_file({"weight": torch.ones(2)}, path, {"sonosynth": json.dumps({"format_version": 2})})
    assert "format version 2" in refusal(path)
    assert "not a file" in refusal(path.parent)
    assert "not a file" in refusal(path.parent / "absent")


def test_tensors_outlive_their_file(path, network):
    tensors, _, _ = read_weights(path, "pix2pix")
    path.write_bytes(b"")
    assert torch.equal(tensors["0.weight"], network[0].weight)


def test_the_device_is_one_that_works():
    assert torch.ones(1, device=choose_device()).item() == 1
    assert choose_device(" CPU").type == "cpu"
    with pytest.raises(InputError, match="cuda:99 is absent"):
        choose_device("cuda:99")
    with pytest.raises(InputError, match="give auto, cpu"):
        choose_device("quantum")
