"""The kinds of value that several parts of a setup share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def _spread(value: Any) -> Any:
    return (value,) * 3 if isinstance(value, int | float) else value


def _resolvable(length_m: float) -> float:
    if length_m < 1e-6:
        raise ValueError(f"{length_m:g} is under a micrometre; lengths are in metres")
    return length_m


Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0)]
Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]

# Renderers work in float32, which has no use for more range than this.
Length = Annotated[float, Field(gt=0, le=1e4), AfterValidator(_resolvable)]
Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]

# One number stands for the same value in red, green and blue.
Reflectance = Annotated[tuple[Fraction, Fraction, Fraction], BeforeValidator(_spread)]
Rgb = Annotated[tuple[NonNegative, NonNegative, NonNegative], BeforeValidator(_spread)]
PositiveRgb = Annotated[tuple[Positive, Positive, Positive], BeforeValidator(_spread)]
