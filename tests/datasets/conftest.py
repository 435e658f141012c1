import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def picture():
    """Makes a smooth picture that is unlike those of other seeds."""

    def make(seed, size=(96, 64)):
        grid = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
        return Image.fromarray(grid).resize(size, Image.Resampling.BICUBIC)

    return make


@pytest.fixture
def photos(tmp_path, picture):
    """A folder of six distinct pictures."""
    folder = tmp_path / "my photos"
    folder.mkdir()
    for seed in range(6):
        picture(seed).save(folder / f"{seed}.png")
    return folder
