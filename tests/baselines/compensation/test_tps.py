import numpy as np
import torch
from scipy.interpolate import RBFInterpolator

from procam.baselines.compensation import tps
from procam.baselines.compensation.tps import PixelSplines

COLOURS = torch.cartesian_prod(*[torch.tensor(tps.LEVELS) / 255] * 3)


def test_each_pixel_is_scipys_thin_plate_spline(monkeypatch):
    monkeypatch.setattr(tps, "TILE_VALUES", {"cpu": 2 * 125**2})
    generator = torch.Generator().manual_seed(0)
    mixing = 0.6 * torch.eye(3) + 0.15 * torch.rand(5, 3, 3, generator=generator)
    centres = (0.02 + mixing @ COLOURS.T**2.2) ** (1 / 2.2)
    asked = 0.2 + 0.6 * torch.rand(5, 3, 9, generator=generator)

    found = PixelSplines(centres, COLOURS)(asked)

    for pixel in range(5):
        spline = RBFInterpolator(centres[pixel].T.numpy(), COLOURS.numpy(), smoothing=tps.SMOOTHING)
        # Half a code allows for float32, and for the ridge on the slopes, which SciPy lacks.
        assert np.abs(found[pixel].T.numpy() - spline(asked[pixel].T.numpy())).max() < 0.002


def test_dead_and_saturated_pixels_give_finite_inputs():
    saturated = (3 * COLOURS.T).clamp(max=1)
    red_only = COLOURS.T * torch.tensor([[1], [0], [0]])
    centres = torch.stack([torch.zeros(3, 125), saturated, red_only])

    found = PixelSplines(centres, COLOURS)(torch.tensor([0.5, 0, 0]).view(1, 3, 1).repeat(3, 1, 1))

    assert found.isfinite().all()
    assert torch.allclose(found[2, :, 0], torch.tensor(0.5), atol=0.01)
