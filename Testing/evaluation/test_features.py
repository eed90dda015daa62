import sys

import numpy as np
import pytest
from PIL import Image

from sonosynth.errors import InputError
from sonosynth.evaluation import features
from sonosynth.evaluation.features import inception_features

IMAGES = np.random.default_rng(0).integers(0, 256, (9, 256, 256), np.uint8)


@pytest.fixture(autouse=True)
def _no_remembered_network():
    yield
    features._network.cache_clear()


@pytest.mark.parametrize("images", [[], IMAGES[0], IMAGES / 255, IMAGES[..., None]])
def test_only_grey_8_bit_images_are_taken(images):
    with pytest.raises(InputError, match="grey 8-bit"):
        inception_features(images)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"timm is missing.*pip install.* timm"):
        inception_features(IMAGES)


def test_features_are_the_mean_of_mixed_6e_in_the_whole_network(monkeypatch):
    """With random weights, so that nothing is downloaded."""
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    create_model = timm.create_model
    whole = create_model(features.BACKBONE).eval()
    for layer in whole.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight, generator=torch.Generator().manual_seed(0))

    def with_the_same_weights(name, **options):
        network = create_model(name, **options | {"pretrained": False})
        assert not network.load_state_dict(whole.state_dict(), strict=False).missing_keys
        return network

    monkeypatch.setattr(timm, "create_model", with_the_same_weights)
    maps = []
    whole.Mixed_6e.register_forward_hook(lambda _layer, _input, output: maps.append(output))
    resized = Image.fromarray(IMAGES[-1].astype(np.float32)).resize((299, 299), Image.Resampling.BILINEAR)
    with torch.no_grad():
        whole(torch.tensor(np.tile(np.asarray(resized) / 127.5 - 1, (1, 3, 1, 1))))

    result = inception_features(IMAGES)
    assert result.shape == (9, 768)
    assert np.allclose(result[-1], maps[0].mean(dim=(0, 2, 3)).numpy(), rtol=1e-3, atol=1e-4)
    assert not np.allclose(result[-1], result[0], rtol=1e-3, atol=1e-4)
