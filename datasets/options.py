"""What a dataset is to hold. This module loads neither torch nor a renderer."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from procam.descriptions import Description
from procam.simulator.tracing.settings import TraceSettings

MAX_FRAMES = 1_000_000

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
RendererName = Literal["transport", "mitsuba", "cycles"]
Count = Annotated[int, Field(ge=0, le=MAX_FRAMES)]


class GenerateOptions(Description):
    """Everything, besides the setups, that decides a dataset's contents."""

    train: Count = 500
    validation: Count | None = None
    """By default one frame for every ten training frames."""
    test: Count = 200
    seed: int = Field(0, ge=0)
    images: Path | None = None
    """A folder of photos; by default procedural images and scikit-image's photos."""
    renderer: RendererName = "transport"
    samples_per_pixel: int = Field(256, ge=1, le=2**20)
    """For the per-frame renderers."""
    layers: bool = False
    """Whether to store the linear layers of every frame."""
    trace: TraceSettings = TraceSettings()

    @property
    def counts(self) -> dict[Split, int]:
        validation = math.ceil(self.train / 10) if self.validation is None else self.validation
        return {"train": self.train, "validation": validation, "test": self.test}

    def recorded(self) -> dict[str, Any]:
        """As a dataset keeps them: with every count, and without a path on the maker's machine."""
        return self.model_dump(mode="json", exclude={"images"}) | dict(self.counts.items())
