"""Mitsuba's ``prb``, for the gradient with respect to the light on the projector's panel.

It is given the loss's exact gradient with respect to the radiance, so it is not charged for the
render that would find that, and has none of its noise.
"""

from typing import Any

import drjit as dr
import mitsuba as mi
import torch
from torch import Tensor

from procam import Setup
from procam.simulator.mitsuba.scene import Stage
from procam.simulator.scene.build import build_scene


class PathReplay:
    def __init__(self, setup: Setup, emitted: Tensor, adjoint: Tensor) -> None:
        """Both are ``(3, H, W)``: the panel's light, and the gradient at the camera."""
        self._stage = stage = Stage(setup, build_scene(setup))
        stage.show(torch.ones_like(emitted))
        self._panel = _panel(stage.projector, emitted)
        children = {f"child{n}": child for n, child in enumerate([*stage.meshes, self._panel])}
        self._scene = mi.load_dict({"type": "scene"} | children, optimize=False)
        self._integrator = stage.integrator(backward=True)
        self._adjoint, self._shape = _channels_last(adjoint), emitted.movedim(0, -1).shape

    def gradient(self, samples_per_pixel: int, seed: int) -> Tensor:
        """``(3, Hp, Wp)``"""
        passes = self._stage.passes(samples_per_pixel, seed)
        share = mi.TensorXf(self._adjoint / len(passes))
        dr.clear_grad(self._panel.light)
        for samples, pass_seed in passes:
            camera = self._stage.camera
            self._integrator.render_backward(self._scene, None, share, camera, pass_seed, samples)
        return torch.tensor(dr.grad(self._panel.light).numpy()).view(self._shape).movedim(-1, 0)


def _channels_last(image: Tensor) -> Any:
    return image.detach().movedim(0, -1).contiguous().cpu().numpy()


def _panel(white: Any, emitted: Tensor) -> Any:
    """A projector that shows white, times a differentiable image."""
    _, height, width = emitted.shape

    class Panel(mi.Emitter):
        def __init__(self) -> None:
            super().__init__(mi.Properties())
            self.m_flags = white.flags()
            self.light = mi.Float(_channels_last(emitted).ravel())
            dr.enable_grad(self.light)

        def sample_direction(self, it: Any, sample: Any, active: Any = True) -> tuple[Any, Any]:
            connection, weight = white.sample_direction(it, sample, active)
            # Path replay finds the weight again as eval_direction over this density.
            connection.pdf = dr.select(weight.x > 0, 1 / weight.x, 0)
            connection.emitter = mi.EmitterPtr(self)
            return connection, weight * self.eval_direction(it, connection, weight.x > 0)

        def eval_direction(self, it: Any, ds: Any, active: Any = True) -> Any:
            column = dr.minimum(mi.UInt32(ds.uv.x), width - 1)
            row = dr.minimum(mi.UInt32(ds.uv.y), height - 1)
            return dr.gather(mi.Color3f, self.light, row * width + column, active)

        def eval(self, si: Any, active: Any = True) -> Any:
            return mi.Color3f(0)

        def pdf_direction(self, it: Any, ds: Any, active: Any = True) -> Any:
            return mi.Float(0)

        def bbox(self) -> Any:
            return mi.ScalarBoundingBox3f()

    return Panel()
