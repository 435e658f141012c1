"""`procam separate`: direct and global images from real photos."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import Device
from procam.cli.patterns import RESPONSES, Weights
from procam.cli.terminal import say
from procam.cli.working import working_on

_PLACE = "Where the pattern is (for subpa-asa, and methods trained on a coaxial rig)"


def separate(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER", help="One photo per pattern in natural order, and perhaps of black."
        ),
    ],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="A separation method, such as nayar-25.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    response: Annotated[
        str | None,
        typer.Option(metavar="CURVE", help=f"The camera's: {RESPONSES}", show_default="srgb"),
    ] = None,
    frames: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Use only these photos: a name or a quoted wildcard. Repeatable."
        ),
    ] = None,
    black: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The photo with the projector showing black. By default the one with `black` "
            "in its name, or the last if there is one more than there are patterns.",
        ),
    ] = None,
    black_level: Annotated[
        float,
        typer.Option(
            metavar="SHARE", help="The projector's black over its white, in linear light."
        ),
    ] = 0.0,
    weights: Weights = None,
    patterns: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder from `procam patterns`, to check the method and learn the size.",
        ),
    ] = None,
    device: Device = None,
    homography: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE|FOLDER",
            help="The 3×3 matrix from projector to camera pixels as text, "
            "or photos of the gray-codes patterns.",
            rich_help_panel=_PLACE,
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(
            metavar="WxH", help="The projector's pixels, for --homography.", rich_help_panel=_PLACE
        ),
    ] = None,
    registered: Annotated[
        bool,
        typer.Option(
            "--registered",
            help="Each pixel of the photos is the same pixel of the projector.",
            rich_help_panel=_PLACE,
        ),
    ] = False,
    white_plane: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="For subpa-asa: photos of the white-plane patterns on a white board.",
            rich_help_panel=_PLACE,
        ),
    ] = None,
) -> None:
    """Split photos of projected patterns into direct and global light."""
    from procam.baselines.separation.calibration import parse_response
    from procam.datasets.real.sizes import parse_size
    from procam.jobs.photo_separation import PhotoOptions, separate_photos

    options = PhotoOptions(
        weights=weights,
        response=None if response is None else parse_response(response),
        frames=frames or (),
        black=black,
        black_level=black_level,
        patterns=patterns,
        projector_shape=None if size is None else parse_size(size),
        homography=homography,
        registered=registered,
        white_plane=white_plane,
        device=device,
    )
    with working_on(device) as progress:
        photos = separate_photos(folder, method, out, options, progress)
    if photos.black is None:
        say("no photo of black: any ambient light is in the global layer, twice over")
    else:
        say(f"subtracted {photos.black.name} as the photo of black")
    print(out)
