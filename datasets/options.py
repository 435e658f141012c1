"""What a dataset is to hold. This module loads neither torch nor a renderer."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from procam.descriptions import Description
from procam.simulator.setup.devices import MAX_PIXELS, MAX_SIDE_PX
from procam.simulator.tracing.settings import TraceSettings

MAX_FRAMES = 1_000_000

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
RendererName = Literal["transport", "mitsuba", "cycles"]
Count = Annotated[int, Field(ge=0, le=MAX_FRAMES)]
Side = Annotated[int, Field(gt=0, le=MAX_SIDE_PX)]
FRAME_OPTIONS = ("train", "validation", "test", "images", "input_px", "layers", "operators_only")
"""Those that a separation dataset has no use for."""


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
    input_px: tuple[Side, Side] | None = None
    """The width and height of the images, which the projector stretches; by default its panel's."""
    task: Literal["compensation", "separation"] = "compensation"
    """For separation, captures of patterns take the place of the frames."""
    operators_only: bool = False
    """Whether to leave out the frames' captures, which a loader then makes from the operators."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.input_px and math.prod(self.input_px) > MAX_PIXELS:
            raise ValueError(f"input_px is over the limit of {MAX_PIXELS:,} pixels")
        for key in FRAME_OPTIONS if self.task == "separation" else ():
            if getattr(self, key) and not self._is_default(key):
                raise ValueError(f"a separation dataset holds no frames; leave out {key}")
        if self.operators_only and (self.layers or self.renderer != "transport"):
            key = "layers" if self.layers else "renderer"
            raise ValueError(f"operators_only stores no frames; leave out {key}")
        return self

    def input_shape(self, panel_shape: tuple[int, int]) -> tuple[int, int]:
        """The height and width of the images for a panel of this height and width."""
        return self.input_px[::-1] if self.input_px else panel_shape

    @property
    def counts(self) -> dict[Split, int]:
        if self.task == "separation":
            return dict.fromkeys(SPLITS, 0)
        validation = math.ceil(self.train / 10) if self.validation is None else self.validation
        return {"train": self.train, "validation": validation, "test": self.test}

    def recorded(self) -> dict[str, Any]:
        """As a dataset keeps them: with every count, and without a path on the maker's machine."""
        # Datasets from before these options can then be resumed.
        unused = {key for key in ("input_px", "task", "operators_only") if self._is_default(key)}
        return self.model_dump(mode="json", exclude={"images", *unused}) | dict(self.counts.items())

    def _is_default(self, key: str) -> bool:
        return bool(getattr(self, key) == type(self).model_fields[key].default)
