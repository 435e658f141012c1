"""The CompenHR paper's ablations, each as a method of its own beside the whole model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from procam.baselines.compensation.compenhr import WHOLE, CompenHR, Variant
from procam.baselines.compensation.loss import TERMS
from procam.baselines.entry import CompensationMethod
from procam.baselines.registry import find_method
from procam.errors import ProcamError

PAIRS = (8, 48, 125, 250)
DROPPED_GATES = (("r1",), ("r2",), ("r1", "r2"), ("p1",), ("p2",), ("p1", "p2"))


def ablations(studies: Sequence[str] = ()) -> list[CompensationMethod]:
    """``compenhr``, then the variants of these studies, or of all."""
    whole = find_method("compenhr")
    assert isinstance(whole, CompensationMethod)

    def variant(name: str, switches: Variant) -> CompensationMethod:
        return replace(whole, name=f"compenhr/{name}", build=partial(CompenHR, switches))

    known = {
        "pairs": [replace(whole, name=f"compenhr/pairs-{n}", pairs=n) for n in PAIRS],
        "warp": [variant("wpga", Variant(warping_net=True))],
        "gates": [variant(*each) for each in _without_gates()],
        "losses": [variant(*each) for each in _other_losses()],
    }
    if unknown := [study for study in studies if study not in known]:
        raise ProcamError(f"--study: there is no {unknown[0]!r}; choose from {', '.join(known)}")
    return [whole, *(each for study in dict.fromkeys(studies or known) for each in known[study])]


def _without_gates() -> Iterator[tuple[str, Variant]]:
    for dropped in DROPPED_GATES:
        kept = tuple(gate for gate in WHOLE.gates if gate not in dropped)
        yield f"no-{'-'.join(dropped)}", Variant(gates=kept)


def _other_losses() -> Iterator[tuple[str, Variant]]:
    for count in range(1, len(TERMS)):
        for terms in combinations(TERMS, count):
            yield f"loss-{'-'.join(terms)}", Variant(loss=terms)
