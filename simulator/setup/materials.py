"""Descriptions of materials: three lobes, a texture, an optional medium and an optional bump."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from procam.descriptions import Description, FilePath
from procam.simulator.setup.values import Fraction, Length, Reflectance, Rgb, Seed

MIRROR_ROUGHNESS = 0.05
"""Below this roughness a glossy lobe is a perfect mirror, in every back end."""

Pattern = Literal["stripes", "checker", "dots", "bricks", "clouds", "marble", "wood", "leaves"]


class Print(Description):
    """A seeded procedural texture."""

    pattern: Pattern
    seed: Seed = 0
    repeats: float = Field(6.0, gt=0, le=128)
    """About how many features span the texture."""
    contrast: Fraction = 0.8
    """The ink's thickness. 0 is plain white paper; at 1 the darkest ink reflects almost nothing."""


class Medium(Description):
    """An isotropic scattering medium."""

    scattering_per_mm: Rgb
    absorption_per_mm: Rgb

    @model_validator(mode="after")
    def _not_a_vacuum(self) -> Self:
        if min(map(sum, zip(self.scattering_per_mm, self.absorption_per_mm, strict=True))) <= 0:
            raise ValueError("every channel needs some scattering or absorption")
        return self


# Reduced scattering and absorption: Jensen, Marschner, Levoy, Hanrahan, SIGGRAPH 2001.
MEASURED_MEDIA = {
    name: Medium(scattering_per_mm=scattering, absorption_per_mm=absorption)
    for name, scattering, absorption in [
        ("apple", (2.29, 2.39, 1.97), (0.0030, 0.0034, 0.046)),
        ("chicken1", (0.15, 0.21, 0.38), (0.015, 0.077, 0.19)),
        ("chicken2", (0.19, 0.25, 0.32), (0.018, 0.088, 0.20)),
        ("cream", (7.38, 5.47, 3.15), (0.0002, 0.0028, 0.0163)),
        ("ketchup", (0.18, 0.07, 0.03), (0.061, 0.97, 1.45)),
        ("marble", (2.19, 2.62, 3.00), (0.0021, 0.0041, 0.0071)),
        ("potato", (0.68, 0.70, 0.55), (0.0024, 0.0090, 0.12)),
        ("skimmilk", (0.70, 1.22, 1.90), (0.0014, 0.0025, 0.0142)),
        ("skin1", (0.74, 0.88, 1.01), (0.032, 0.17, 0.48)),
        ("skin2", (1.09, 1.59, 1.79), (0.013, 0.070, 0.145)),
        ("spectralon", (11.6, 20.4, 14.9), (0.0, 0.0, 0.0)),
        ("wholemilk", (2.55, 3.21, 3.77), (0.0011, 0.0024, 0.014)),
    ]
}


class Bump(Description):
    """Random relief. It displaces the mesh, so every back end sees the same surface."""

    height_m: Length
    size_m: Length
    """About the distance from one bump to the next."""
    seed: Seed = 0


def _kind_of_albedo(value: Any) -> str:
    if isinstance(value, str | Path):
        return "file"
    return "print" if isinstance(value, dict | Print) else "colour"


Albedo = Annotated[
    Annotated[Reflectance, Tag("colour")]
    | Annotated[FilePath, Tag("file")]
    | Annotated[Print, Tag("print")],
    Discriminator(_kind_of_albedo),
]


class Material(Description):
    """A share ``gloss`` reflects by GGX; of the rest, ``translucency`` enters the medium.

    What remains is Lambertian. The boundary of a medium transmits diffusely, without
    refraction or Fresnel terms, and ``albedo`` tints light both on its way in and on its way out.
    """

    albedo: Albedo | None = None
    """By default a mesh file's own colour; else 0.8, or 1 over a medium or on metal."""
    gloss: Fraction | None = None
    """By default 0, or 1 on metal."""
    roughness: Fraction = 0.3
    """GGX α is its square."""
    metal: bool = False
    """Whether ``albedo`` tints the glossy lobe."""
    subsurface: Medium | None = None
    translucency: float = Field(1.0, gt=0, le=1)
    bump: Bump | None = None

    @field_validator("subsurface", mode="before")
    @classmethod
    def _measured(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.lower() not in MEASURED_MEDIA:
            raise ValueError(f"no medium named {value!r}; choose from {', '.join(MEASURED_MEDIA)}")
        return MEASURED_MEDIA[value.lower()]

    @model_validator(mode="after")
    def _translucency_needs_a_medium(self) -> Self:
        if self.translucency < 1 and self.subsurface is None:
            raise ValueError('translucency needs a medium, for example subsurface = "marble"')
        if self.subsurface and self.gloss_weight == 1:
            raise ValueError(
                "no light enters the medium; lower gloss, or remove metal or subsurface"
            )
        return self

    @property
    def gloss_weight(self) -> float:
        return float(self.metal) if self.gloss is None else self.gloss

    @property
    def transmission_weight(self) -> float:
        return (1 - self.gloss_weight) * self.translucency if self.subsurface else 0.0

    @property
    def diffuse_weight(self) -> float:
        return 1 - self.gloss_weight - self.transmission_weight

    @property
    def alpha(self) -> float:
        """GGX α; 0 for a perfect mirror."""
        return self.roughness**2 if self.roughness >= MIRROR_ROUGHNESS else 0.0

    @property
    def is_mirror(self) -> bool:
        return self.gloss_weight > 0 and self.alpha == 0
