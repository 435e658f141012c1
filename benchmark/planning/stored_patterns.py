"""The patterns whose captures a separation dataset holds."""

from procam.baselines.entry import SeparationMethod
from procam.baselines.registry import METHODS
from procam.baselines.separation import basis
from procam.baselines.separation.calibration import pattern_codes
from procam.datasets.patterns import PatternSet
from procam.simulator.rig import Rig


def stored_patterns(rig: Rig) -> dict[str, PatternSet]:
    """The sets of a separation dataset: those to train on, and each untrained method's."""
    for_training = {"basis": basis.basis_patterns()} | {
        f"duan-{cell_px}": basis.duan_tile(cell_px) for cell_px in basis.DUAN_CELLS_PX
    }
    fixed = {
        name: method.separator().patterns()
        for name, method in METHODS.items()
        if isinstance(method, SeparationMethod) and not method.needs_scenes
    }
    return {
        name: PatternSet(
            tiles,
            pattern_codes(tiles.to(rig.device), rig.projector.shape, rig.projector.response),
            name in for_training,
        )
        for name, tiles in (for_training | fixed).items()
    }
