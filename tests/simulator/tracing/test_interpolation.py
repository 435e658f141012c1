import numpy as np
import pytest
import torch

from procam.simulator.mitsuba.runtime import activate
from procam.simulator.pyramid import Pyramid
from procam.simulator.scene.build import build_scene
from procam.simulator.tracing import keys
from procam.simulator.tracing.nodes import build_nodes
from procam.simulator.tracing.sums import Sums


@pytest.fixture
def upsampled(make_setup):
    """Takes an 8×8 image to 16×16 pixels that see surfaces, all facing them, at ``depth_m``."""

    def run(image, depth_m):
        activate()
        setup = make_setup({"shape": "rectangle", "size_m": (1, 1)})
        sums = np.tile(np.float32([1, 0, 0, 0, 1, 1, 1, 1]), (256, 1))
        sums[:, 1] = depth_m.ravel()
        fragments = Sums(keys.fragment(np.arange(256), 0, 0), sums)
        nodes = build_nodes(fragments, build_scene(setup), setup.camera.lens(), Pyramid(16, 16, 2))
        return nodes.unpooling.steps[1](image.reshape(1, 64, 1)).view(16, 16)

    return run


def test_on_a_plane_light_is_handed_down_bilinearly(upsampled):
    image = torch.rand(8, 8, generator=torch.Generator().manual_seed(0))

    expected = torch.nn.functional.interpolate(image[None, None], scale_factor=2, mode="bilinear")

    # A node's parent counts for a thousandth more.
    torch.testing.assert_close(upsampled(image, np.ones(256)), expected[0, 0], atol=2e-3, rtol=0)


def test_no_light_crosses_a_step_in_depth(upsampled):
    lit_on_the_left = (torch.arange(8) < 4).float().repeat(8, 1)

    found = upsampled(lit_on_the_left, np.tile(np.where(np.arange(16) < 8, 1.0, 2.0), (16, 1)))

    torch.testing.assert_close(found, (torch.arange(16) < 8).float().repeat(16, 1))
