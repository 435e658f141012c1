"""The separators that train through rigs, against the rig itself."""

from dataclasses import replace

import pytest
import tifffile
import torch
from typer.testing import CliRunner

from procam import ProcamError, Rig, Setup
from procam.baselines import checkpoints
from procam.baselines.separation import through_rig
from procam.baselines.separation.period import pattern_period_px
from procam.baselines.separation.protocol import Scene, SeparationScenes
from procam.baselines.separation.share_net import ShareDesign, ShareNet
from procam.baselines.separation.through_rig import FreeTiles, ThroughRig, ThroughRigSettings
from procam.baselines.separation.tiled_rig import TiledRig
from procam.baselines.separation.trained import TrainedSeparator
from procam.baselines.training import Training, seeded_weights
from procam.benchmark.protocols.calibration import calibration_of
from procam.benchmark.protocols.separation import capture_patterns, clean_light, true_layers
from procam.cli import app
from procam.datasets.stacks import find_frames, read_frame, write_frame
from procam.simulator.frames import to_tensor
from procam.simulator.tracing.settings import TraceSettings

CPU = torch.device("cpu")
SMALL = ThroughRigSettings(widths=(16, 16), patch_px=16)
PROJECTOR = {
    "width_px": 40,
    "height_px": 36,
    "throw_ratio": 2,
    "position_m": (0, 0, 2),
    "look_at_m": (0, 0, 0),
    "aperture_radius_m": 0.03,
    "response": {"gamma": [2.2, 2.0, 2.4]},
    "colour_mixing": [[0.9, 0.2, 0.0], [0.05, 0.9, 0.1], [0.0, 0.1, 0.8]],
    "black_level": 0.02,
    "vignetting": 0.2,
}
BESIDE = {
    "width_px": 48,
    "height_px": 44,
    "throw_ratio": 2.4,
    "position_m": (0.3, 0.05, 2),
    "look_at_m": (0, 0, 0),
}


def corner(albedo, beside=False, others=(), **camera):
    camera = {"blur_sigma_px": 0.4, "white_balance": (1.2, 1, 1.4), "response": "linear"} | camera
    setup = Setup(
        **({"camera": BESIDE | camera} if beside else {"rig": "coaxial", "camera": camera}),
        projector=PROJECTOR,
        ambient={"uniform": 0.005},
        objects=[{"shape": "corner", "size_m": (1, 2), "material": {"albedo": albedo}}, *others],
    )
    return Rig.trace(setup, settings=TraceSettings(quality=0.1))


def scene(rig):
    return Scene(
        name="corner",
        light=None,
        targets=lambda: true_layers(rig),
        calibration=calibration_of(rig.setup, CPU),
        rig=lambda: rig,
    )


def fitted(rigs, steps, settings=SMALL, **training):
    method = ThroughRig(2, settings)
    method.fit(SeparationScenes([*map(scene, rigs)], (), Training(steps, **training)))
    return method


@pytest.fixture(scope="module", params=[False, True], ids=["coaxial", "side-by-side"])
def rigs(request):
    """Three to learn from, and one to score."""
    albedos = (0.95, 0.2, 0.6), (0.1, 0.8, 0.95), (0.5, 0.9, 0.3), (0.3, 0.6, 0.9)
    milk = {"subsurface": {"scattering_per_mm": (0.01,) * 3, "absorption_per_mm": (1e-5,) * 3}}
    ball = {"shape": "sphere", "radius_m": 0.18, "material": milk}
    return [
        corner(albedo, request.param, [ball | {"position_m": (0.04 * n - 0.06, 0.0, 0.7)}])
        for n, albedo in enumerate(albedos)
    ]


@pytest.fixture(scope="module")
def method(rigs):
    return fitted(rigs[:-1], 120)


class Shown:
    def __init__(self, count, side_px):
        tiles = torch.rand(count, 3, side_px, side_px, generator=torch.Generator().manual_seed(1))
        self.patterns = lambda: tiles


@pytest.mark.parametrize("camera", [{}, {"bayer": "GRBG", "response": "srgb", "bit_depth": 12}])
def test_a_tiled_rig_gives_the_rigs_own_captures(camera):
    rig, shown = corner((0.9, 0.6, 0.3), True, exposure=8, **camera), Shown(2, 5)

    found = TiledRig.of(rig, 5).light(shown.patterns(), 0)

    assert (clean_light(rig, shown.patterns()) > 1).any()
    errors = (found - capture_patterns(rig, shown)).abs()
    # Half precision tips a few roundings, of the frame or of black.
    assert errors.max() < 2.1 / 255
    assert errors.mean() < 0.1 / 255


