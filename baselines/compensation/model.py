"""A trained compensator with all that it needs of its setup, as one file."""

from collections.abc import Callable
from dataclasses import astuple
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from procam.baselines import checkpoints
from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation import rlfn
from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.field_of_view import Rectangle, displayable_rectangle
from procam.baselines.compensation.network import CompensationNet
from procam.baselines.compensation.quarter import quarter_size, quartered, stretched
from procam.baselines.training import seeded_weights
from procam.descriptions import Description, validate
from procam.errors import ProcamError
from procam.simulator.setup.devices import MAX_PIXELS, MAX_SIDE_PX

KIND = "compensator"
MethodName = Literal["compenhr", "cmpst-hr", "cmpst-lr", "cmpst-bi", "cmpst-sr"]
METHODS: tuple[MethodName, ...] = get_args(MethodName)
_ENLARGERS = {"trained": rlfn.Enlarger, "released": rlfn.ReleasedEnlarger}
_OFFICIAL: dict[str, MethodName] = {"ga_net.theta": "compenhr", "warping_net.theta": "cmpst-hr"}

Side = Annotated[int, Field(gt=0, le=MAX_SIDE_PX)]


class About(Description):
    """What a model's file says of it. Sizes are a height and a width."""

    method: MethodName
    summary: str
    camera_size: tuple[Side, Side]
    input_size: tuple[Side, Side]
    rectangle: tuple[int, int, Side, Side]
    """The displayable one: its left, top, width and height."""
    align_corners: bool = False
    enlarger: Literal["trained", "released"] | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if any(
            rows * columns > MAX_PIXELS for rows, columns in (self.camera_size, self.input_size)
        ):
            raise ValueError(f"a size is over the limit of {MAX_PIXELS:,} pixels")
        (left, top, width, height), (rows, columns) = self.rectangle, self.camera_size
        if not (0 <= left <= columns - width and 0 <= top <= rows - height):
            raise ValueError("the rectangle leaves the camera's frame")
        return self


class Model(nn.Module):
    """A network, the masked capture of the surface, and the mask."""

    surface: Tensor
    mask: Tensor

    def __init__(self, about: About) -> None:
        """With untrained weights and a black surface."""
        super().__init__()
        self.about, self.rectangle = about, Rectangle(*about.rectangle)
        self._is_quartered = about.method in ("cmpst-bi", "cmpst-sr")
        camera, output = about.camera_size, about.input_size
        if self._is_quartered:
            camera, output = quarter_size(camera), quarter_size(output)
        with seeded_weights(0):
            self.network: CompensationNet = (
                CompenHRNet(torch.zeros(1, 2, 3), camera, output)
                if about.method == "compenhr"
                else CmpStNet(torch.zeros(1, 2, 3), camera, output, about.align_corners)
            )
            self.enlarger = _ENLARGERS[about.enlarger]() if about.enlarger else nn.Identity()
        self.register_buffer("surface", torch.zeros(1, 3, *about.camera_size))
        self.register_buffer("mask", torch.zeros(about.camera_size, dtype=torch.bool))

    @classmethod
    def of_fitted(
        cls,
        name: str,
        method: Any,
        surface: Tensor,
        mask: Tensor,
        input_size: tuple[int, int],
        summary: str,
    ) -> Self:
        """From the compensator of one of ``METHODS``, after its ``fit``."""
        enlarger = getattr(method, "enlarger", nn.Identity())
        kind = next((key for key, built in _ENLARGERS.items() if type(enlarger) is built), None)
        model = cls._of_setup(
            surface, mask, input_size, method=name, summary=summary, enlarger=kind
        )
        model.network.load_state_dict(method.network.state_dict())
        model.enlarger.load_state_dict(enlarger.state_dict())
        return model

    @classmethod
    def of_official(
        cls,
        file: Checkpoint,
        surface: Tensor,
        mask: Tensor,
        input_size: tuple[int, int],
        align_corners: bool = False,
    ) -> Self:
        """From a whole model that the CompenHR or CompenNeSt++ code saved for this setup."""
        name = next((name for key, name in _OFFICIAL.items() if key in file.tensors), None)
        if name is None:
            raise ProcamError(
                f"{file.path}: holds no warp, so it is no whole CompenHR or CompenNeSt++ model; "
                "give a photometric network as --pretrained or --compennest"
            )
        if align_corners and name == "compenhr":
            raise ProcamError(f"{file.path}: is CompenHR's, so leave out --align-corners")
        about = {"method": name, "summary": f"{name} from {file.label}"}
        model = cls._of_setup(surface, mask, input_size, align_corners=align_corners, **about)
        file.load_into(model.network)
        return model

    @classmethod
    def load(cls, file: str | PathLike[str] | Checkpoint) -> Self:
        """Read what ``save`` wrote, to the CPU. The file cannot run code."""
        file = file if isinstance(file, Checkpoint) else Checkpoint.read(file)
        if file.kind != KIND:
            raise ProcamError(
                f"{file.path}: is not a model from `procam compensate`; name the setup's captures, "
                "and give this file as --pretrained or, if it is a whole official model, --model"
            )
        model = cls(validate(About, file.about, file.path))
        file.load_into(model)
        if not model.rectangle.crop(model.mask).all():
            raise ProcamError(f"{file.path}: is damaged, since its rectangle leaves its mask")
        return model

    def save(self, path: Path) -> None:
        checkpoints.save(path, KIND, self.state_dict(), self.about.model_dump(mode="json"))

    def predictor(self) -> Callable[[Tensor], Tensor]:
        """A compensator's ``compensate``, for as long as the model stays as and where it is."""
        shrink: Callable[[Tensor], Tensor] = quartered if self._is_quartered else nn.Identity()
        fast = self.about.method == "compenhr"
        predict = self.eval().network.predictor(shrink(self.surface), fast)

        @torch.no_grad()
        def compensate(desired: Tensor) -> Tensor:
            return stretched(self.enlarger(predict(shrink(desired))), self.about.input_size)

        return compensate

    @classmethod
    def _of_setup(
        cls, surface: Tensor, mask: Tensor, input_size: tuple[int, int], **about: Any
    ) -> Self:
        rectangle = astuple(displayable_rectangle(mask, input_size))
        sizes = {"camera_size": tuple(mask.shape), "input_size": input_size, "rectangle": rectangle}
        model = cls(About.model_validate(about | sizes))
        model.surface.copy_(surface * mask)
        model.mask.copy_(mask)
        return model
