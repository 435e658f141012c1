"""`procam patterns` and `procam separate`, with a simulated rig or a formula between them."""

import json
import shutil
import weakref

import cv2
import numpy as np
import pytest
import tifffile
import torch
from PIL import ExifTags, Image
from typer.testing import CliRunner

from procam import ProcamError, Rig, Setup
from procam.baselines.separation.basis import basis_patterns
from procam.baselines.separation.trained import TrainedSeparator
from procam.baselines.separation.unet import Design, SeparationNet
from procam.baselines.training import seeded_weights
from procam.benchmark.protocols.separation import true_layers
from procam.cli import app
from procam.datasets.stacks import find_frames, read_frame, write_frame
from procam.jobs.separation.homography import Homography
from procam.jobs.separation.photographs import Photographs
from procam.simulator.frames import to_array, to_tensor
from procam.simulator.patterns import checkers, gray_codes
from procam.simulator.tracing.settings import TraceSettings

SIZE = "--size", "96x64"
LINEAR = "--response", "linear"
GAMMA, LEAK = 2.4, 0.03


def procam(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.stderr


def succeed(*arguments):
    code, said = procam(*arguments)
    assert code == 0, said
    return said


def layers(out):
    return [tifffile.imread(out / f"{name}.tiff") for name in ("direct", "global")]


def photograph(folder, method, camera, *options):
    """A camera's folder, IMG_1.png and on, of what `procam patterns` wrote."""
    shown = folder.with_name(f"{folder.name}-patterns")
    succeed("patterns", "--method", method, *SIZE, "--out", shown, *options)
    folder.mkdir()
    for number, path in enumerate(find_frames(shown), start=1):
        write_frame(folder / f"IMG_{number}.png", camera(read_frame(path)))
    return folder


def textbook(ambient=0.0, leak=0.0, gain=1.0):
    """A linear 16-bit camera before direct light of 0.5 and global light of 0.3."""

    def camera(codes):
        emitted = leak + (1 - leak) * codes / 255
        light = gain * (0.5 * emitted + 0.3 * emitted.mean() + ambient)
        return (65535 * light.clip(0, 1)).round().astype(np.uint16)

    return camera


@pytest.fixture(scope="module")
def rig():
    """A flawed coaxial rig in a lit room. Its camera is finer and sees more than the projection."""
    pose = {"position_m": (0, 0, 2), "look_at_m": (0, 0, 0), "throw_ratio": 4}
    flaws = {"response": {"gamma": GAMMA}, "black_level": LEAK}
    setup = Setup(
        rig="coaxial",
        projector={"width_px": 96, "height_px": 64} | pose | flaws,
        camera={"width_px": 240, "height_px": 168, "throw_ratio": 3.4, "exposure": 3},
        objects=[
            {
                "shape": "bowl",
                "radius_m": 0.35,
                "depth_m": 0.3,
                "material": {"albedo": (0.8, 0.7, 0.5)},
            }
        ],
        ambient={"uniform": 0.03},
    )
    return Rig.trace(setup, settings=TraceSettings(quality=0.1))


def through(rig, folder, method):
    return photograph(folder, method, rig.capture, "--response", GAMMA)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return photograph(tmp_path_factory.mktemp("stack") / "photos", "nayar-25", textbook(0.1))


@pytest.fixture
def photos(originals, tmp_path):
    """25 checkers and then black, to be spoiled."""
    return shutil.copytree(originals, tmp_path / "photos")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with seeded_weights(0):
        tiles, network = torch.rand(2, 20, 20), SeparationNet(2, Design(width=4))
    separator = TrainedSeparator("learned-2", tiles, network)
    separator.save(path := tmp_path_factory.mktemp("model") / "mine.pth")
    return path


@pytest.mark.parametrize(
    ("method", "tolerance"), [("nayar-25", 0.01), ("nayar-sinusoid", 0.015), ("nayar-1", 0.015)]
)
def test_patterns_through_a_rig_give_the_true_layers(rig, tmp_path, method, tolerance):
    photos, out = through(rig, tmp_path / "photos", method), tmp_path / "out"

    said = succeed("separate", photos, "--method", method, "--black-level", LEAK, "--out", out)

    assert "warning" not in said
    inside = slice(28, -28), slice(30, -30)
    for found, true in zip(layers(out), true_layers(rig), strict=True):
        assert to_array(true[0])[inside].mean() > 3 * tolerance
        assert np.abs(found - to_array(true[0]))[inside].mean() < tolerance


def test_gray_codes_and_a_white_plane_calibrate_subpa_asa(rig, tmp_path):
    board = [{"shape": "rectangle", "size_m": (2, 2), "material": {"albedo": 0.8}}]
    flat = Rig.trace(Setup(**dict(rig.setup) | {"objects": board}), 0, TraceSettings(quality=0.1))
    codes, plane = (through(flat, tmp_path / name, name) for name in ("gray-codes", "white-plane"))
    photos, out = through(rig, tmp_path / "photos", "subpa-asa"), tmp_path / "out"
    command = "separate", photos, "--method", "subpa-asa", "--black-level", LEAK, *SIZE

    said = succeed(*command, "--homography", codes, "--white-plane", plane, "--out", out)

    assert "warning" not in said
    homography = Homography.read(out / "homography.txt", (64, 96))
    corners = np.array([[0, 0], [95, 0], [0, 63], [95, 63]], float)
    expected = (corners - (47.5, 31.5)) * (240 * 3.4) / (96 * 4) + (119.5, 83.5)
    assert np.abs(cv2.perspectiveTransform(corners[None], homography.matrix) - expected).max() < 0.2
    for found, true in zip(layers(out), true_layers(rig), strict=True):
        assert np.abs(found - to_array(homography.warp(true[0])))[4:-4, 4:-4].mean() < 0.01

    np.savetxt(shifted := tmp_path / "h.csv", homography.matrix + np.eye(3, k=2) * 4, delimiter=",")
    said = succeed(*command, "--homography", shifted, "--out", tmp_path / "wrong")
    assert "not where it should be" in said
    assert "--white-plane" in said


def test_a_trained_method_gives_what_it_gives_in_python(model, tmp_path):
    trained = "--weights", model, *LINEAR
    photos, out = photograph(tmp_path / "p", "learned-2", textbook(0.1), *trained), tmp_path / "out"

    said = succeed(
        "separate", photos, "--method", "learned-2", *trained, "--registered", "--out", out
    )

    separator = TrainedSeparator.load(model)
    shown = (separator.patterns().tile(4, 5)[..., :64, :96] * 255).round() / 255
    expected = separator.separate(0.5 * shown + 0.3 * shown.mean((1, 2, 3), keepdim=True))
    assert "warning" not in said
    for found, layer in zip(layers(out), expected, strict=True):
        assert layer.max() > 0.01
        assert np.abs(found - to_array(layer[0])).max() < 1e-3


def test_photos_of_another_models_patterns_are_refused(model, tmp_path):
    photos = photograph(tmp_path / "p", "learned-2", textbook(), "--weights", model)
    other = TrainedSeparator.load(model)
    other.tiles.mul_(0.5)
    other.save(tmp_path / "other.pth")
    command = "separate", photos, "--method", "learned-2", "--weights", tmp_path / "other.pth"

    code, said = procam(*command, "--patterns", tmp_path / "p-patterns", "--out", tmp_path / "out")

    assert (code, "other patterns" in said) == (1, True)


def test_the_training_set_is_the_basis_duans_tiles_and_the_checkers(tmp_path):
    succeed(
        "patterns", "--method", "training", "--size", "45×23", "--response", 2, "--out", tmp_path
    )

    record = json.loads((tmp_path / "patterns.json").read_text())
    assert [path.name for path in find_frames(tmp_path)] == [*record["frames"], record["black"]]
    assert (record["format_version"], record["response"]) == (1, {"gamma": [2, 2, 2]})
    emitted = to_tensor(np.stack([Image.open(path) for path in find_frames(tmp_path)])) ** 2
    assert emitted.shape == (46, 3, 23, 45)
    # Half a code, at the curve's steepest.
    assert (emitted[[-1, *range(16)], :, :20, 20:40] - basis_patterns()).abs().max() < 1 / 255
    assert torch.equal(emitted[-2:-1], checkers((23, 45), 8, [(12, 12)]))


def test_the_gray_codes_are_the_simulators(tmp_path):
    succeed("patterns", "--method", "gray-codes", "--size", "20x9", "--out", tmp_path)

    frames = to_tensor(np.stack([Image.open(path) for path in find_frames(tmp_path)]))

    assert torch.equal(frames, gray_codes((9, 20)))


def test_a_measured_response_is_undone(tmp_path):
    (tmp_path / "curve.toml").write_text("table = [0, 0.1, 0.3, 1]")
    options = "--method", "nayar-sinusoid", "--response", tmp_path / "curve.toml"

    succeed("patterns", *options, *SIZE, "--out", tmp_path / "shown")

    codes = np.asarray(Image.open(tmp_path / "shown" / "01.png"))[0, :, 0]
    emitted = np.interp(codes, [0, 85, 170, 255], [0, 0.1, 0.3, 1])
    assert emitted == pytest.approx(0.5 + 0.5 * np.sin(np.arange(96) * np.pi / 8), abs=0.005)


@pytest.mark.parametrize("name", ["IMG_26.png", "0_Black.PNG", "dark.png", "../elsewhere.png"])
def test_the_black_photo_is_last_or_named(photos, tmp_path, name):
    (photos / "IMG_26.png").rename(photos / name)
    named = {"dark.png": ["--black", name], "../elsewhere.png": ["--black", photos / name]}
    out = tmp_path / "out"

    succeed("separate", photos, "--method", "nayar-25", *LINEAR, *named.get(name, []), "--out", out)

    # Rounding to 16 bits; 8 would leave 4e-3.
    direct, global_ = layers(out)
    assert np.abs(direct - 0.5).max() < 1e-4
    assert np.abs(global_ - 0.3).max() < 1e-4
    assert np.unique(Image.open(out / "direct.png")).tolist() in ([187], [188], [187, 188])


@pytest.mark.parametrize("method", ["nayar-2", "nayar-sinusoid", "nayar-1"])
def test_without_a_black_photo_the_black_level_is_removed_once(tmp_path, method):
    photos, out = photograph(tmp_path / "p", method, textbook(leak=0.08), *LINEAR), tmp_path / "out"
    find_frames(photos)[-1].unlink()

    said = succeed(
        "separate", photos, "--method", method, *LINEAR, "--black-level", 0.08, "--out", out
    )

    assert "no photo of black" in said
    # The sinusoids' codes are 8-bit.
    assert [layer.mean() for layer in layers(out)] == pytest.approx([0.5, 0.3], abs=1e-3)


def _remove(*numbers):
    return lambda photos: [(photos / f"IMG_{number}.png").unlink() for number in numbers]


def _copy(source, *names):
    return lambda photos: [shutil.copy(photos / source, photos / name) for name in names]


def _cut(photos):
    (photos / "IMG_12.png").write_bytes((photos / "IMG_12.png").read_bytes()[:-60])


def _shrink(photos):
    write_frame(photos / "IMG_7.png", read_frame(photos / "IMG_7.png")[1:])


def _record(text):
    return lambda photos: (photos / "patterns.json").write_text(text)


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (_remove(3, 26), (), "needs 25 photos, and perhaps one of black after that; found 24"),
        (_copy("IMG_1.png", "a.png"), (), "found 27"),
        (_copy("IMG_1.png", "IMG_26.png"), (), "IMG_26.png: is taken for the photo of black"),
        (_copy("IMG_26.png", "IMG_4.png"), (), "IMG_4.png is no brighter"),
        (_remove(3), LINEAR, "IMG_26.png: has 20% of the other photos' light; expected 25"),
        (_cut, (), "IMG_12.png: cannot be read"),
        (_shrink, (), "IMG_7.png: is 96×63"),
        (_record('{"format_version": 2, "new": 1}'), (), "upgrade procam"),
        (_record("{"), (), "patterns.json: Invalid JSON"),
        (_remove(), ("--black", "none.png"), "none.png: no such file"),
        (_remove(), ("--frames", "x*"), "'x*' matches no photo"),
        (_remove(), ("--black-level", "8"), "from 0 to under 1"),
        (_remove(), ("--response", "2,2"), "--response: '2,2'"),
        (_remove(), ("--response", "nan"), "a gamma must be"),
        (_remove(), ("--method", "nayar25"), "did you mean nayar-25?"),
        (_remove(), ("--method", "duan"), "give --weights"),
        (_remove(), ("--method", "subpa-asa", "--frames", "IMG_1.png"), "give --homography"),
        (_remove(), ("--homography", "h.txt"), "give --size"),
        (_remove(), ("--registered", "--size", "48x32"), "not the projector's size"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(photos, tmp_path, spoil, options, cause):
    spoil(photos)

    code, said = procam(
        "separate", photos, "--method", "nayar-25", *options, "--out", tmp_path / "o"
    )

    assert code == 1
    assert cause in said.splitlines()[-1]
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 0 0\n0 1 0", "6 numbers"),
        ("1,5;0;0\n0;1,5;0\n0;0;1", "11 numbers"),
        ("1 0 0\n0 1 0\n0 0 nan", "finite"),
        ("1 2 0\n2 4 0\n0 0 1", "no view"),
        ("[[1, 0, 0], [0, 1, 0], [-40, 8, 1]]", "no view"),
        ("1 0 900\n0 1 0\n0 0 1", "outside"),
    ],
)
def test_an_unusable_homography_is_refused(originals, tmp_path, text, cause):
    (tmp_path / "h.txt").write_text(text)
    options = "--method", "nayar-25", *SIZE, "--homography", tmp_path / "h.txt"

    code, said = procam("separate", originals, *options, "--out", tmp_path / "out")

    assert (code, "h.txt" in said, cause in said) == (1, True, True)


