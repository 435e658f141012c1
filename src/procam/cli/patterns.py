"""`procam patterns`: the frames to project on a real rig."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.terminal import progress_bars, say

RESPONSES = "srgb, linear, a gamma such as 2.2, or a TOML file with a gamma or a table."
Weights = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="For a trained method: the file from `procam learn`, "
        "or a models/METHOD folder from `procam bench`.",
    ),
]


def patterns(
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="A separation method such as nayar-25, "
            "or one of the sets training, gray-codes and white-plane.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    size: Annotated[
        str, typer.Option(metavar="WxH", help="The projector's own pixels, such as 1920x1080.")
    ],
    response: Annotated[
        str, typer.Option(metavar="CURVE", help=f"The projector's: {RESPONSES}")
    ] = "srgb",
    weights: Weights = None,
) -> None:
    """Write a separation method's patterns as PNG files for a real projector."""
    from procam.baselines.separation.calibration import parse_response
    from procam.datasets.real.sizes import parse_size
    from procam.jobs.pattern_sets import write_patterns

    shape, curve = parse_size(size), parse_response(response)
    with progress_bars() as progress:
        record = write_patterns(method, out, shape, curve, weights, progress)
    numbered = " to ".join(dict.fromkeys([record.frames[0], record.frames[-1]]))
    say(f"photograph {numbered}, then {record.black}, shown unscaled and at one exposure")
    print(out)