def test_its_noise_is_the_cameras():
    rig, shown = corner(0.6, full_well_e=500, read_noise_e=4), Shown(3, 4)
    clean = clean_light(rig, shown.patterns())

    noise = TiledRig.of(rig, 4).light(shown.patterns(), 0) - clean

    assert abs(noise.std() / (capture_patterns(rig, shown) - clean).std() - 1) < 0.05


def test_its_gradient_is_that_of_the_whole_rig():
    rig, tiles = corner((0.9, 0.6, 0.3), exposure=8), Shown(1, 4).patterns()
    weights = torch.rand(rig.camera.shape, generator=torch.Generator().manual_seed(0))
    tiles = (0.1 + 0.9 * tiles).requires_grad_()

    whole = rig(rig.projector.response.from_linear(tiles).tile(9, 10)) / 0.98
    quick = TiledRig.of(rig, 4).light(tiles, 0)

    expected, found = (torch.autograd.grad((x * weights).sum(), tiles)[0] for x in (whole, quick))
    # A pixel within a rounding of saturation may fall on either side.
    assert (found - expected).norm() < 0.01 * expected.norm()


def test_on_an_aligned_rig_every_varied_patch_shows_the_tiles_that_the_network_is_told():
    rig = corner(0.3, blur_sigma_px=0, white_balance=(1, 1, 1))
    settings = SMALL.model_copy(update={"jitter_px": 0.0})
    example = through_rig._Example.of(scene(rig), settings, 1)
    with seeded_weights(0):
        joint, matches = through_rig._Joint(1, ShareDesign(), settings), []
        joint.tiles.angles.data.normal_()

        def compare(network, given):
            light, patterns = given[:2]
            for patch in light / light.mean(dim=(3, 4), keepdim=True):
                matches.append(torch.stack([patch.flatten(), patterns.flatten()]).corrcoef()[0, 1])

        joint.network.register_forward_pre_hook(compare)
        for _ in range(12):
            joint.loss([example] * 4)

    assert len(matches) == 48
    assert min(matches) > 0.8


@pytest.mark.parametrize("knows_phase", [True, False])
@pytest.mark.parametrize(("height", "width"), [(1, 1), (13, 230), (251, 9)])
def test_a_frame_in_blocks_equals_the_whole_frame(height, width, knows_phase):
    with seeded_weights(height):
        network = ShareNet(2, ShareDesign(widths=(4, 4, 4), knows_phase=knows_phase))
        light, tiles = torch.rand(2, 3, height, width), torch.rand(2, 3, 5, 5)

    whole = 0.5 * network.on_tiles(light[None] / 0.5, tiles, (3, 6))[0]

    assert whole.shape == (2, 3, height, width)
    assert torch.allclose(network.in_blocks(light, tiles, 0.5, 48, (3, 6)), whole, atol=1e-5)


def test_it_separates_a_new_scene_better_than_any_fixed_share(rigs, method):
    truth = torch.cat(true_layers(rigs[-1]))
    method.calibrate(calibration_of(rigs[-1].setup, CPU))

    found = torch.cat(method.separate(capture_patterns(rigs[-1], method)))

    white = truth.sum(dim=0)
    shares = (truth * white).sum(dim=(1, 2, 3), keepdim=True) / white.square().sum()
    assert (found - truth).square().mean() < 0.5 * (shares * white - truth).square().mean()
    assert method.trained.knows_phase == (rigs[0].setup.rig == "coaxial")


def test_training_moves_the_tiles(method):
    with seeded_weights(0):
        assert (method.patterns() - FreeTiles(2, 4)()).square().mean().sqrt() > 0.02


def test_exposure_only_scales_the_layers(rigs, method):
    light = capture_patterns(rigs[-1], method)

    dim, bright = (torch.cat(method.separate(light * gain)) for gain in (0.125, 1))

    assert torch.allclose(8 * dim, bright, atol=1e-5)


