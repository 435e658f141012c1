"""Recover an albedo, a roughness and a scattering coefficient from noisy 8-bit captures.

    python examples/recover_materials.py

The geometry and the devices are known. The captures come from the transport operator, and the fit
uses Mitsuba's differentiable rendering, so the fit cannot lean on the captures' own noise.
"""

import argparse

import torch

import procam
from procam.simulator.mitsuba.gradients import DifferentiableScene
from procam.simulator.patterns import checkers


def make_setup(albedo: list[float], roughness: float, scattering_per_mm: float) -> procam.Setup:
    """A glossy ball beside a block of wax."""
    device = {"width_px": 32, "height_px": 16, "fov_x_deg": 18, "look_at_m": [0, 0, 0]}
    ball = {"albedo": albedo, "gloss": 0.3, "roughness": roughness}
    wax = {"subsurface": {"scattering_per_mm": scattering_per_mm, "absorption_per_mm": 0.05}}
    return procam.Setup.model_validate(
        {
            "projector": device | {"position_m": [0.03, 0, 0.3]},
            "camera": device
            | {"position_m": [-0.03, 0, 0.3], "exposure_percentile": 100, "full_well_e": 10000},
            "objects": [
                {
                    "shape": "sphere",
                    "radius_m": 0.022,
                    "position_m": [-0.024, 0, 0],
                    "material": ball,
                },
                {
                    "shape": "box",
                    "size_m": [0.04] * 3,
                    "position_m": [0.024, 0, -0.02],
                    "material": wax,
                },
            ],
        }
    )


def main(steps: int) -> None:
    truth = {"albedo": [0.7, 0.4, 0.2], "roughness": 0.45, "scattering_per_mm": 0.4}
    rig = procam.Rig.trace(make_setup(**truth))
    patterns = checkers(rig.projector.shape, 4, [(0, 0), (4, 0)])
    captured = rig.camera.response.to_linear(rig.capture(patterns))

    scene = DifferentiableScene(make_setup([0.5, 0.5, 0.5], 0.7, 0.15), samples_per_pixel=64)
    ball, wax = scene.materials
    found = {
        "albedo": ball.albedo,
        "roughness": ball.roughness,
        "scattering_per_mm": wax.scattering_per_mm,
    }
    optimiser = torch.optim.Adam(
        [parameter.requires_grad_() for parameter in found.values()], lr=0.04, betas=(0.7, 0.95)
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(steps):
        shown = slice(step % 2, step % 2 + 1)
        linear = rig.camera.expose(scene(rig.projector(patterns[shown])))
        loss = (linear - captured[shown]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            for parameter in found.values():
                parameter.clamp_(0.05, 1)
        if step % 10 == 0:
            print(f"step {step:3}: RMS error {loss.sqrt():.4f}", flush=True)

    for name, parameter in found.items():
        values = " ".join(f"{value:.3f}" for value in parameter.flatten().tolist())
        print(f"{name}: {values} (true: {truth[name]})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=60)
    main(parser.parse_args().steps)
