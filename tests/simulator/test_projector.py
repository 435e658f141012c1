import numpy as np
import pytest
import torch
from PIL import Image

from procam import ProcamError
from procam.simulator.projector import ProjectorModel
from procam.simulator.setup.devices import Projector

MIXING = [[0.9, 0.1, 0.0], [0.05, 0.8, 0.1], [0.0, 0.2, 1.1]]


def projector(**fields):
    pose = {"position_m": (0, 0, 1), "look_at_m": (0, 0, 0), "throw_ratio": 1.5}
    return ProjectorModel(Projector(**{"width_px": 32, "height_px": 18} | pose | fields))


def test_an_ideal_projector_only_decodes_srgb():
    model = projector()

    # IEC 61966-2-1: the code 0.5 is 21.404% of white.
    assert model(model.flat(0.5)).unique().tolist() == pytest.approx([0.21404], abs=1e-5)


def test_black_level_lifts_black_and_then_the_primaries_mix():
    model = projector(black_level=0.02, colour_mixing=MIXING)
    red = model.flat(0.0)
    red[:, 0] = 1

    assert model(red)[0, :, 3, 5].numpy() == pytest.approx(np.dot(MIXING, [1, 0.02, 0.02]))


def test_vignetting_is_centred_on_the_axis_of_a_shifted_lens():
    model = projector(width_px=400, height_px=300, lens_shift=(0, 0.5), vignetting=0.4)

    light = model(model.flat(1.0))[0, 0]

    # The outermost pixel's centre is half a pixel short of the corner.
    assert light[0, [0, -1]].tolist() == pytest.approx([0.6, 0.6], abs=2e-3)
    assert light[-1, 200].item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("size", [(90, 70), (11, 7)])
def test_other_sizes_are_rescaled_as_pillow_does(size):
    image = np.random.default_rng(0).random(size[::-1], np.float32)

    light = projector(response="linear")(torch.from_numpy(image)[None, None])

    expected = Image.fromarray(image).resize((32, 18), Image.Resampling.BILINEAR)
    assert light[0, 1].numpy() == pytest.approx(np.asarray(expected), abs=1e-5)


@pytest.mark.parametrize("shape", [(18, 32), (20, 20)])
def test_uint8_gives_the_light_of_the_same_floats(shape):
    model = projector(response={"gamma": (2, 2.2, 2.4)}, black_level=0.01, colour_mixing=MIXING)
    codes = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 3, *shape))).byte()

    assert torch.allclose(model(codes), model(codes / 255), atol=1e-6)


def test_it_cannot_go_beyond_black_and_white():
    model = projector(response={"gamma": 2.2})

    assert model(model.flat(1.5)).unique().tolist() == [1]
    assert model(model.flat(-0.5)).unique().tolist() == [0]


@pytest.mark.parametrize(
    "images",
    [
        torch.zeros(1, 18, 32, 3),
        torch.zeros(3, 18, 32),
        torch.zeros(1, 3, 4, 4).long(),
        np.zeros(3),
    ],
)
def test_what_is_not_a_batch_of_images_is_refused(images):
    with pytest.raises(ProcamError, match="images: expected"):
        projector()(images)
