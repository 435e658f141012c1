"""The twin's compensators, on a rig that is written down here."""

from dataclasses import dataclass, replace

import h5py
import pytest
import torch
from torch import Tensor
from torch.nn import functional

from procam import ProcamError
from procam.baselines.compensation import twin
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.twin import TwinCompensator
from procam.baselines.training import Training

SIDE_PX = 32


@dataclass
class Held:
    inputs: Tensor
    captures: Tensor
    read: int = 0

    def __len__(self):
        return len(self.inputs)

    def __getitem__(self, indices):
        self.read += len(indices)
        return self.inputs[indices], self.captures[indices]


def smooth(count, side, seed):
    noise = torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(seed))
    return functional.interpolate(noise, SIDE_PX, mode="bilinear")


def pairs(count, seed, banding):
    """``banding`` is a ripple that differs from frame to frame, as under a rolling shutter."""
    inputs = ((smooth(count, 4, seed) + smooth(count, 16, seed + 1)) * 127.5).round() / 255
    light = functional.avg_pool2d(inputs**2.2, 3, 1, 1) * (0.4 + 0.5 * smooth(1, 5, 0)) + 0.05
    phases = 2.4 * torch.arange(count).view(-1, 1, 1, 1)
    ripple = 1 + banding * torch.sin(2.0 * torch.arange(SIDE_PX)[:, None] + phases)
    return Held(inputs, (light * ripple) ** (1 / 2.2))


def recorded(banding):
    train, mask = pairs(24, 1, banding), torch.ones(SIDE_PX, SIDE_PX, dtype=torch.bool)
    return CompensationData(
        train, pairs(4, 3, banding), train.captures[:1], mask, mask.shape, Training(steps=30)
    )


def fitted(data, iterations=twin.ITERATIONS):
    method = TwinCompensator(iterations)
    method.fit(data)
    return method


def test_a_twin_that_misfits_is_not_followed(monkeypatch):
    data, test = recorded(banding=0.12), pairs(8, 5, banding=0.12)
    wary = fitted(data)
    error = functional.mse_loss(wary.compensate(test.captures), test.inputs)
    assert not wary.trusts_twin
    assert data.train.read == len(data.train) + twin.FRAMES  # No lesson was the twin's.

    monkeypatch.setattr(twin, "TRUSTED_DB", 0)

    assert error < 0.9 * functional.mse_loss(fitted(data).compensate(test.captures), test.inputs)


def test_both_forms_share_one_fit_and_are_charged_for_it(tmp_path):
    data, desired = recorded(banding=0), pairs(2, 5, banding=0).captures
    data = replace(data, training=replace(data.training, checkpoints=tmp_path / "kept"))
    first = fitted(data)
    data.train.read = 0

    second = fitted(data)

    assert first.trusts_twin
    assert data.train.read == 0
    assert torch.equal(second.compensate(desired), first.compensate(desired))
    [path] = (tmp_path / "kept").glob("*.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["fit_s"] = 1000.0
    assert fitted(data, iterations=0).fit_s > 1000
    path.write_bytes(b"cut short")
    with pytest.raises(ProcamError, match="delete it"):
        fitted(data)
