"""What the sampler may draw, and its TOML file. A span is ``[low, high]``, or one fixed number."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from procam.descriptions import Description, FilePath, read_toml, validate
from procam.simulator.setup.devices import MAX_PIXELS, MAX_SIDE_PX, MIN_THROW_RATIO
from procam.simulator.setup.materials import Pattern
from procam.simulator.setup.model import format_toml
from procam.simulator.setup.values import Fraction, NonNegative

Surface = Literal[
    "flat",
    "cylinder",
    "dome",
    "waves",
    "cloth",
    "crumpled",
    "corner",
    "bowl",
    "boxes",
    "still_life",
    "translucent",
    "mirror",
]
Finish = Literal["matte", "glossy", "metal"]
T = TypeVar("T")


def _fixed(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float) else value


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"put the lower bound first: {sorted(span)}")
    return span


def _something(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("give at least one a weight above 0")
    return weights


Span = Annotated[tuple[T, T], BeforeValidator(_fixed), AfterValidator(_rising)]
Weights = Annotated[dict[T, Annotated[NonNegative, Field(le=1e9)]], AfterValidator(_something)]
PAPER_SIDE_PX = 1024
PAPER_CAMERA_PX = (1920, 1080)
Loss = Annotated[float, Field(ge=0, le=0.9)]


class SceneRanges(Description):
    surfaces: Weights[Surface] = Field(
        default={
            "flat": 2,
            "cylinder": 2,
            "dome": 1,
            "waves": 3,
            "cloth": 3,
            "crumpled": 2,
            "corner": 2,
            "bowl": 1,
            "boxes": 2,
            "still_life": 3,
            "translucent": 1,
            "mirror": 1,
        }
    )
    finishes: Weights[Finish] = Field(default={"matte": 13, "glossy": 6, "metal": 1})
    patterns: Weights[Pattern] = Field(
        default=dict.fromkeys(get_args(Pattern), 1) | {"leaves": 3, "clouds": 2, "stripes": 2}
    )
    textures: tuple[FilePath, ...] = ()
    """Image files to cover the surface with, in place of ``patterns``."""
    meshes: tuple[FilePath, ...] = ()
    """Mesh files, y up, to project on in place of ``surfaces``. They take turns."""
    mesh_share: Fraction = 0.5
    """The share of the setups that show one of ``meshes``, if there are any."""
    width_m: Span[Annotated[float, Field(ge=0.1, le=20)]] = (0.5, 1.6)
    """Of the projected image. Still lifes and translucent things keep their true size."""
    relief: Span[Annotated[float, Field(ge=0, le=1)]] = (0.2, 0.55)
    """A fold's depth over its width; twice this for cloth."""
    contrast: Span[Fraction] = (0.25, 0.85)
    repeats: Span[Annotated[float, Field(ge=1, le=48)]] = (3.0, 13.0)
    """Printed features across the projected image."""
    gloss: Span[Fraction] = (0.03, 0.15)
    roughness: Span[Fraction] = (0.25, 0.55)
    bump: Fraction = 0.2
    """The share of flat, cylindrical and domed surfaces that are bumpy."""
    props: Span[Annotated[int, Field(ge=0, le=3)]] = (0, 3)
    """Things that stand in front of a corner or a mirror."""


class DeviceRanges(Description):
    width_px: int = Field(256, ge=2, le=MAX_SIDE_PX)
    height_px: int = Field(256, ge=2, le=MAX_SIDE_PX)
    distortion: Span[Annotated[float, Field(ge=-0.15, le=0.15)]] = (-0.015, 0.015)
    """How far the farthest corner moves outward, as a share of its distance from the axis."""
    aperture: Span[Annotated[float, Field(ge=0, le=0.05)]] = (0.001, 0.006)
    """The aperture's radius over the distance to the surface."""
    focus: Span[Annotated[float, Field(ge=0.3, le=3)]] = (0.9, 1.1)
    """The focus distance over the distance to the surface."""
    vignetting: Span[Loss] = (0.05, 0.35)
    gamma: Span[Annotated[float, Field(ge=0.5, le=4)]] = (1.9, 2.5)

    @model_validator(mode="after")
    def _usable_size(self) -> Self:
        if self.width_px * self.height_px > MAX_PIXELS:
            raise ValueError(f"width_px × height_px is over the limit of {MAX_PIXELS:,} pixels")
        if not 1 / 4 <= self.width_px / self.height_px <= 4:
            raise ValueError("width_px and height_px must be within a factor of 4 of each other")
        return self


