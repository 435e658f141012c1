import zlib

import numpy as np
import pytest
import torch


@pytest.fixture(scope="session")
def reference(shared_data):
    """Inputs of the authors' modules, and what those made of them."""
    with np.load(shared_data / "reference" / "networks.npz") as arrays:
        return {name: torch.from_numpy(values) for name, values in arrays.items()}


@pytest.fixture(scope="session")
def reference_weight():
    """Draws the weight that the authors' modules were given, from its official key."""

    def draw(key, shape):
        if key.endswith("affine_mat"):
            return torch.tensor([[[0.7, 0.05, 0.1], [-0.04, 0.8, -0.05]]])
        values = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
        if key.endswith("weight"):
            values *= (0.3 if "grid_refine_net" in key else 1) / np.sqrt(values[0].size)
        else:
            values *= 0.01 if key.endswith("theta") else 0.02
        return torch.from_numpy(values).float()

    return draw


@pytest.fixture(scope="session")
def with_reference_weights(reference_weight):
    @torch.no_grad()
    def fill(network):
        for key, parameter in network.named_parameters():
            parameter.copy_(reference_weight(key, parameter.shape))
        return network

    return fill
