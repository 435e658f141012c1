"""CompenHR's geometric network: where in the camera's frame each projector pixel lands.

Layers keep the authors' names, so that their state dictionaries load.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE_MULTIPLE_PX = 16
CONTROL_POINTS_PER_SIDE = 5


class GANet(nn.Module):
    """An affine map of a thin-plate spline, refined by a small attention network."""

    ctrl_pts: Tensor
    _pixels: Tensor
    _basis: Tensor
    _camera_sides: Tensor

    def __init__(
        self, affine: Tensor, camera_size: tuple[int, int], output_size: tuple[int, int]
    ) -> None:
        super().__init__()
        controls = _unit_lattice(CONTROL_POINTS_PER_SIDE, CONTROL_POINTS_PER_SIDE).flatten(0, 1)
        self.affine_mat = nn.Parameter(affine.clone())
        self.theta = nn.Parameter(torch.full((1, len(controls) + 2, 2), 1e-3))
        self.grid_refine_net = _Refinement()
        self.register_buffer("ctrl_pts", controls)

        pixels = _unit_lattice(*output_size)
        self.register_buffer("_pixels", pixels, persistent=False)
        self.register_buffer("_basis", _spline_basis(pixels, controls), persistent=False)
        self.register_buffer("_camera_sides", torch.tensor(camera_size[::-1]), persistent=False)

    def forward(self) -> Tensor:
        """The sampling grid ``(1, H, W, 2)``, padded below and on the right to multiples of 16."""
        spline = 2 * (self._pixels + self._basis @ self.theta[0]) - 1
        coarse = self._affine_of(spline).permute(2, 0, 1)[None]
        height, width = coarse.shape[2:]
        margins = 0, -width % SIDE_MULTIPLE_PX, 0, -height % SIDE_MULTIPLE_PX
        if any(margins):
            coarse = functional.pad(coarse, margins, mode="replicate")
        return (coarse + self.grid_refine_net(coarse)).clamp(-1, 1).permute(0, 2, 3, 1)

    def _affine_of(self, points: Tensor) -> Tensor:
        # The closed form of sampling a camera-sized affine grid, bilinearly with zero padding.
        last_centre = 1 - 1 / self._camera_sides
        fade = ((1 - points.abs()) * self._camera_sides / 2 + 0.5).clamp(0, 1)
        inside = points.clamp(-last_centre, last_centre)
        mapped = functional.linear(inside, self.affine_mat[0, :, :2], self.affine_mat[0, :, 2])
        return mapped * (fade[..., :1] * fade[..., 1:])


def warp(images: Tensor, grid: Tensor) -> Tensor:
    """Sample every image of ``(B, C, Hc, Wc)`` with the one ``grid``."""
    # As channels of one image, they share the work on the coordinates.
    warped = functional.grid_sample(images.flatten(0, 1)[None], grid, align_corners=False)
    return warped[0].unflatten(0, images.shape[:2])


class _Refinement(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 32, 7, 4, 3)
        self.conv2 = nn.Conv2d(32, 64, 3, 1, 1)
        self.conv31 = nn.Conv2d(64, 64, 7, 4, 3)
        self.conv32 = nn.Conv2d(64, 128, 3, 1, 1)
        self.conv33 = nn.Conv2d(128, 64, 3, 1, 1)
        self.conv3f = nn.Conv2d(64, 64, 1)
        self.trans2 = nn.ConvTranspose2d(64, 64, 4, 4)
        self.conv3 = nn.Conv2d(64, 32, 3, 1, 1)
        self.conv2f = nn.Conv2d(32, 32, 1)
        self.trans1 = nn.ConvTranspose2d(32, 2, 4, 4)
        for layer in self.children():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=1e-4)

    def forward(self, grid: Tensor) -> Tensor:
        fine = self.conv1(grid).relu()
        coarse = self.conv31(self.conv2(fine).relu()).relu()
        coarse = self.conv33(self.conv32(coarse).relu()).relu() * self.conv3f(coarse).sigmoid()
        raised = self.conv3(functional.leaky_relu(self.trans2(coarse))).relu()
        return functional.leaky_relu(self.trans1(raised * self.conv2f(fine).sigmoid()))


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
