"""What a user asks of a benchmark."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import get_args

from procam.baselines.entry import Method
from procam.benchmark.protocols.separation import REFERENCES, Reference
from procam.errors import ProcamError
from procam.metrics import Convention
from procam.workers import Shard, Workers

MAX_SEEDS = 1000
MAX_TIMEOUT_S = 10**8


@dataclass(frozen=True)
class Request:
    """The user's choices. What is left out comes from the suite, or else has a default."""

    methods: Sequence[str | Method] = ()
    steps: int | None = None
    convention: Convention = "standard"
    seed: int = 0
    device: str | None = None
    weights: Mapping[str, Path] = field(default_factory=dict)
    """Checkpoints, by network: ``panet``, ``rlfn`` or ``compennest``."""
    setups: Sequence[str] = ()
    """The ones to score; by default all."""
    pairs: int | None = None
    """How many of the stored pairs to train on; by default all."""
    references: Sequence[Reference] = ()
    """What separators are scored against; by default the truth."""
    seeds: Sequence[int] = ()
    """Several, in the place of ``seed``."""
    twins: str | PathLike[str] | None = None
    """A folder from ``procam fit``, whose twins stand in for a real dataset's rigs."""
    timeout_s: float | None = None
    """For one method on one setup, and for a separator's fit."""
    workers: Workers | None = None
    """Without these and a time-out, methods run in this process, which a hard crash then ends."""

    @property
    def all_seeds(self) -> list[int]:
        return [*dict.fromkeys(map(operator.index, self.seeds if len(self.seeds) else [self.seed]))]

    @property
    def generation_workers(self) -> Workers:
        """Each shard makes the setups that it needs, or waits for the one that is making them."""
        return replace(self.workers, shard=Shard()) if self.workers else Workers(1)

    def check(self) -> None:
        for name, number in ("steps", self.steps), ("pairs", self.pairs):
            if number is not None and number < 1:
                raise ProcamError(f"{name}: is {number}; give at least 1")
        if len(self.seeds) > MAX_SEEDS:
            raise ProcamError(f"seeds: there are {len(self.seeds):,}; give at most {MAX_SEEDS:,}")
        if self.timeout_s is not None and not 0 < self.timeout_s <= MAX_TIMEOUT_S:
            raise ProcamError(
                f"timeout: is {self.timeout_s}; give seconds above 0, up to {MAX_TIMEOUT_S:,}"
            )
        if self.convention not in get_args(Convention):
            raise ProcamError(f"convention: is {self.convention!r}; use standard or paper")
        if unknown := set(self.references) - set(REFERENCES):
            raise ProcamError(f"no reference named {min(unknown)!r}; use {' or '.join(REFERENCES)}")
