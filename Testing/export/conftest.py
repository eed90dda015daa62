import pytest
from blocks import Block, ball

from sonosynth import Tissue


@pytest.fixture(scope="session")
def block():
    """A liver with a cyst of 40 mm."""
    return Block((Tissue.CYST, ball(60, 40)))


@pytest.fixture(scope="session")
def frames(block):
    return [block.frame(right_mm=right_mm) for right_mm in (0.0, 10.0, 20.0)]
