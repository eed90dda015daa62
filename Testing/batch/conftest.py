import pytest
from blocks import ball, block_labels

from sonosynth import Tissue
from sonosynth.images.writing import write_segmentation


@pytest.fixture(scope="session")
def labels_bytes(tmp_path_factory):
    """Two small patients, as .seg.nrrd files."""
    folder = tmp_path_factory.mktemp("labels")
    for name, depth_mm in {"a": 50, "b": 80}.items():
        write_segmentation(block_labels((Tissue.SPLEEN, ball(depth_mm, 40)), spacing_mm=5.0), folder / f"{name}.nrrd")
    return {name: (folder / f"{name}.nrrd").read_bytes() for name in "ab"}


@pytest.fixture
def project(tmp_path, labels_bytes, monkeypatch):
    """The working folder, with a.seg.nrrd and b.seg.nrrd. Its name has a space and an accent."""
    folder = tmp_path / "étude 1"
    folder.mkdir()
    for name, content in labels_bytes.items():
        (folder / f"{name}.seg.nrrd").write_bytes(content)
    monkeypatch.chdir(folder)
    return folder
