"""The separation network, its training and its file."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from procam import ProcamError
from procam.baselines import checkpoints
from procam.baselines.separation.blocks import REACH_PX
from procam.baselines.separation.learned import Duan, Learned, LearnedSettings
from procam.baselines.separation.protocol import Calibration, Scene, Separated, SeparationScenes
from procam.baselines.separation.tiles import LearnedTiles, repeated
from procam.baselines.separation.trained import TrainedSeparator
from procam.baselines.separation.unet import Design, SeparationNet
from procam.baselines.training import Training, seeded_weights

SIDE_PX = 40
SMALL = LearnedSettings(
    width=16, depth=1, demodulate=True, batch_size=8, patch_px=16, patch_grid_px=1, recolour=True
)


def scene(seed, shift_px=0.0):
    """Smooth random layers. Direct light follows the pattern, and global light its mean."""
    coarse = torch.rand(2, 3, 4, 4, generator=torch.Generator().manual_seed(seed)).round() / 2
    direct, global_ = functional.interpolate(coarse, SIDE_PX, mode="bilinear").split(1)
    xy = torch.stack(torch.meshgrid(*[torch.arange(SIDE_PX)] * 2, indexing="xy"), dim=-1)

    def light(tiles):
        shown = repeated(tiles[:, 0], (SIDE_PX, SIDE_PX))[:, None]
        return shown * direct + tiles.mean(dim=(2, 3), keepdim=True) * global_

    return Scene(
        name=f"scene-{seed}",
        light=light,
        targets=lambda: Separated(direct, global_),
        calibration=Calibration(projector_xy=lambda: xy + shift_px),
    )


def fitted(method, steps, **training):
    scenes = [scene(seed) for seed in range(9)]
    method.fit(SeparationScenes(scenes[1:], scenes[:1], Training(steps, **training)))
    return method


@pytest.fixture(scope="module")
def learned():
    return fitted(Learned(2, SMALL), 200)


def test_the_full_network_has_three_and_a_quarter_million_parameters():
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in SeparationNet(1).parameters())

    assert count == pytest.approx(3.25e6, abs=0.01e6)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (13, 230), (251, 9)])
def test_a_frame_in_blocks_equals_the_whole_frame(height, width):
    with seeded_weights(height):
        network = SeparationNet(2, Design(width=2, demodulate=True)).eval()
        light, patterns = torch.rand(2, 3, height, width), torch.rand(2, height, width)

    whole = 0.5 * network(light[None] / 0.5, patterns[None])[0]

    assert whole.shape == (2, 3, height, width)
    assert torch.allclose(network.in_blocks(light, patterns, 0.5, 48), whole, atol=1e-3, rtol=1e-4)


def test_no_output_reaches_beyond_a_blocks_margin():
    with seeded_weights(0):
        network = SeparationNet(1, Design(width=4, demodulate=True)).eval()
        light = torch.rand(1, 1, 3, 16, 208, requires_grad=True)

    network(light, light.detach()[:, :, 0])[..., 96:104].sum().backward()

    used = light.grad.flatten(0, 3).any(dim=0).nonzero()
    assert 96 - REACH_PX <= used.min() < 96 - REACH_PX / 2
    assert used.max() < 104 + REACH_PX


def test_training_moves_the_tiles_and_keeps_them_projectable(learned):
    with seeded_weights(0):
        first = LearnedTiles(2)().detach()

    assert (learned.patterns()[:, 0] - first).square().mean().sqrt() > 0.05
    assert 0 <= learned.patterns().min() < learned.patterns().max() <= 1
    assert float(learned.notes.split()[-3]) < 0.02


def test_it_separates_a_new_scene_better_than_any_fixed_share(learned):
    unseen = scene(100)
    truth = torch.cat(unseen.targets())

    found = torch.cat(learned.separate(unseen.light(learned.patterns())))

    halves = truth.mean(dim=0, keepdim=True)
    assert (found - truth).square().mean() < 0.3 * (halves - truth).square().mean()


def test_exposure_only_scales_the_layers(learned):
    light = scene(100).light(learned.patterns())

    dim, bright = (torch.cat(learned.separate(light * gain)) for gain in (0.125, 1))

    assert torch.allclose(8 * dim, bright, atol=1e-5)


@pytest.mark.parametrize("cells_px", [(1, 2), (2, 1)])
def test_duan_takes_the_cells_that_validate_best(cells_px):
    def spoiled(tiles):
        return scene(0).light(tiles) * (-50 if tiles.shape[-1] == 2 else 1)

    duan = Duan(SMALL.model_copy(update={"cells_px": cells_px}))
    duan.fit(SeparationScenes([scene(1)], [replace(scene(0), light=spoiled)], Training(8)))

    assert duan.patterns().shape == (1, 3, 4, 4)
    assert duan.notes.startswith("cells of 2 px")


def test_a_stopped_training_ends_as_an_undisturbed_one(tmp_path, monkeypatch):
    monkeypatch.setattr("procam.baselines.resuming.LoopState.is_due", True)

    def stop(label, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(Learned(1, SMALL), 6, checkpoints=tmp_path, progress=stop)
    resumed = fitted(Learned(1, SMALL), 6, checkpoints=tmp_path)

    assert torch.equal(resumed.patterns(), fitted(Learned(1, SMALL), 6).patterns())


def test_the_file_gives_the_same_separator(learned, tmp_path):
    learned.save(tmp_path)
    light = scene(100).light(learned.patterns())

    loaded = TrainedSeparator.load(tmp_path)

    assert (loaded.name, loaded.settings["steps"]) == ("learned-2", 200)
    assert torch.equal(loaded.patterns(), learned.patterns())
    assert torch.equal(loaded.separate(light).direct, learned.separate(light).direct)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "panet"}, "is not a trained separator"),
        ({"tensors": {"tiles": torch.full((2, 20, 20), torch.nan)}}, "is not a trained separator"),
        ({"tensors": {"tiles": torch.ones(2, 20, 20)}}, "has no network"),
        ({"about": {"method": "duan", "design": {"width": 10**6}}}, "design.width"),
    ],
)
def test_other_files_are_refused(learned, tmp_path, change, message):
    learned.save(tmp_path)
    saved = replace(checkpoints.Checkpoint.read(tmp_path / "separator.pth"), **change)
    checkpoints.save(saved.path, saved.kind, saved.tensors, saved.about)

    with pytest.raises(ProcamError, match=message):
        TrainedSeparator.load(tmp_path)


@pytest.mark.parametrize(
    ("scenes", "patch_px", "message"),
    [
        ([], 16, "no training scenes"),
        ([scene(0)], 48, "scene-0: its 40×40 pixels hold no patch"),
        ([scene(0, shift_px=1.0)], 16, "one camera pixel per projector pixel"),
    ],
)
def test_scenes_that_cannot_be_learned_from_are_refused(scenes, patch_px, message):
    method = Learned(1, SMALL.model_copy(update={"patch_px": patch_px}))

    with pytest.raises(ProcamError, match=message):
        method.fit(SeparationScenes(scenes))
