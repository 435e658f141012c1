"""The kinds of value that several parts of a setup share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _spread(value: Any) -> Any:
    return (value,) * 3 if isinstance(value, int | float) else value


Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0)]
Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]

# One number stands for the same value in red, green and blue.
Reflectance = Annotated[tuple[Fraction, Fraction, Fraction], BeforeValidator(_spread)]
Rgb = Annotated[tuple[NonNegative, NonNegative, NonNegative], BeforeValidator(_spread)]
PositiveRgb = Annotated[tuple[Positive, Positive, Positive], BeforeValidator(_spread)]
