"""Descriptions of the projector and the camera. An imperfection that is left out is absent."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from procam.descriptions import Description
from procam.simulator.lens import Lens, look_at
from procam.simulator.setup.values import (
    Matrix,
    NonNegative,
    Positive,
    PositiveRgb,
    Reflectance,
    Rgb,
    Vector,
)

MAX_SIDE_PX = 8192
MAX_PIXELS = 2**24
MIN_THROW_RATIO = 0.2
MIN_GAMMA, MAX_GAMMA = 0.2, 5.0


class ResponseCurve(Description):
    """Linear light against the device's 0..1 code: a power law, or a measured table."""

    gamma: PositiveRgb | None = None
    table: tuple[Reflectance, ...] | None = Field(None, min_length=2, max_length=65536)
    """Light at evenly spaced codes, rising from 0 to 1."""

    @model_validator(mode="before")
    @classmethod
    def _a_table(cls, value: Any) -> Any:
        if isinstance(value, int | float | str | list):
            raise ValueError('write "srgb", "linear", { gamma = 2.2 } or { table = [0, ..., 1] }')
        return value

    @model_validator(mode="after")
    def _one_rising_curve(self) -> Self:
        if (self.gamma is None) == (self.table is None):
            raise ValueError("give either gamma or table")
        if not all(MIN_GAMMA <= gamma <= MAX_GAMMA for gamma in self.gamma or ()):
            raise ValueError(f"gamma must be from {MIN_GAMMA} to {MAX_GAMMA}; most are near 2.2")
        if self.table is not None:
            falls = any(np.less(after, before).any() for before, after in pairwise(self.table))
            if falls or max(self.table[0]) != 0 or min(self.table[-1]) != 1:
                raise ValueError(
                    "table must rise from 0 to 1 in every channel; subtract its first entry, "
                    "divide by its last and smooth out any dips"
                )
        return self


def _by_text(value: Any) -> str:
    # A number in quotes is still a number.
    return "text" if isinstance(value, str) and not value[:1].isdigit() else "other"


Response = Annotated[
    Annotated[Literal["srgb", "linear"], Tag("text")] | Annotated[ResponseCurve, Tag("other")],
    Discriminator(_by_text),
]


class Device(Description):
    """What a projector and a camera share: a pixel grid behind a thin lens."""

    width_px: int = Field(gt=0, le=MAX_SIDE_PX)
    height_px: int = Field(gt=0, le=MAX_SIDE_PX)
    fov_x_deg: float | None = Field(None, gt=0, le=140)
    throw_ratio: float | None = Field(None, ge=MIN_THROW_RATIO)
    intrinsics: Matrix | None = None
    lens_shift: tuple[float, float] = (0.0, 0.0)
    """How far the picture moves right and up, in picture widths and heights."""
    distortion: tuple[float, ...] = ()
    position_m: Vector
    look_at_m: Vector
    up: Vector = (0.0, 1.0, 0.0)
    aperture_radius_m: NonNegative = 0.0
    focus_distance_m: Positive | None = None
    """Along the axis; by default the distance to ``look_at_m``."""
    vignetting: float = Field(0.0, ge=0, lt=1)
    """The share of light lost in the corner farthest from the axis."""
    response: Response = "srgb"

    @field_validator("distortion")
    @classmethod
    def _opencv_coefficients(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) not in (0, 4, 5, 8, 12, 14) or any(values[12:]):
            raise ValueError(
                "give OpenCV's 4, 5, 8 or 12 coefficients (k1, k2, p1, p2, k3, k4, k5, k6, "
                "s1 to s4); a tilted sensor is not modelled"
            )
        return values[:12]

    @field_validator("intrinsics")
    @classmethod
    def _opencv_matrix(cls, matrix: Matrix | None) -> Matrix | None:
        if matrix is not None:
            (fx, skew, _), (zero, fy, _), last = matrix
            if min(fx, fy) <= 0 or skew or zero or last != (0, 0, 1):
                raise ValueError("must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with fx, fy > 0")
        return matrix

    @model_validator(mode="after")
    def _usable_lens(self) -> Self:
        if self.width_px * self.height_px > MAX_PIXELS:
            raise ValueError(f"width_px × height_px is over the limit of {MAX_PIXELS:,} pixels")
        if [self.fov_x_deg, self.throw_ratio, self.intrinsics].count(None) != 2:
            raise ValueError("give exactly one of fov_x_deg, throw_ratio and intrinsics")
        if self.intrinsics is not None and any(self.lens_shift):
            raise ValueError("intrinsics already holds the lens shift; remove lens_shift")
        axis = np.subtract(self.look_at_m, self.position_m)
        if not axis.any():
            raise ValueError("look_at_m equals position_m; aim it at the surface")
        if np.linalg.norm(np.cross(axis / np.linalg.norm(axis), self.up)) < 1e-6:
            raise ValueError("up lies along the line of sight; try up = [0, 0, -1]")
        lens = self.lens()
        if lens.aperture_radius_m > lens.focus_distance_m / 2:
            raise ValueError(
                f"aperture_radius_m is over half the focus distance of {lens.focus_distance_m:.3g} "
                "m; give metres, such as 0.004 for 4 mm"
            )
        if lens.folds_over():
            raise ValueError(
                "distortion folds over inside the image, so some pixels have no ray or two; "
                "recalibrate with fewer coefficients (fix k3 at 0) or check the image size"
            )
        return self

    def lens(self) -> Lens:
        """The geometry in the one form that every back end uses."""
        if self.intrinsics is not None:
            (fx, _, cx), (_, fy, cy), _ = self.intrinsics
            cx, cy = cx + 0.5, cy + 0.5
        else:
            throw = self.throw_ratio or 0.5 / math.tan(math.radians(self.fov_x_deg or 0) / 2)
            fx = fy = throw * self.width_px
            cx = (0.5 - self.lens_shift[0]) * self.width_px
            cy = (0.5 + self.lens_shift[1]) * self.height_px
        return Lens(
            width_px=self.width_px,
            height_px=self.height_px,
            focal_px=(fx, fy),
            centre_px=(cx, cy),
            distortion=self.distortion if any(self.distortion) else (),
            position_m=np.array(self.position_m),
            to_world=look_at(self.position_m, self.look_at_m, self.up),
            aperture_radius_m=self.aperture_radius_m,
            focus_distance_m=self.focus_distance_m or math.dist(self.position_m, self.look_at_m),
        )


