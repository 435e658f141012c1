import itertools

import torch
from PIL import Image

from procam import Setup
from procam.simulator.verification.cache import RenderCache


def test_a_render_is_reused_until_anything_that_shaped_it_changes(tmp_path):
    texture = tmp_path / "wall.png"
    device = {"width_px": 4, "height_px": 4, "fov_x_deg": 20}
    device |= {"position_m": [0, 0, 1], "look_at_m": [0, 0, 0]}
    wall = {"shape": "rectangle", "size_m": [1, 1], "material": {"albedo": texture}}
    setup = Setup(projector=device, camera=device, objects=[wall])
    renders = map(torch.tensor, itertools.count())

    def fetch(colour="red", setup=setup, light=1.0, samples=16):
        Image.new("RGB", (2, 2), colour).save(texture)
        cache = RenderCache(tmp_path / "cache", setup)
        return int(cache.fetch(lambda: next(renders), torch.tensor(light), samples))

    assert fetch() == fetch() == 0
    changed = [fetch("blue"), fetch(setup=setup.rescaled(2)), fetch(light=0.5), fetch(samples=64)]
    assert changed == [1, 2, 3, 4]
    assert fetch() == 0
