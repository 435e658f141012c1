from typing import get_args

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms
from skimage.color import rgb2xyz
from skimage.color.colorconv import rgb_from_xyz

from procam.errors import ProcamError
from procam.simulator.scene import textures
from procam.simulator.scene.prints import draw_print
from procam.simulator.scene.textures import read_texture
from procam.simulator.setup.materials import Pattern, Print

CODES = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)


def linear(codes):
    return rgb2xyz(codes) @ rgb_from_xyz.T


def test_eight_bit_texels_are_srgb(tmp_path):
    Image.fromarray(CODES).save(tmp_path / "my wall.PNG")
    np.testing.assert_allclose(read_texture(tmp_path / "my wall.PNG"), linear(CODES), atol=1e-6)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bit_texels_keep_their_depth(tmp_path, suffix, channels):
    codes = np.random.default_rng(0).integers(0, 65536, (6, 9, channels), dtype=np.uint16)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), codes[..., ::-1])
    expected = linear(np.broadcast_to(codes, (6, 9, 3)))
    np.testing.assert_allclose(read_texture(tmp_path / f"a.{suffix}"), expected, atol=1e-6)


def test_the_same_picture_saved_in_other_ways_is_the_same_texture(tmp_path):
    image, turned = Image.fromarray(CODES), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    image.quantize(256).save(tmp_path / "palette.png")
    image.convert("RGBA").save(tmp_path / "alpha.png")
    image.save(tmp_path / "profile.png", icc_profile=profile)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_texture(path), linear(CODES), atol=1e-6, err_msg=path.name)


def test_what_is_transparent_is_white(tmp_path):
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (read_texture(tmp_path / "clear.png") == 1).all()


@pytest.mark.parametrize("content", [b"", b"not a picture", b"%!PS-Adobe-3.0 EPSF-3.0\n"])
def test_a_file_that_is_no_image_is_named(tmp_path, build, content):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ProcamError, match=r"objects\[0\]: .*a.png: not a readable image"):
        build({"shape": "sphere", "radius_m": 1, "material": {"albedo": tmp_path / "a.png"}})


def test_a_texture_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(textures, "MAX_TEXELS", 50)
    Image.fromarray(CODES).save(tmp_path / "a.png")
    with pytest.raises(ProcamError, match="scale it down"):
        read_texture(tmp_path / "a.png")


@pytest.mark.parametrize("pattern", get_args(Pattern))
def test_a_print_is_seeded_and_contrasty(pattern):
    first, again, other = (draw_print(Print(pattern=pattern, seed=seed)) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    for albedo in (first, other):
        dark, light = np.quantile(albedo, (0.02, 0.98))
        assert albedo.dtype == np.float32
        assert 0 < 4 * dark < light <= albedo.max() < 1
    assert np.ptp(draw_print(Print(pattern=pattern, contrast=0))) == 0


@pytest.mark.parametrize("pattern", get_args(Pattern))
@pytest.mark.parametrize("repeats", [0.01, 40.5])
def test_a_print_takes_any_number_of_repeats(pattern, repeats):
    assert np.isfinite(draw_print(Print(pattern=pattern, repeats=repeats))).all()


def test_a_print_is_not_stretched_but_a_file_spans_the_surface(tmp_path, build):
    Image.fromarray(CODES).save(tmp_path / "a.png")
    wide = {"shape": "rectangle", "size_m": [4, 1]}
    printed, papered = build(
        wide | {"material": {"albedo": {"pattern": "dots"}}},
        wide | {"material": {"albedo": tmp_path / "a.png"}},
    )
    assert printed.triangles.uv.max(axis=0) == pytest.approx((1, 0.25))
    assert papered.triangles.uv.max(axis=0) == pytest.approx((1, 1))


def test_tiffs_that_pillow_would_misread(tmp_path):
    gray = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    tifffile.imwrite(tmp_path / "turned.tif", gray, extratags=[(0x0112, "H", 1, 6)])
    tifffile.imwrite(tmp_path / "upright.tif", np.rot90(gray, -1))
    tifffile.imwrite(tmp_path / "negative.tif", gray.astype(np.uint16), photometric="miniswhite")

    turned, upright = (read_texture(tmp_path / f"{name}.tif") for name in ("turned", "upright"))

    assert np.array_equal(turned, upright)
    with pytest.raises(ProcamError, match="stores white as 0"):
        read_texture(tmp_path / "negative.tif")