def test_a_stopped_training_ends_as_an_undisturbed_one(rigs, tmp_path, monkeypatch):
    monkeypatch.setattr("procam.baselines.resuming.LoopState.is_due", True)

    def stop(label, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(rigs[:1], 6, checkpoints=tmp_path, progress=stop)

    resumed = fitted(rigs[:1], 6, checkpoints=tmp_path)
    assert torch.equal(resumed.patterns(), fitted(rigs[:1], 6).patterns())


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("period_px", "turn"), [(3.0, 0.0), (5.6, 0.4), (17.0, 1.6)])
def test_the_period_is_found_under_a_stronger_texture(count, period_px, turn):
    y, x = torch.meshgrid(torch.arange(150.0), torch.arange(200.0), indexing="ij")
    along = x * torch.tensor(turn).sin() + y * torch.tensor(turn).cos()
    phases = torch.arange(count).view(-1, 1, 1, 1) / count + torch.arange(3).view(3, 1, 1) / 3
    texture = (0.55 + 0.45 * (x * 0.7).sin()) * torch.tensor([0.9, 0.5, 0.3]).view(3, 1, 1)

    light = texture * (0.5 + 0.15 * torch.cos(2 * torch.pi * (along / period_px + phases)))

    assert pattern_period_px(light) == pytest.approx(period_px, rel=0.06)


def procam(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.stderr


@pytest.fixture
def separate(rigs, method, tmp_path):
    """Photographs the commands' patterns, changes each photo, and separates them."""
    method.save(tmp_path)
    (tmp_path / "gamma.toml").write_text("gamma = [2.2, 2.0, 2.4]")
    trained = "--method", "through-rig-2", "--weights", tmp_path
    shown = "--size", "40x36", "--response", tmp_path / "gamma.toml", "--out", tmp_path / "shown"
    assert procam("patterns", *trained, *shown)[0] == 0

    def run(*options, change=lambda photo: photo):
        (photos := tmp_path / "photos").mkdir(exist_ok=True)
        for path in find_frames(tmp_path / "shown"):
            write_frame(photos / path.name, change(rigs[-1].capture(read_frame(path))).copy())
        camera = "--response", "linear", "--black-level", 0.02
        return procam("separate", photos, *trained, *camera, *options, "--out", tmp_path / "out")

    return run


def test_the_commands_give_what_the_benchmark_scores(rigs, method, separate, tmp_path):
    if method.trained.knows_phase:
        assert "give --homography" in separate()[1]

    code, said = separate(*["--registered"] * method.trained.knows_phase)

    assert (code, "warning" in said) == (0, False), said
    expected = method.separate(capture_patterns(rigs[-1], method)).direct
    found = to_tensor(tifffile.imread(tmp_path / "out" / "direct.tiff")[None])
    assert torch.allclose(found, expected, atol=1e-5)


def test_photos_that_do_not_show_the_pattern_as_trained_are_not_taken_as_they_are(
    method, separate, tmp_path
):
    code, said = separate("--registered", change=lambda photo: photo[..., 1])
    assert (code, "needs photos in colour" in said) == (1, True)

    if method.trained.knows_phase:
        said = separate("--registered", change=lambda photo: photo[:, 1:])[1]
        assert "not where it should be" in said
        return
    assert "zoom the camera in" in separate(change=lambda photo: photo[::2, ::2])[1]
    assert separate(change=lambda photo: photo.repeat(3, 0).repeat(3, 1))[0] == 0
    assert tifffile.imread(tmp_path / "out" / "direct.tiff").shape[1] == pytest.approx(48, abs=4)


def test_a_file_with_the_wrong_tiles_or_design_is_refused(method, tmp_path):
    method.save(tmp_path)
    saved = checkpoints.Checkpoint.read(tmp_path / "separator.pth")
    spoiled = {
        "is not a trained separator": replace(saved, kind="separator"),
        "design.widths": replace(saved, about={**saved.about, "design": {"widths": [10**6]}}),
    }
    for message, file in spoiled.items():
        checkpoints.save(file.path, file.kind, file.tensors, file.about)
        with pytest.raises(ProcamError, match=message):
            TrainedSeparator.load(tmp_path)


def test_what_cannot_be_trained_is_refused(monkeypatch, tmp_path):
    beside = [corner(0.5, True)]
    with pytest.raises(ProcamError, match=r"corner: .*coaxial.*remove knows_phase"):
        fitted(beside, 1, SMALL.model_copy(update={"knows_phase": True}))
    with pytest.raises(ProcamError, match="hold no patch of 46"):
        fitted(beside, 1, SMALL.model_copy(update={"patch_px": 46}))
    monkeypatch.setattr(through_rig, "MAX_IMAGES_GIB", 1e-4)
    with pytest.raises(ProcamError, match="lower tile_px"):
        fitted(beside, 1)
    said = procam("learn", tmp_path, "--method", "through-rig-1", "--registered", "--out", tmp_path)
    assert "train it with `procam bench`" in said[1]