class Projector(Device):
    """Full white on a white wall 1 m away, facing the lens, has radiance ``brightness``."""

    brightness: Positive = 1.0
    colour_mixing: tuple[Rgb, Rgb, Rgb] | None = None
    """Row i holds how much of each primary the camera's channel i sees."""
    black_level: float = Field(0.0, ge=0, lt=1)
    """Light from a black pixel, as a share of a white one."""
    pixel_gap: float = Field(0.0, ge=0, le=0.5)
    """The dark share of the pixel pitch. A pixel's flux stays the same."""


class Camera(Device):
    """A sensor that saturates at 1, with shot and read noise."""

    blur_sigma_px: float = Field(0.0, ge=0, le=32)
    exposure: Annotated[
        Annotated[Literal["auto"], Tag("text")] | Annotated[Positive, Tag("other")],
        Discriminator(_by_text),
    ] = "auto"
    exposure_percentile: float = Field(99.0, gt=0, le=100)
    """Automatic exposure saturates this percentile of the lit area under full white."""
    white_balance: PositiveRgb = (1.0, 1.0, 1.0)
    full_well_e: Positive | None = None
    """Electrons at saturation, which sets the shot noise."""
    read_noise_e: NonNegative = 0.0
    bayer: Literal["RGGB", "BGGR", "GRBG", "GBRG"] | None = None
    bit_depth: Annotated[
        Annotated[Literal["float"], Tag("text")] | Annotated[int, Field(ge=8, le=16), Tag("other")],
        Discriminator(_by_text),
    ] = 8
    """``"float"`` gives linear values that are neither quantised nor encoded."""

    @field_validator("exposure_percentile")
    @classmethod
    def _not_a_share(cls, percentile: float) -> float:
        if percentile <= 1:
            raise ValueError(f"{percentile:g} would clip nearly every pixel; write 99 for 99%")
        return percentile

    @model_validator(mode="after")
    def _usable_sensor(self) -> Self:
        if self.read_noise_e and self.full_well_e is None:
            raise ValueError("read_noise_e needs full_well_e, for example full_well_e = 10000")
        if self.bit_depth == "float" and isinstance(self.response, ResponseCurve):
            raise ValueError('bit_depth = "float" is linear; remove response, or give 8 to 16 bits')
        if self.bayer and min(self.width_px, self.height_px) < 2:
            raise ValueError("bayer needs at least 2×2 pixels")
        return self

    @property
    def is_linear(self) -> bool:
        """Whether its captures are in linear light, and not display-encoded."""
        return self.bit_depth == "float" or self.response == "linear"


class Lamp(Description):
    """A point lamp. It gives a white wall 1 m away, facing it, the radiance ``brightness``."""

    position_m: Vector
    brightness: Rgb


class Ambient(Description):
    """Light that does not come from the projector, in the unit of its ``brightness``."""

    uniform: Rgb = (0.0, 0.0, 0.0)
    lamps: tuple[Lamp, ...] = Field((), max_length=16)

    @property
    def is_dark(self) -> bool:
        return not any(self.uniform) and not self.lamps
