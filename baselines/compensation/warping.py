"""The geometric half of CompenHR and CmpSt: where in the camera's frame each projector pixel lands.

Tensors keep the authors' names, so that their state dictionaries load.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class SplineWarp(nn.Module):
    """An affine map of a thin-plate spline, plus what a small network makes of that grid."""

    ctrl_pts: Tensor
    _pixels: Tensor
    _basis: Tensor
    _camera_sides: Tensor

    def __init__(
        self,
        affine: Tensor,
        camera_size: tuple[int, int],
        output_size: tuple[int, int],
        *,
        controls_per_side: int,
        refinement: nn.Module,
        side_multiple_px: int,
        align_corners: bool = False,
    ) -> None:
        super().__init__()
        self.align_corners, self._side_multiple_px = align_corners, side_multiple_px
        controls = _unit_lattice(controls_per_side, controls_per_side).flatten(0, 1)
        self.affine_mat = nn.Parameter(affine.clone())
        self.theta = nn.Parameter(torch.full((1, len(controls) + 2, 2), 1e-3))
        self.grid_refine_net = refinement
        for layer in refinement.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=1e-4)
        refinement.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.register_buffer("ctrl_pts", controls)

        pixels = _unit_lattice(*output_size)
        self.register_buffer("_pixels", pixels, persistent=False)
        # A row per parameter, which suits the product and its gradient far better than a column.
        basis = _spline_basis(pixels, controls).flatten(0, 1).T.contiguous()
        self.register_buffer("_basis", basis, persistent=False)
        self.register_buffer("_camera_sides", torch.tensor(camera_size[::-1]), persistent=False)

    def forward(self) -> Tensor:
        """The sampling grid ``(1, H, W, 2)``, padded to sides that the networks can take."""
        spline = 2 * (self._pixels + (self.theta[0].T @ self._basis).T.view_as(self._pixels)) - 1
        coarse = pad_to(self._affine_of(spline).permute(2, 0, 1)[None], self._side_multiple_px)
        return (coarse + self.grid_refine_net(coarse)).clamp(-1, 1).permute(0, 2, 3, 1)

    def _affine_of(self, points: Tensor) -> Tensor:
        # The closed form of sampling a camera-sized affine grid, bilinearly with zero padding.
        if self.align_corners:
            fade = ((1 - points.abs()) * (self._camera_sides - 1) / 2 + 1).clamp(0, 1)
            inside = points.clamp(-1, 1)
        else:
            last_centre = 1 - 1 / self._camera_sides
            fade = ((1 - points.abs()) * self._camera_sides / 2 + 0.5).clamp(0, 1)
            inside = points.clamp(-last_centre, last_centre)
        mapped = functional.linear(inside, self.affine_mat[0, :, :2], self.affine_mat[0, :, 2])
        return mapped * (fade[..., :1] * fade[..., 1:])


def pad_to(images: Tensor, side_multiple_px: int) -> Tensor:
    """Repeat the last row and column until both sides are multiples."""
    height, width = images.shape[2:]
    margins = 0, -width % side_multiple_px, 0, -height % side_multiple_px
    return functional.pad(images, margins, mode="replicate") if any(margins) else images


def _unit_lattice(height: int, width: int) -> Tensor:
    """``(height, width, 2)`` points (x, y) that span the unit square."""
    axes = torch.linspace(0, 1, width), torch.linspace(0, 1, height)
    return torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1)


def _spline_basis(points: Tensor, controls: Tensor) -> Tensor:
    """What each row of ``theta`` adds to each point."""
    distance = torch.linalg.vector_norm(points[..., None, :] - controls, dim=-1)
    radial = distance**2 * torch.log(distance + 1e-6)
    # The first control point's weight is minus the sum of the others.
    free = radial[..., 1:] - radial[..., :1]
    return torch.cat([free, torch.ones_like(points[..., :1]), points], dim=-1)
