import types

import numpy as np
import pytest

from sonosynth.evaluation import perceptual


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_agrees_with_the_authors_package(monkeypatch):
    """With a random VGG16, so that nothing is downloaded."""
    lpips, timm, torch = (pytest.importorskip(name) for name in ("lpips", "timm", "torch"))
    import torchvision

    torch.manual_seed(0)
    layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    with torch.device("meta"):  # the classifier is not needed, and is slow to fill
        ours = timm.create_model(perceptual.LPIPS_BACKBONE)
    ours.features.load_state_dict(layers.state_dict(), assign=True)
    monkeypatch.setattr(torchvision.models, "vgg16", lambda **_: types.SimpleNamespace(features=layers))
    monkeypatch.setattr(perceptual, "pretrained", lambda _name: ours.eval())
    monkeypatch.setattr(perceptual, "_network", perceptual._network.__wrapped__)
    theirs = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)

    reference, *images = np.random.default_rng(0).integers(0, 256, (3, 48, 64), np.uint8)
    images = [images[0], images[1] // 4, reference]
    scaled = [torch.tensor(image / 127.5 - 1).float().expand(1, 3, -1, -1) for image in (reference, *images)]
    expected = [theirs(image, scaled[0]).item() for image in scaled[1:]]
    assert expected[0] > 1e-3
    assert perceptual.lpips_distances(images, reference) == pytest.approx(expected, rel=1e-3, abs=1e-8)
