"""The per-frame renderers by name. Each is imported only when it is asked for."""

from procam.errors import ProcamError
from procam.simulator.light import Renderer
from procam.simulator.setup import Setup


def check_renderer(name: str) -> None:
    """Raise ``ProcamError`` if it is not installed, before any work is spent."""
    if name == "cycles":
        from procam.simulator.blender.process import Worker

        Worker().close()


def start_renderer(name: str, setup: Setup, samples_per_pixel: int, seed: int) -> Renderer:
    if name == "mitsuba":
        from procam.simulator.mitsuba.frames import MitsubaRenderer

        return MitsubaRenderer(setup, samples_per_pixel, seed)
    if name == "cycles":
        from procam.simulator.blender.cycles import CyclesRenderer

        return CyclesRenderer(setup, samples_per_pixel, seed)
    raise ProcamError(f"renderer: no per-frame renderer named {name!r}; choose mitsuba or cycles")
