"""Descriptions of the objects in a setup. Sheets face +z and are centred on ``position_m``."""

from typing import Annotated, Literal

from pydantic import Field

from procam.descriptions import Description, FilePath
from procam.simulator.setup.materials import Material
from procam.simulator.setup.values import Coordinate, Length, Seed, Vector


class Placed(Description):
    position_m: tuple[Coordinate, Coordinate, Coordinate] = (0.0, 0.0, 0.0)
    rotation_deg: Vector = (0.0, 0.0, 0.0)
    """About the world's x, then y, then z."""
    material: Material = Material()


class Rectangle(Placed):
    shape: Literal["rectangle"] = "rectangle"
    size_m: tuple[Length, Length]


class Relief(Placed):
    """A sheet that rises and falls by about ``depth_m``, ``folds`` times across its width."""

    shape: Literal["waves", "cloth", "crumpled"]
    size_m: tuple[Length, Length]
    depth_m: float = Field(ge=0, le=1e4)
    folds: float = Field(4.0, ge=1e-3, le=32)
    seed: Seed = 0


class Corner(Placed):
    """Two walls, each of ``size_m``, that meet along y and open toward +z."""

    shape: Literal["corner"] = "corner"
    size_m: tuple[Length, Length]
    angle_deg: float = Field(90.0, gt=0, lt=360)


class Cap(Placed):
    """Part of a sphere with its rim in z = 0. A dome bulges toward +z, a bowl away from it."""

    shape: Literal["dome", "bowl"]
    radius_m: Length
    """Of the rim."""
    depth_m: Length


class Sphere(Placed):
    shape: Literal["sphere"] = "sphere"
    radius_m: Length


class Cylinder(Placed):
    """Closed, with its axis along y."""

    shape: Literal["cylinder"] = "cylinder"
    radius_m: Length
    height_m: Length


class Box(Placed):
    shape: Literal["box"] = "box"
    size_m: tuple[Length, Length, Length]


class BoxStack(Placed):
    """Piles of boxes that fill ``size_m``. A printed material is reseeded for each box."""

    shape: Literal["box_stack"] = "box_stack"
    size_m: tuple[Length, Length, Length]
    piles: int = Field(3, ge=1, le=12)
    seed: Seed = 0


class StillLife(Placed):
    """Household things at their true size, on a table top at y = 0, before a backdrop.

    ``material`` covers the table; the things bring their own.
    """

    shape: Literal["still_life"] = "still_life"
    size_m: tuple[Length, Length] = (0.3, 0.18)
    """The width and depth of the area in which the things stand."""
    things: int = Field(6, ge=1, le=40)
    seed: Seed = 0
    backdrop: Material | None = None
    """Of the curtain behind the table; by default ``material``."""


class Mesh(Placed):
    """An OBJ, PLY, STL or glTF file, in metres once multiplied by ``scale``."""

    shape: Literal["mesh"] = "mesh"
    path: FilePath
    scale: float = Field(1.0, ge=1e-9, le=1e6)
    crease_deg: float | None = Field(None, ge=0, le=180)
    """Edges that bend by more are shaded sharp. By default the file's normals are kept, or 45."""


SceneObject = Annotated[
    Rectangle | Relief | Corner | Cap | Sphere | Cylinder | Box | BoxStack | StillLife | Mesh,
    Field(discriminator="shape"),
]
