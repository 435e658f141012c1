import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from procam import ProcamError
from procam.datasets.copies import BLOCK, group_copies
from procam.datasets.photos import find_photos, read_photo


def read(path):
    return np.asarray(read_photo(path, 1000), int)


def test_exif_rotation_is_applied(picture, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(0).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif, quality=98)

    # JPEG's own loss.
    assert np.abs(read(tmp_path / "a.jpg") - picture(0)).mean() < 3


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "LA", "CMYK", "1"])
def test_every_mode_gives_its_colours(picture, tmp_path, mode):
    image = picture(0).convert(mode)
    image.save(tmp_path / "a.tif")

    assert np.array_equal(read(tmp_path / "a.tif"), image.convert("RGB"))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_16_bits_give_the_same_as_8(picture, tmp_path, mode, suffix):
    image = picture(0).convert(mode)
    deep = np.asarray(image).astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), deep[..., ::-1] if mode == "RGB" else deep)

    assert np.array_equal(read(tmp_path / f"a.{suffix}"), image.convert("RGB"))


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_turned_tiff_comes_upright(picture, tmp_path, mode, depth):
    image = picture(0).convert(mode)
    codes = np.rot90(np.asarray(image)).astype(depth) * (np.iinfo(depth).max // 255)
    tifffile.imwrite(tmp_path / "a.tif", codes, extratags=[(0x0112, "H", 1, 6, True)])

    assert np.array_equal(read(tmp_path / "a.tif"), image.convert("RGB"))


def test_a_cmyk_jpeg_and_a_palette_with_a_clear_colour(picture, tmp_path):
    picture(0).convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    few = picture(0).quantize(16)
    few.save(tmp_path / "a.png", transparency=3)

    assert np.abs(read(tmp_path / "a.jpg") - picture(0)).mean() < 3
    shown = np.asarray(few.convert("RGB")) * (np.asarray(few) != 3)[..., None]
    assert np.array_equal(read(tmp_path / "a.png"), shown)


@pytest.mark.parametrize(
    ("codes", "layout", "message"),
    [
        (np.ones((4, 5), "u4"), {}, "over 16 bits"),
        (np.ones((4, 5), "f4"), {}, "floating-point"),
        (np.ones((4, 5), "u2"), {"photometric": "miniswhite"}, "white as 0"),
        (
            np.ones((3, 4, 5), "u2"),
            {"photometric": "rgb", "planarconfig": "separate"},
            "one channel",
        ),
    ],
)
def test_a_tiff_that_would_be_misread_is_refused(tmp_path, codes, layout, message):
    tifffile.imwrite(tmp_path / "a.tif", codes, **layout)

    with pytest.raises(ProcamError, match=rf"a\.tif: .*{message}"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("size", "message"), [((20_000, 20_000), "178,956,970 pixels"), ((10**8, 1), "side of over")]
)
def test_the_header_alone_refuses_an_image_that_is_too_large(tmp_path, size, message):
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png")
    png = bytearray((tmp_path / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", *size)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)

    with pytest.raises(ProcamError, match=message):
        read(tmp_path / "a.png")


def test_what_is_transparent_is_black(tmp_path):
    Image.new("RGBA", (2, 2), (250, 100, 50, 51)).save(tmp_path / "a.png")

    assert read(tmp_path / "a.png")[0, 0].tolist() == [50, 20, 10]


def test_a_colour_profile_is_applied(picture, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    picture(0).save(tmp_path / "a.png", icc_profile=swapped)

    assert np.abs(read(tmp_path / "a.png")[..., [1, 0, 2]] - picture(0)).max() <= 1


def test_a_cut_off_file_is_named(photos):
    (photos / "3.png").write_bytes((photos / "3.png").read_bytes()[:200])

    with pytest.raises(ProcamError, match=r"3\.png: cannot be read"):
        group_copies(find_photos(photos))


def test_an_image_past_the_limit_is_refused(photos, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)

    with pytest.raises(ProcamError, match="over 2,000 pixels"):
        read(photos / "0.png")


def test_nested_photos_are_found_and_stray_files_are_not(tmp_path):
    for name in ("été 1/A.JPG", "b.png", ".DS_Store", "._b.png", "notes.txt", ".cache/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    assert [path.name for path in find_photos(tmp_path)] == ["b.png", "A.JPG"]


def test_linked_folders_are_followed_once_and_thumbnails_are_left(photos, tmp_path):
    (tmp_path / "all/@eaDir").mkdir(parents=True)
    (tmp_path / "all/@eaDir/thumbnail.jpg").touch()
    for name, target in ("a", photos), ("b", photos), ("loop", tmp_path / "all"):
        (tmp_path / "all" / name).symlink_to(target)

    assert find_photos(tmp_path / "all") == [tmp_path / f"all/a/{n}.png" for n in range(6)]


def test_photos_in_an_unread_format_are_mentioned(photos):
    (photos / "IMG_1.HEIC").touch()

    with pytest.warns(UserWarning, match="IMG_1.HEIC"):
        assert len(find_photos(photos)) == 6


def test_copies_of_real_photos_are_grouped_and_nothing_else_is(shared_data, tmp_path):
    originals = find_photos(shared_data / "photos")
    copies = [tmp_path / f"{index}.jpg" for index in range(len(originals))]
    changes = [
        lambda image: image.resize((200, 200)),
        lambda image: image.convert("L").transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        lambda image: image.transpose(Image.Transpose.ROTATE_90).point(lambda code: code * 0.8),
    ]
    for index, (original, copy) in enumerate(zip(originals, copies, strict=True)):
        changes[index % 3](Image.open(original).convert("RGB")).save(copy, quality=50)

    groups = group_copies(originals + copies)

    assert groups == [list(pair) for pair in zip(originals, copies, strict=True)]


def test_flat_pictures_are_copies_only_when_equal(tmp_path):
    for name, gray in (("a", 10), ("b", 200), ("c", 10)):
        Image.new("L", (30, 30), gray).save(tmp_path / f"{name}.png")

    groups = group_copies(find_photos(tmp_path))

    assert [[path.stem for path in group] for group in groups] == [["a", "c"], ["b"]]


def test_a_chain_of_likenesses_is_one_group_across_blocks(tmp_path):
    rng = np.random.default_rng(0)
    first, second, *others = rng.uniform(-80, 80, (3 * BLOCK, 16, 16))
    # Neighbours correlate by cos 0.18 = 0.984; two steps apart by 0.936, under the threshold.
    chain = [np.cos(angle) * first + np.sin(angle) * second for angle in (0, 0.36, 0.18)]
    for place, picture in zip((0, BLOCK + 5, 2 * BLOCK + 9), chain, strict=True):
        others.insert(place, np.rot90(picture, place))
    paths = [tmp_path / f"{index}.png" for index in range(len(others))]
    for path, picture in zip(paths, others, strict=True):
        Image.fromarray((128 + picture).astype(np.uint8)).save(path)

    linked, *alone = group_copies(paths)

    assert linked == [paths[0], paths[BLOCK + 5], paths[2 * BLOCK + 9]]
    assert alone == [[path] for path in paths if path not in linked]
