import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from procam.datasets.stacks import find_frames, read_frame, read_header, write_frame
from procam.errors import ProcamError

DEEP = np.random.default_rng(0).integers(0, 2**16, (6, 9, 3), np.uint16)
SHALLOW = (DEEP >> 8).astype(np.uint8)


@given(
    st.sets(st.integers(0, 2000), min_size=1, max_size=8), st.sampled_from(["", "IMG_", "a 2 ("])
)
def test_frames_come_in_the_order_of_their_numbers(tmp_path_factory, numbers, prefix):
    folder = tmp_path_factory.mktemp("frames")
    names = [f"{prefix}{n}{('.png', '.JPG', '.tif')[n % 3]}" for n in sorted(numbers)]
    for name in [*names, "._1.png", ".DS_Store", "Thumbs.db", "notes.txt", "1.CR2", "1.xmp"]:
        (folder / name).touch()
    (folder / "old.png").mkdir()

    assert [path.name for path in find_frames(folder)] == names


def test_a_folder_of_raw_files_says_to_convert_them(tmp_path):
    (tmp_path / "1.NEF").touch()

    with pytest.raises(ProcamError, match=r"1\.NEF .* convert"):
        find_frames(tmp_path)


@pytest.mark.parametrize("codes", [DEEP, DEEP[..., 0], SHALLOW, SHALLOW[..., 0]])
@pytest.mark.parametrize("name", ["größe 写真.png", "a.tif"])
def test_every_bit_and_channel_is_kept(tmp_path, codes, name):
    if name.endswith("tif"):
        tifffile.imwrite(tmp_path / name, codes, byteorder=">")
    else:
        cv2.imencode(".png", np.atleast_3d(codes)[..., ::-1])[1].tofile(tmp_path / name)

    frame = read_frame(tmp_path / name)

    assert (frame.dtype, frame.shape) == (codes.dtype, DEEP.shape)
    assert (frame == np.atleast_3d(codes)).all()
    assert read_header(tmp_path / name).is_gray == (codes.ndim == 2)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "1"])
def test_other_modes_read_as_their_colours(tmp_path, mode):
    image = Image.fromarray(SHALLOW).convert(mode)
    image.save(tmp_path / "a.png")

    assert np.array_equal(read_frame(tmp_path / "a.png"), image.convert("RGB"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / f"a{suffix}"
    lossless = {"quality": 100} if suffix == ".jpg" else {}
    Image.fromarray(np.rot90(SHALLOW[..., 0])).save(path, exif=exif, **lossless)

    assert np.abs(read_frame(path)[..., 0].astype(int) - SHALLOW[..., 0]).max() <= 2
    assert read_header(path).orientation == 6


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_cut_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    with pytest.raises(ProcamError, match=f"cut{suffix}: cannot be read"):
        read_frame(path)


def test_what_would_be_misread_or_would_not_fit_is_refused(tmp_path):
    planes = DEEP.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "planes.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "float.tif", np.ones((4, 4), np.float32))
    (tmp_path / "huge.pgm").write_bytes(b"P5 9000 9000 255 ")

    for name, cause in ("planes.tif", "interleaved"), ("float.tif", "16-bit"), ("huge.pgm", "over"):
        with pytest.raises(ProcamError, match=f"{name}.*{cause}"):
            read_frame(tmp_path / name)


@pytest.mark.parametrize("channels", [1, 3])
def test_floats_open_unchanged_in_another_library(tmp_path, channels):
    light = DEEP[..., :channels] / np.float32(1000)

    write_frame(tmp_path / "a.tiff", light)

    assert np.array_equal(tifffile.imread(tmp_path / "a.tiff"), light.squeeze())
