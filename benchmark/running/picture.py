"""What trials hand over for the leaderboard's pictures, and how it is made small."""

import math
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from procam.baselines.compensation.field_of_view import Rectangle
from procam.baselines.separation.protocol import Separated
from procam.benchmark.results.picture_files import FULL_ERROR, Key, PictureFiles
from procam.colour import linear_to_srgb
from procam.files import replacing
from procam.simulator.frames import to_array

FRAME_PX = 1024
PROJECTED_PX = 128
QUALITY = 80
TILES_SHOWN = 3
TILE_WINDOW_PX = 40


class Picture:
    """The pictures of a run folder. Every frame is ``(1, 3, H, W)``."""

    def __init__(self, run_folder: Path) -> None:
        self._files = PictureFiles(run_folder)

    def add_compensation(
        self,
        setup: str,
        method: str,
        seen: Tensor,
        surface: Tensor,
        desired: Tensor,
        inputs: Tensor | None = None,
        rectangle: Rectangle | None = None,
    ) -> None:
        """The closed loop: ``inputs`` were projected for ``desired``, and the camera has ``seen``.

        All are display-encoded. Only the ``rectangle`` is scored.
        """
        error = seen - desired
        if rectangle:
            error = rectangle.frame(rectangle.crop(error), (error.shape[2], error.shape[3]))
        self._add(Key("surface", setup), surface)
        if inputs is not None:
            self._add(Key("projected", setup, "closed-loop", method), inputs, PROJECTED_PX)
        self._add_estimate(Key("frame", setup, "closed-loop", method), seen, desired, error)

    def add_surrogate(
        self, setup: str, method: str, found: Tensor, surface: Tensor, true_input: Tensor
    ) -> None:
        """For a setup without a closed loop: the input that was ``found`` from a test capture."""
        self._add(Key("surface", setup), surface)
        true_input = true_input.to(found.device)
        key = Key("frame", setup, "surrogate", method)
        self._add_estimate(key, found, true_input, found - true_input)

    def add_separation(
        self, setup: str, method: str, found: Separated, truth: Separated, tiles: Tensor
    ) -> None:
        """The layers are linear; ``tiles`` are the method's ``(N, C, h, w)`` patterns."""
        for layer, estimate, true in zip(("direct", "global"), found, truth, strict=True):
            estimate, true = estimate.clamp(0, 1), true.clamp(0, 1)
            shown = linear_to_srgb(estimate), linear_to_srgb(true)
            self._add_estimate(Key("frame", setup, layer, method), *shown, estimate - true)
        self._add(Key("patterns", method=method), _side_by_side(tiles))

    def _add_estimate(self, key: Key, estimate: Tensor, wanted: Tensor, error: Tensor) -> None:
        self._add(key, estimate)
        self._add(key._replace(method=""), wanted)
        # Taken before compression, which would otherwise hide small errors and add its own.
        side_px = min(FRAME_PX, max(error.shape[2:])) // 2
        rms = _within(error.square().mean(1, keepdim=True), side_px).sqrt()
        self._add(key._replace(kind="error"), (rms / FULL_ERROR).sqrt())

    def _add(self, key: Key, frame: Tensor, side_px: int = FRAME_PX) -> None:
        small = _within(frame.detach(), side_px)[0].expand(3, -1, -1)
        path = self._files.path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            image = Image.fromarray(to_array(small, np.uint8))
            image.save(partial, "webp", quality=QUALITY, lossless=key.kind == "patterns")


def _within(frame: Tensor, side_px: int) -> Tensor:
    shrink = min(1.0, side_px / max(frame.shape[2:]))
    size = [max(1, round(side * shrink)) for side in frame.shape[2:]]
    return functional.interpolate(frame.to(torch.float32), size, mode="area")


def _side_by_side(tiles: Tensor) -> Tensor:
    """A corner of the panel under each of the first few patterns, with gray for linear light."""
    side, tiles = TILE_WINDOW_PX, tiles[:TILES_SHOWN].clamp(0, 1)
    windows = tiles.tile(math.ceil(side / tiles.shape[2]), math.ceil(side / tiles.shape[3]))
    strip = torch.cat([*functional.pad(windows[..., :side, :side], (0, 2), value=1)], dim=-1)
    return strip[None, ..., :-2]
