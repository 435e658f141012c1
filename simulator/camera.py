"""From the light that reaches the camera to the picture that it stores."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from procam.errors import ProcamError
from procam.simulator.bayer import Bayer
from procam.simulator.noise import standard_normal
from procam.simulator.optics import Vignetting, blur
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
        linear = self.vignetting(blur(radiance, self.blur_sigma_px))
        return linear * per_channel(self.exposure * self.white_balance)

    def develop(self, linear: Tensor) -> Tensor:
        """Clip, demosaic and encode what ``expose`` returns."""
        return self.response.from_linear(self.bayer(linear.clamp(0, 1)))

    @torch.no_grad()
    def capture(self, radiance: Tensor, seeds: Sequence[int]) -> Tensor:
        """The picture in 0..1, noisy and rounded to the bit depth. Each frame takes one seed."""
        linear = self.expose(radiance)
        if self.described.full_well_e is not None:
            self._add_noise(linear, self.described.full_well_e, seeds)
        picture = self.develop(linear)
        return (
            picture.mul_(self.top_code).round_().div_(self.top_code) if self.top_code else picture
        )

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

    def _add_noise(self, linear: Tensor, full_well_e: float, seeds: Sequence[int]) -> None:
        """Gaussian noise with the variance of Poisson shot noise plus that of the read noise."""
        # White balance amplifies the other channels; the least amplified one fills its well at 1.
        electron = per_channel(self.white_balance / self.white_balance.min()) / full_well_e
        read_variance = (electron * self.described.read_noise_e) ** 2
        deviation = linear.clamp(min=0).mul_(electron).add_(read_variance).sqrt_()
        # A mosaic keeps one channel per pixel, so one draw serves all three.
        channels = 1 if self.described.bayer else 3
        linear += deviation.mul_(standard_normal(seeds, (channels, *self.shape), linear.device))
