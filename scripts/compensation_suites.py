"""Draw the compensation suites' setups. The TOML files are the suites; this says where from.

python scripts/compensation_suites.py FOLDER
"""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import typer

from procam.simulator.sampler import Ranges, sample_setup
from procam.simulator.setup.model import format_toml

Tables = dict[str, Any]

VERSION = 1
METHODS = [
    *("uncompensated", "colour-matrix", "tps", "compenhr"),
    *("cmpst-hr", "cmpst-lr", "cmpst-bi", "cmpst-sr", "oracle"),
]


def kind(surface: str, glossy: bool = False) -> Tables:
    return {"surfaces": {surface: 1}, "finishes": {"glossy" if glossy else "matte": 1}}


def numbered(counts: dict[str, int], glossy: bool = False) -> dict[str, Tables]:
    return {
        f"{'glossy-' * glossy}{surface}-{number + 1}": kind(surface, glossy)
        for surface, count in counts.items()
        for number in range(count)
    }


class Design(NamedTuple):
    about: str
    series: int
    panel_px: tuple[int, int]
    camera_px: tuple[int, int]
    groups: dict[str, dict[str, Tables]]
    """Each setup's scene ranges, by its group and name."""
    header: Tables
    generate: Tables


DESIGNS = {
    "compensation-small": Design(
        "Eight kinds of surface at 256×256, on a budget for two CPU cores.",
        4001,
        (256, 256),
        (320, 240),
        {
            "": {
                **{name: kind(name) for name in ("flat", "waves", "cloth", "boxes")},
                **{name: kind(name) for name in ("corner", "bowl", "translucent")},
                "glossy": kind("cylinder", glossy=True),
            }
        },
        {"methods": METHODS, "steps": 600},
        {"train": 500, "validation": 16, "test": 64},
    ),
    "compensation-full": Design(
        "The sizes, counts and schedule of the CompenHR paper. It is meant for a GPU.",
        4002,
        (1024, 768),
        (1920, 1080),
        {
            "matte": numbered(
                {"flat": 3, "waves": 4, "cloth": 3, "cylinder": 3, "crumpled": 2, "corner": 2}
                | {"boxes": 2}
            ),
            "specular": numbered({"flat": 1, "waves": 2, "cylinder": 1, "dome": 1}, glossy=True),
        },
        {"methods": METHODS},
        {"train": 500, "validation": 50, "test": 200, "input_px": [1024, 1024]},
    ),
    "compensation-ablations": Design(
        "For `procam ablate` on a CPU: three surfaces at 128×128.",
        4003,
        (128, 128),
        (160, 120),
        {"": {name: kind(name) for name in ("waves", "corner", "cloth")}},
        {"methods": ["compenhr"], "steps": 1000},
        {"train": 500, "validation": 16, "test": 64},
    ),
}


def ranges(design: Design, scene: Tables) -> Ranges:
    """The sampler's own, side by side: tried with CompenHR alone, on its series 4000."""
    changes = {
        "coaxial": 0,
        "scene": scene,
        "projector": dict(zip(("width_px", "height_px"), design.panel_px, strict=True)),
        "camera": dict(zip(("width_px", "height_px"), design.camera_px, strict=True)),
    }
    return Ranges.model_validate(changes)


def draw(name: str, design: Design) -> Tables:
    scenes = {setup: scene for group in design.groups.values() for setup, scene in group.items()}
    tables = {
        "suite": {"format_version": 2, "name": name, "version": VERSION} | design.header,
        "generate": design.generate | {"seed": 0},
        "groups": {group: [*setups] for group, setups in design.groups.items() if group},
        "setups": {
            setup: tomllib.loads(
                sample_setup(ranges(design, scene), design.series, index).to_toml()
            )
            for index, (setup, scene) in enumerate(scenes.items())
        },
    }
    return {key: table for key, table in tables.items() if table}


def main(folder: Path) -> None:
    """Write the suites' files into FOLDER."""
    for name, design in DESIGNS.items():
        head = f"# {design.about}\n# Drawn by scripts/compensation_suites.py.\n\n"
        (folder / f"{name}.toml").write_text(head + format_toml(draw(name, design)), "utf-8")


if __name__ == "__main__":
    typer.run(main)
