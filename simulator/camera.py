"""From the light that reaches the camera to the picture that it stores."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from procam.compute import cache_pixels
from procam.errors import ProcamError
from procam.simulator.bayer import Bayer
from procam.simulator.noise import random_bits, standard_normal
from procam.simulator.optics import Vignetting, blur, convolve, gaussian_taps
from procam.simulator.parameters import frozen, per_channel
from procam.simulator.response import build_curve
from procam.simulator.setup.devices import Camera


class CameraModel(nn.Module):
    """Blur, vignetting, exposure, white balance, noise, clipping, mosaic, response, rounding.

    The lens's geometry and defocus are the renderer's. Images are ``(B, 3, Hc, Wc)``.
    """

    def __init__(self, described: Camera) -> None:
        super().__init__()
        self.described = described
        self.shape = (described.height_px, described.width_px)
        self.top_code = None if described.bit_depth == "float" else 2**described.bit_depth - 1
        self.blur_sigma_px = frozen(described.blur_sigma_px)
        self.vignetting = Vignetting(described.vignetting, described.lens())
        self.exposure = frozen(1.0 if described.exposure == "auto" else described.exposure)
        self.white_balance = frozen(described.white_balance)
        self.bayer = Bayer(described.bayer, self.shape) if described.bayer else nn.Identity()
        self.response = build_curve(described.response if self.top_code else "linear")

    def forward(self, radiance: Tensor) -> Tensor:
        """The picture in 0..1, without noise or rounding."""
        return self.develop(self.expose(radiance))

    def expose(self, radiance: Tensor) -> Tensor:
        """The linear stage: what an ideal sensor behind this lens records. 1 is saturation."""
        return blur(radiance, self.blur_sigma_px) * self._gain()

    def develop(self, linear: Tensor) -> Tensor:
        """Clip, demosaic and encode what ``expose`` returns."""
        return self.response.from_linear(self.bayer(linear.clamp(0, 1)))

    @torch.no_grad()
    def capture(self, radiance: Tensor, seeds: Sequence[int]) -> Tensor:
        """The picture in 0..1, noisy and rounded to the bit depth. Each frame takes one seed."""
        picture = torch.empty_like(radiance)
        for frames, rows, piece in self.capture_in_pieces(radiance, seeds):
            picture[frames, :, rows] = piece
        return picture

    @torch.no_grad()
    def capture_in_pieces(
        self, radiance: Tensor, seeds: Sequence[int]
    ) -> Iterator[tuple[slice, slice, Tensor]]:
        """``capture``, as some rows of some frames at a time, each finished while in the cache."""
        taps, gain = gaussian_taps(self.blur_sigma_px), self._gain().expand(-1, *self.shape)
        well_e, most_px = self.described.full_well_e, cache_pixels(radiance.device)
        # A mosaic keeps one channel per pixel, so one draw serves all three.
        noise_shape = (1 if self.described.bayer else 3, *self.shape)
        step = max(1, most_px // math.prod(self.shape))
        for start in range(0, len(radiance), step):
            frames = slice(start, min(start + step, len(radiance)))
            bits = random_bits(seeds[frames], noise_shape, radiance.device) if well_e else None
            # Blur reaches one row less than it has taps, and demosaicing one more.
            for rows, read, inner in _bands(self.shape, most_px, margin_px=max(len(taps), 1)):
                linear = convolve(radiance[frames, :, read], taps) * gain[:, read]
                if well_e and bits is not None:
                    self._add_noise(linear, well_e, standard_normal(bits[:, :, read]))
                piece = self.develop(linear)[:, :, inner]
                if self.top_code:
                    piece = piece.mul_(self.top_code).round_().div_(self.top_code)
                yield frames, rows, piece

    @torch.no_grad()
    def meter(self, white_radiance: Tensor, lit: NDArray[np.bool_]) -> None:
        """Set the exposure that saturates the stated percentile of the ``lit`` pixels."""
        brightest = self.expose(white_radiance)[0].amax(dim=0).cpu().numpy()
        percentile = self.described.exposure_percentile
        level = float(np.percentile(brightest[lit] if lit.any() else brightest, percentile))
        if not level > 0:
            raise ProcamError(
                f"camera.exposure: {percentile:g}% of the lit area is black under full white; "
                "raise exposure_percentile or the albedo, or give exposure a number"
            )
        self.exposure.div_(level)

    def _gain(self) -> Tensor:
        return self.vignetting(per_channel(self.exposure * self.white_balance))

    def _add_noise(self, linear: Tensor, full_well_e: float, normal: Tensor) -> None:
        """Gaussian noise with the variance of Poisson shot noise plus that of the read noise."""
        # White balance amplifies the other channels; the least amplified one fills its well at 1.
        electron = per_channel(self.white_balance / self.white_balance.min()) / full_well_e
        read_variance = (electron * self.described.read_noise_e) ** 2
        linear.addcmul_(linear.clamp(min=0).mul_(electron).add_(read_variance).sqrt_(), normal)


def _bands(
    shape: tuple[int, int], most_px: int, margin_px: int
) -> Iterator[tuple[slice, slice, slice]]:
    """Each band's rows; the same with a margin, from an even row; and the first within those."""
    height, width = shape
    step = max(most_px // width, 8 * margin_px)
    for top in range(0, height, step):
        first = max(0, top - margin_px) // 2 * 2
        bottom = top + step
        yield (
            slice(top, bottom),
            slice(first, bottom + margin_px),
            slice(top - first, bottom - first),
        )
