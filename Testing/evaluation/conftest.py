from collections import Counter

import numpy as np
import pytest

from sonosynth.evaluation import features, perceptual


@pytest.fixture
def stand_in_judges(monkeypatch):
    """Cheap measures in place of Inception and VGG16. Counts the images that each is asked about."""
    asked = Counter()

    def inception_features(images):
        asked["inception"] += len(images)
        return np.array([[image.mean(), image.std(), image.max()] for image in images]) / 255

    def lpips_distances(images, reference):
        asked["lpips"] += len(images)
        return [np.abs(image / 255 - reference / 255).mean() for image in images]

    monkeypatch.setattr(features, "inception_features", inception_features)
    monkeypatch.setattr(perceptual, "lpips_distances", lpips_distances)
    return asked