class ProjectorRanges(DeviceRanges):
    throw_ratio: Span[Annotated[float, Field(ge=MIN_THROW_RATIO, le=10)]] = (1.3, 3.0)
    angle_deg: Span[Annotated[float, Field(ge=0, le=45)]] = (0.0, 20.0)
    """To the left or right of straight on."""
    lens_shift: Span[Annotated[float, Field(ge=0, le=1)]] = (0.0, 0.55)
    """Upward, as far as the floor allows."""
    crosstalk: Span[Annotated[float, Field(ge=0, le=0.3)]] = (0.02, 0.14)
    black_level: Span[Loss] = (0.001, 0.015)
    pixel_gap: Span[Annotated[float, Field(ge=0, le=0.5)]] = (0.04, 0.18)


class CameraRanges(DeviceRanges):
    width_px: int = Field(320, ge=2, le=MAX_SIDE_PX)
    height_px: int = Field(240, ge=2, le=MAX_SIDE_PX)
    distortion: Span[Annotated[float, Field(ge=-0.15, le=0.15)]] = (-0.06, 0.02)
    aperture: Span[Annotated[float, Field(ge=0, le=0.05)]] = (0.0005, 0.003)
    fill: Span[Annotated[float, Field(ge=0.05, le=1)]] = (0.22, 0.62)
    """The share of the frame that the projection covers, or as near as keeps all of it in view."""
    angle_deg: Span[Annotated[float, Field(ge=0, le=45)]] = (6.0, 28.0)
    """From the projector, seen from the surface."""
    distance: Span[Annotated[float, Field(ge=0.5, le=3)]] = (0.8, 1.25)
    """From the surface, over the projector's."""
    roll_deg: Span[Annotated[float, Field(ge=-45, le=45)]] = (-4.0, 4.0)
    blur_sigma_px: Span[Annotated[float, Field(ge=0, le=32)]] = (0.3, 0.8)
    exposure_percentile: Span[Annotated[float, Field(ge=10, le=100)]] = (82.0, 99.5)
    white_balance: Span[Annotated[float, Field(ge=0.25, le=4)]] = (0.88, 1.12)
    """The gains of red and of blue."""
    full_well_e: Span[Annotated[float, Field(ge=10, le=1e9)]] = (3000.0, 30000.0)
    read_noise_e: Span[NonNegative] = (2.0, 10.0)
    bayer: Fraction = 0.4
    """The share of cameras with a colour mosaic."""


class AmbientRanges(Description):
    """Brightness, as a share of the projector's full white on the surface."""

    uniform: Span[Annotated[float, Field(ge=0, le=10)]] = (0.015, 0.15)
    lamps: Span[Annotated[int, Field(ge=0, le=16)]] = (0, 1)
    lamp: Span[Annotated[float, Field(ge=0, le=10)]] = (0.02, 0.2)


class Ranges(Description):
    """A key that is left out keeps its default."""

    coaxial: Fraction = 0.15
    """The share of rigs whose camera looks along the projector's axis."""
    scene: SceneRanges = SceneRanges()
    projector: ProjectorRanges = ProjectorRanges()
    camera: CameraRanges = CameraRanges()
    ambient: AmbientRanges = AmbientRanges()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file. Raises ``ProcamError``, naming the field, if it is not valid."""
        path = Path(path)
        return validate(cls, read_toml(path), path)

    def sized(self, side_px: int) -> Self:
        """For a square panel. From 512 pixels the camera is CompenHR's in proportion, and below
        that the default one.
        """
        camera, panel = CameraRanges(), ProjectorRanges()
        shares = [camera.width_px / panel.width_px, camera.height_px / panel.height_px]
        if side_px >= PAPER_SIDE_PX // 2:
            shares = [length_px / PAPER_SIDE_PX for length_px in PAPER_CAMERA_PX]
        sizes = {"projector": [side_px] * 2, "camera": [round(side_px * s) for s in shares]}
        tables = {
            device: dict(getattr(self, device)) | {"width_px": width, "height_px": height}
            for device, (width, height) in sizes.items()
        }
        return validate(type(self), dict(self) | tables, Path("--size"))

    @property
    def has_sizes(self) -> bool:
        """Whether the size of a device was given."""
        given = self.projector.model_fields_set | self.camera.model_fields_set
        return bool(given & {"width_px", "height_px"})

    def to_toml(self) -> str:
        """Every range, defaults included, as ``load`` reads it."""
        return format_toml(self.model_dump(mode="json"))
