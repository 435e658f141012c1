"""Gradients of the camera's light with respect to materials, by Mitsuba's path replay."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import drjit as dr
import mitsuba as mi
import torch
from torch import Tensor, nn

from procam.errors import ProcamError
from procam.seeds import derive_seed
from procam.simulator.mitsuba.frames import warn_of_mirrors
from procam.simulator.mitsuba.materials import MM_PER_M
from procam.simulator.mitsuba.scene import Stage, on_host
from procam.simulator.parameters import frozen
from procam.simulator.scene.build import build_scene
from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup
from procam.simulator.setup.materials import MIRROR_ROUGHNESS

_ALBEDO_KEYS = ("reflectance.value", "reflectance.data", "base_color.value", "base_color.data")
_EXTINCTION, _SURVIVAL = "sigma_t.value.value", "phase_function.survival"


class MaterialParameters(nn.Module):
    """One part's parameters, frozen until ``requires_grad_()``. Those it lacks are ``None``.

    A material with a perfect mirror has no ``albedo``: path replay would give its diffuse lobe
    the credit for mirrored light.
    """

    def __init__(self, part: Part) -> None:
        super().__init__()
        material, medium = part.material, part.material.subsurface
        self.name = part.name
        tinted = material.gloss_weight < 1 or material.metal
        self.albedo = frozen(part.albedo) if tinted and not material.is_mirror else None
        """``(H, W, 3)``, linear; a plain colour is 1×1."""
        rough = material.gloss_weight > 0 and not material.is_mirror
        self.roughness = frozen(material.roughness) if rough else None
        self.scattering_per_mm = frozen(medium.scattering_per_mm) if medium else None
        self.absorption_per_mm = frozen(medium.absorption_per_mm) if medium else None

    def check(self) -> None:
        """Refuse values that an optimiser has pushed to where the model means nothing."""
        ranges = {"albedo": (0, 1), "roughness": (MIRROR_ROUGHNESS, 1)}
        for field, values in self.named_parameters():
            least, most = ranges.get(field, (0, torch.finfo(values.dtype).max))
            if not ((values >= least) & (values <= most)).all():
                within = f"{least}..{most}" if field in ranges else "0 or more"
                raise ProcamError(
                    f"{self.name}.{field}: must be {within}; clamp it after each step"
                )
        if self.scattering_per_mm is not None and not self.extinction_per_mm().all():
            raise ProcamError(f"{self.name}: every channel needs some scattering or absorption")

    def extinction_per_mm(self) -> Tensor:
        assert self.scattering_per_mm is not None
        assert self.absorption_per_mm is not None
        return self.scattering_per_mm + self.absorption_per_mm


class _Slot(NamedTuple):
    """Where a value goes in Mitsuba."""

    parameters: Any
    key: str


class DifferentiableScene(nn.Module):
    """Emitted light ``(B, 3, Hp, Wp)`` to radiance ``(B, 3, Hc, Wc)``, path-traced at every call.

    Gradients reach the ``materials`` on which ``requires_grad_()`` has been called, and nothing
    else. Images and gradients have independent noise, so a squared error's gradient is unbiased.
    """

    def __init__(self, setup: Setup, samples_per_pixel: int = 16, seed: int = 0) -> None:
        super().__init__()
        parts = build_scene(setup)
        warn_of_mirrors(parts)
        self.samples_per_pixel, self.seed = samples_per_pixel, seed
        self.materials = nn.ModuleList(map(MaterialParameters, parts))
        """One for each part of ``build_scene(setup)``."""
        self._stage = Stage(setup, parts)
        self._forward = self._stage.integrator()
        self._backward = self._stage.integrator(backward=True)
        self._renders = itertools.count()

    def forward(self, emitted: Tensor) -> Tensor:
        if emitted.requires_grad and torch.is_grad_enabled():
            raise ProcamError(
                "no gradient reaches the projected image through DifferentiableScene; "
                "detach it, or differentiate through a Rig"
            )
        bound = list(self._bindings())
        slots, values = [slot for slot, _ in bound], [value for _, value in bound]
        return _Render.apply(self, slots, emitted, *values)

    def _bindings(self) -> Iterator[tuple[_Slot, Tensor]]:
        """Mitsuba's parameters as functions of ours, so that torch applies the chain rule."""
        for material, mesh in zip(self.materials, self._stage.meshes, strict=True):
            assert isinstance(material, MaterialParameters)
            material.check()
            surface = mi.traverse(mesh.bsdf())
            for key, current in surface.items():
                if key.endswith(_ALBEDO_KEYS) and material.albedo is not None:
                    shape = current.shape if key.endswith("data") else (1, 1, 3)
                    yield _Slot(surface, key), material.albedo.expand(shape)
                elif key.endswith("alpha.value") and material.roughness is not None:
                    yield _Slot(surface, key), material.roughness**2
            if material.scattering_per_mm is not None:
                medium, extinction = (
                    mi.traverse(mesh.interior_medium()),
                    material.extinction_per_mm(),
                )
                albedo = material.scattering_per_mm / extinction
                per_unit = MM_PER_M / self._stage.units.per_m / medium["scale"]
                yield _Slot(medium, _EXTINCTION), extinction * per_unit
                yield _Slot(medium, "albedo.value.value"), albedo
                yield _Slot(medium, _SURVIVAL), albedo.detach()

    def _radiance(self, emitted: Tensor) -> Tensor:
        stage, frames = self._stage, []
        for image in emitted:
            stage.show(image)
            frames.append(self._render(stage.projected))
        ambient = self._render(stage.ambient) if stage.ambient else 0
        return (torch.stack(frames) + ambient).to(emitted)

    def _render(self, scene: Any) -> Tensor:
        return self._stage.render(scene, self._forward, self.samples_per_pixel, self._next_seed())

    def _replay(self, emitted: Tensor, adjoint: Tensor) -> None:
        """Accumulate gradients in those of Mitsuba's parameters that have them enabled."""
        for image, frame_adjoint in zip(emitted, adjoint, strict=True):
            self._stage.show(image)
            self._replay_scene(self._stage.projected, frame_adjoint)
        if self._stage.ambient:
            self._replay_scene(self._stage.ambient, adjoint.sum(dim=0))

    def _replay_scene(self, scene: Any, adjoint: Tensor) -> None:
        passes = self._stage.passes(self.samples_per_pixel, self._next_seed())
        share = mi.TensorXf(on_host(adjoint.permute(1, 2, 0) / len(passes)))
        for samples, seed in passes:
            self._backward.render_backward(scene, None, share, self._stage.camera, seed, samples)

    def _next_seed(self) -> int:
        return derive_seed(self.seed, "gradients", next(self._renders))


