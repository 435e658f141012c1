from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from procam import ProcamError
from procam.datasets.content import STOCK_PHOTOS, Content
from procam.datasets.procedural import dead_leaves

COUNTS = {"train": 24, "validation": 8, "test": 12}


def frames(content, split, width=32, height=24):
    return np.stack([frame for _, frame in sorted(content.frames(split, width, height))])


def names(content):
    return {
        split: {source.name for source in sources} for split, sources in content.sources.items()
    }


@pytest.mark.parametrize("seed", range(5))
def test_no_photo_feeds_two_splits_even_under_another_name(photos, picture, seed):
    (photos / "backup").mkdir()
    for index in range(6):
        picture(index).resize((60, 40)).save(photos / "backup" / f"copy of {index}.jpg")

    used = names(Content.plan(COUNTS, seed, photos))

    originals = [{name.split(".")[0][-1] for name in split} for split in used.values()]
    assert all(not first & second for first, second in combinations(originals, 2))
    assert sum(map(len, originals)) == 6


@given(st.integers(0, 2**40), st.lists(st.integers(0, 600), min_size=3, max_size=3))
def test_built_in_splits_share_no_source(seed, numbers):
    content = Content.plan(dict(zip(COUNTS, numbers, strict=True)), seed, None)

    assert [len(sources) for sources in content.sources.values()] == numbers
    assert all(not first & second for first, second in combinations(names(content).values(), 2))


def test_built_in_frames_are_distinct_and_span_the_range():
    content = Content.plan(COUNTS, 0, None)

    every = np.concatenate([frames(content, split) for split in COUNTS])

    assert (every.shape, every.dtype) == ((44, 24, 32, 3), np.uint8)
    assert len(np.unique(every, axis=0)) == 44
    assert np.histogram(every, 8, (0, 256))[0].min() > 0.02 * every.size


def test_every_stock_photo_ships_with_scikit_image():
    content = Content.plan(dict.fromkeys(COUNTS, 100), 0, None)

    assert set.union(*names(content).values()) > set(STOCK_PHOTOS)
    assert content.identity()


def test_the_seed_decides_the_frames():
    first, again, other = (frames(Content.plan(COUNTS, seed, None), "test") for seed in (1, 1, 2))

    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_test_frames_stay_when_the_training_set_grows(photos):
    few, many = (Content.plan(COUNTS | {"train": count}, 0, photos) for count in (2, 400))

    assert np.array_equal(frames(few, "test"), frames(many, "test"))


def test_crops_keep_the_shapes_of_things(tmp_path):
    image = Image.new("L", (200, 600))
    for top in range(0, 600, 20):
        for left in range(0, 200, 20):
            ImageDraw.Draw(image).rectangle((left, top, left + 9, top + 9), 255)
    image.save(tmp_path / "squares.png")

    for frame in frames(Content.plan({"test": 4}, 0, tmp_path), "test", 160, 90)[..., 0] > 127:
        across, down = (np.flatnonzero(np.diff(frame.any(axis=axis))) for axis in (0, 1))
        # Edges are found to the nearest pixel.
        assert np.diff(across).mean() == pytest.approx(np.diff(down).mean(), rel=0.04)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_a_photo_of_any_shape_gives_frames_of_its_colour(tmp_path, size):
    Image.new("RGB", size, (10, 200, 90)).save(tmp_path / "odd.png")

    frames = dict(Content.plan({"test": 3}, 0, tmp_path).frames("test", 40, 24))

    assert np.array_equal([*frames.values()], np.full((3, 24, 40, 3), (10, 200, 90)))


def test_dead_leaves_have_the_spectrum_of_photographs():
    grays = [dead_leaves(np.random.default_rng(s), 256, 256).mean(axis=2) for s in range(6)]

    power = np.mean(np.abs(np.fft.fft2(grays)) ** 2, axis=0)

    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(256, 1 / 256)] * 2))
    band = (frequency >= 2) & (frequency <= 32)
    slope = np.polyfit(np.log(frequency[band]), np.log(power[band]), 1)[0]
    # Photographs scatter around -2 by a few tenths; white noise has 0.
    assert slope == pytest.approx(-2, abs=0.5)


def test_one_photo_cannot_feed_train_and_test(picture, tmp_path):
    for name in ("a.png", "b.jpg"):
        picture(0).save(tmp_path / name)

    with pytest.raises(ProcamError, match="only 1 distinct image"):
        Content.plan(COUNTS, 0, tmp_path)


def test_two_photos_go_to_train_and_test(picture, tmp_path):
    for seed in range(2):
        picture(seed).save(tmp_path / f"{seed}.png")

    with pytest.warns(UserWarning, match="validation gets procedural"):
        used = names(Content.plan(COUNTS, 0, tmp_path))

    assert sorted([*used["train"], *used["test"]]) == ["0.png", "1.png"]