@pytest.mark.parametrize("size", ["1920", "0x10", "8192x8192"])
def test_an_unusable_size_is_refused(tmp_path, size):
    code, said = procam("patterns", "--method", "nayar-2", "--size", size, "--out", tmp_path / "o")

    assert (code, "--size" in said, (tmp_path / "o").exists()) == (1, True, False)


def test_neither_command_writes_among_other_files(photos):
    before = {path: path.read_bytes() for path in photos.iterdir()}

    for command in ("patterns", *SIZE), ("separate", photos):
        assert procam(*command, "--method", "nayar-25", "--out", photos)[0] == 1

    assert {path: path.read_bytes() for path in photos.iterdir()} == before


def test_saturation_a_guessed_response_and_a_turned_photo_are_warned_of(tmp_path):
    photos = photograph(tmp_path / "photos", "nayar-2", textbook(gain=2))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    Image.open(photos / "IMG_2.png").rotate(180).save(photos / "IMG_2.png", exif=exif)

    said = succeed("separate", photos, "--method", "nayar-2", "--out", tmp_path / "out")

    assert "100% of the pixels are saturated" in said
    assert "taken to be sRGB" in said
    assert "IMG_2.png: its EXIF rotation" in said


def test_a_changed_exposure_is_warned_of(photos, tmp_path):
    frame = read_frame(photos / "IMG_9.png")
    write_frame(photos / "IMG_9.png", frame + frame // 5)

    said = succeed("separate", photos, "--method", "nayar-25", *LINEAR, "--out", tmp_path / "out")

    assert "IMG_9.png: has 125% of the other photos' light" in said


def test_a_long_stack_is_never_held_whole(originals, tmp_path, monkeypatch):
    light, frames, alive = Photographs.light, [], []

    def watched(*arguments):
        for frame in light(*arguments):
            frames.append(weakref.ref(frame))
            alive.append(sum(earlier() is not None for earlier in frames))
            yield frame

    monkeypatch.setattr(Photographs, "light", watched)
    succeed("separate", originals, "--method", "nayar-25", "--out", tmp_path)

    assert (len(alive), max(alive)) == (25, 2)


def test_real_sinusoids_find_foam_translucent_and_cardboard_opaque(shared_data, tmp_path):
    folder = shared_data / "captures" / "sinusoids"
    chosen = "--frames", "pat0[0-2].png", "--black", "pat31.png"

    # These patterns were shown without undoing the projector's gamma; this roughly does.
    succeed(
        "separate",
        folder,
        "--method",
        "nayar-sinusoid",
        *chosen,
        "--response",
        0.45,
        "--out",
        tmp_path,
    )

    direct, global_ = layers(tmp_path)
    white, black = (
        (np.asarray(Image.open(folder / f"pat{n}.png")) / 255) ** 0.45 for n in (30, 31)
    )
    foam, wall = np.s_[450:950, 720:1050], np.s_[200:900, 400:620]
    assert direct.shape == (1216, 1936)
    # A gamma on the photos undoes the projector's only where light does not mix.
    for part, tolerance in (foam, 0.2), (wall, 0.1):
        assert (direct + global_)[part].mean() == pytest.approx(
            (white - black)[part].mean(), rel=tolerance
        )
    assert global_[foam].mean() > direct[foam].mean()
    assert global_[wall].mean() < 0.3 * direct[wall].mean()


def test_one_homography_fits_the_real_gray_codes_of_a_board(shared_data):
    folder = shared_data / "captures" / "graycode"

    # This rig is not coaxial, and the chart stands off the board behind it.
    with pytest.warns(UserWarning, match=r"misses by (0\.9|1\.[01]) projector pixels"):
        homography = Homography.read(folder, (768, 1024))

    # Warped, a photo of the 8-pixel stripes of the columns or the rows is that pattern again.
    patterns = gray_codes((1, 1024))[14:15, 0], gray_codes((768, 1))[14:15, 0]
    for number, pattern in zip((14, 34), patterns, strict=True):
        shown, inverse = (to_tensor(read_frame(find_frames(folder)[number + n])) for n in (0, 1))
        swing = homography.warp(shown - inverse)[0]
        chart = np.s_[310:630, 215:630]
        agrees = ((swing > 0) == (pattern[0] > 0))[chart][swing[chart].abs() > 0.1]
        assert agrees.float().mean() > 0.85, "each pixel of error costs an eighth"


def test_gray_codes_need_not_all_be_in_view(tmp_path):
    noise = np.random.default_rng(0)

    def camera(codes):
        # The first frame lights only the columns from 64 on.
        return (20 + codes[:, :60] // 2 + noise.integers(-1, 2, (64, 60, 3))).astype(np.uint8)

    folder = photograph(tmp_path / "codes", "gray-codes", camera)

    assert Homography.read(folder, (64, 96), "linear").matrix == pytest.approx(np.eye(3), abs=0.05)
    shutil.copy(*find_frames(folder)[-2:])
    with pytest.raises(ProcamError, match="is taken for the photo of black"):
        Homography.read(folder, (64, 96), "linear")
