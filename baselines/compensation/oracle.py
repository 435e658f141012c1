"""What the gamut allows: the projected image, optimised through the true rig."""

from collections.abc import Callable

import torch
from torch import Tensor

from procam.baselines.compensation.field_of_view import Rectangle
from procam.baselines.compensation.protocol import CompensationData
from procam.errors import ProcamError
from procam.simulator.rig import Rig

ITERATIONS = 40
LEARNING_RATE = 0.12
BETAS = (0.5, 0.7)
FIRST_FLOOR = 0.2
"""The least input, which falls to 0 by half-way. An early step into the response's flat toe would
leave a pixel without the gradient to climb out."""
MIN_REACH = 0.01
"""A projector pixel stays black if it gives the rectangle less than this share of a usual one."""


class Oracle:
    """Minimises each image's squared error inside the displayable rectangle, by projected Adam.

    It is no rival to the other methods, which never see the rig. A finite descent is also no
    proof: the true limit lies a little above its PSNR, and it does not aim at SSIM or ΔE.
    """

    _rig: Rig | None = None

    def reveal(self, rig: Rig, rectangle: Rectangle, encode: Callable[[Tensor], Tensor]) -> None:
        """Take the rig, the scored area, and the step from its pictures to the scored values."""
        self._rig, self._crop, self._encode = rig, rectangle.crop, encode
        with torch.enable_grad():
            emitted = rig.projector.flat(1.0).requires_grad_()
            layers = rig.transport.layers(emitted)
            # Without interreflection, or it would light the whole room to brighten the picture.
            own = self._crop(rig.camera.expose(layers.direct + layers.subsurface))
            reach = torch.autograd.grad(own.sum(), emitted)[0].sum(dim=1, keepdim=True)
        self._free = reach > MIN_REACH * reach[reach > 0].median()

    def fit(self, data: CompensationData) -> None:
        """There is nothing to learn."""

    @torch.enable_grad()
    def compensate(self, desired: Tensor) -> Tensor:
        if self._rig is None:
            raise ProcamError("the oracle has no rig; pass it to CompensationTask.reveal first")
        inputs = (0.5 * self._free).expand(len(desired), 3, -1, -1).clone().requires_grad_()
        optimiser = torch.optim.Adam([inputs], LEARNING_RATE, BETAS, eps=1e-12, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, ITERATIONS)
        for step in range(ITERATIONS):
            error = self._crop(self._picture(self._rig, inputs)) - self._crop(desired)
            (inputs.grad,) = torch.autograd.grad(error.square().sum(), inputs)
            optimiser.step()
            schedule.step()
            floor = FIRST_FLOOR * max(0, 1 - 2 * step / ITERATIONS)
            inputs.detach().clamp_(floor, 1).mul_(self._free)
        return inputs.detach()

    def _picture(self, rig: Rig, inputs: Tensor) -> Tensor:
        linear = rig.camera.expose(rig.radiance(inputs))
        # The gradient passes through saturation, or a pixel that is too bright would stay so.
        clipped = linear.detach().clamp(0, 1) + (linear - linear.detach())
        return self._encode(rig.camera.develop(clipped))
