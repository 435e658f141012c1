"""From an image to the light that leaves the projector's panel."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from procam.errors import ProcamError
from procam.simulator.optics import Vignetting
from procam.simulator.parameters import frozen, matters
from procam.simulator.response import build_curve
from procam.simulator.setup.devices import Projector


class ProjectorModel(nn.Module):
    """Rescaling, response, black level, colour mixing and vignetting, in that order.

    The lens, the pixel gaps and the brightness are the renderer's.
    """

    def __init__(self, described: Projector) -> None:
        super().__init__()
        self.shape = (described.height_px, described.width_px)
        self.response = build_curve(described.response)
        self.black_level = frozen(described.black_level)
        self.colour_mixing = frozen(described.colour_mixing or torch.eye(3).tolist())
        self.vignetting = Vignetting(described.vignetting, described.lens())

    def forward(self, images: Tensor) -> Tensor:
        """Linear light ``(B, 3, Hp, Wp)``, where 1 is an ideal white pixel.

        Args:
            images: ``(B, 3, H, W)``, or ``(B, 1, H, W)`` for gray; floats, which are clipped to
                0..1, or uint8. Any other size than the panel's is stretched to fill it.
        """
        self.check(images)
        images = images.to(self.black_level.device).expand(-1, 3, -1, -1)
        if images.dtype == torch.uint8 and images.shape[-2:] == self.shape:
            light = self._look_up(images)
        else:
            light = self._panel(self._drive(images))
        if matters(self.colour_mixing, torch.eye(3, device=light.device)):
            light = (self.colour_mixing @ light.flatten(2)).unflatten(2, self.shape)
        return self.vignetting(light)

    @staticmethod
    def check(images: Tensor) -> None:
        """Refuse what ``forward`` cannot show."""
        if not isinstance(images, Tensor):
            raise ProcamError(
                f"images: expected a torch tensor, got {type(images).__name__}; "
                "only rig.capture takes NumPy arrays"
            )
        if images.ndim != 4 or images.shape[1] not in (1, 3) or 0 in images.shape:
            raise ProcamError(
                f"images: expected the shape (B, 3, H, W), got {tuple(images.shape)}; "
                "put the batch first and the channels second"
            )
        if not images.is_floating_point() and images.dtype != torch.uint8:
            raise ProcamError(f"images: expected floats in 0..1 or uint8, got {images.dtype}")

    def flat(self, code: float) -> Tensor:
        """An image ``(1, 3, Hp, Wp)`` of one gray."""
        return self.black_level.new_full((1, 3, *self.shape), code)

    def _drive(self, images: Tensor) -> Tensor:
        drive = images.to(self.black_level.dtype)
        drive = drive / 255 if images.dtype == torch.uint8 else drive.clamp(0, 1)
        if drive.shape[-2:] != self.shape:
            # A projector's scaler filters codes, not light.
            drive = interpolate(drive, self.shape, mode="bilinear", antialias=True)
        return drive

    def _panel(self, drive: Tensor) -> Tensor:
        light = self.response.to_linear(drive)
        if matters(self.black_level):
            light = self.black_level + (1 - self.black_level) * light
        return light

    def _look_up(self, codes: Tensor) -> Tensor:
        every_code = torch.arange(256).to(self.black_level) / 255
        table = self._panel(every_code.expand(1, 3, 1, -1))[:, :, 0]
        entries = codes.to(torch.int64, memory_format=torch.contiguous_format).flatten(2)
        return table.expand(len(codes), -1, -1).gather(2, entries).unflatten(2, self.shape)
