"""What a run keeps for the leaderboard."""

import numpy as np
import pytest
import torch
from PIL import Image

from procam.baselines.compensation.field_of_view import Rectangle
from procam.baselines.separation.protocol import Separated
from procam.benchmark.results.picture_files import FULL_ERROR, Key, PictureFiles
from procam.benchmark.running.picture import Picture


def flat(level):
    return torch.full((1, 3, 48, 64), level)


def stored(folder, key):
    return np.asarray(Image.open(PictureFiles(folder).find(key)).convert("L")) / 255


def test_an_error_map_holds_the_error_of_the_scored_rectangle_only(tmp_path):
    rectangle = Rectangle(left=32, top=0, width=32, height=48)

    Picture(tmp_path).add_compensation("a", "m", flat(0.7), flat(0), flat(0.5), flat(1), rectangle)

    error = stored(tmp_path, Key("error", "a", "closed-loop", "m")) ** 2 * FULL_ERROR
    assert error[:, :12] == pytest.approx(0, abs=0.005)
    assert error[:, 20:] == pytest.approx(0.2, abs=0.005)


def test_layers_are_shown_in_srgb_and_their_errors_are_linear(tmp_path):
    found, truth = Separated(flat(0.214), flat(3.0)), Separated(flat(0.114), flat(2.0))

    Picture(tmp_path).add_separation("a", "m", found, truth, torch.eye(4)[None, None])

    direct, beyond_white = (
        stored(tmp_path, Key("error", "a", layer, "m")) ** 2 * FULL_ERROR
        for layer in ("direct", "global")
    )
    assert stored(tmp_path, Key("frame", "a", "direct", "m")) == pytest.approx(0.5, abs=0.01)
    assert direct == pytest.approx(0.1, abs=0.005)
    assert beyond_white == pytest.approx(0, abs=0.005)
    assert np.array_equal(stored(tmp_path, Key("patterns", method="m"))[:4, :4], np.eye(4))


def test_every_name_has_its_own_file_inside_the_folder(tmp_path):
    names = ["../x", "x", "X", "/x", "<script>", "a_b & 50%", "名", "x" * 400]

    for name in names:
        Picture(tmp_path / "run").add_surrogate(name, name, flat(0.5), flat(0.5), flat(0.5))

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {tmp_path / "run/pictures/v1"}
    assert len({path.name.lower() for path in files}) == 4 * len(names)