class _Render(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        scene: DifferentiableScene,
        slots: Sequence[_Slot],
        emitted: Tensor,
        *values: Tensor,
    ) -> Tensor:
        context.scene, context.slots = scene, slots
        context.save_for_backward(emitted, *values)
        _load(slots, values, [False] * len(values))
        return scene._radiance(emitted)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        emitted, *saved = context.saved_tensors
        values, wanted = [value.detach() for value in saved], context.needs_input_grad[3:]
        # prbvolpath weights walks badly where extinction differs between channels: its variance
        # grows exponentially with their length. So each channel gets a replay in a gray medium.
        channels = range(3) if context.scene._stage.has_media else [None]
        totals = [torch.zeros_like(value) for value in values]
        for channel in channels:
            mask = 1 if channel is None else torch.eye(3).to(adjoint)[channel, :, None, None]
            loaded = _load(context.slots, values, wanted, channel)
            context.scene._replay(emitted, adjoint * mask)
            for total, variable in zip(totals, loaded, strict=True):
                if dr.grad_enabled(variable):
                    found = torch.tensor(dr.grad(variable).numpy()).reshape(total.shape).to(total)
                    total += found
        return None, None, None, *totals


def _load(
    slots: Sequence[_Slot],
    values: Sequence[Tensor],
    wanted: Sequence[bool],
    channel: int | None = None,
) -> list[Any]:
    """Write values into Mitsuba. With a ``channel``, media take its extinction in all three."""
    loaded = []
    for (parameters, key), value, with_gradient in zip(slots, values, wanted, strict=True):
        if key == _SURVIVAL:
            value = value.max() if channel is None else value[channel]
        elif key == _EXTINCTION and channel is not None:
            value = value[channel].expand(3)
        kind, array = type(parameters[key]), on_host(value)
        variable = kind(array) if dr.is_tensor_v(kind) else kind(*array.ravel().tolist())
        dr.make_opaque(variable)
        dr.set_grad_enabled(variable, with_gradient)
        parameters.update({key: variable})
        loaded.append(variable)
    return loaded
