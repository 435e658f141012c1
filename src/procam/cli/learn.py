"""`procam learn`: a separator's patterns and network, from photos of real scenes."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import Device, ResumableOut, option
from procam.cli.patterns import RESPONSES
from procam.cli.terminal import say
from procam.cli.working import working_on
from procam.errors import ProcamError


def learn(
    scenes: Annotated[
        Path,
        typer.Argument(
            metavar="SCENES",
            help="Holds a folder per scene, with photos of `procam patterns --method training`.",
        ),
    ],
    method: Annotated[str, option("NAME", "duan, learned-1, learned-2 or learned-3.")],
    out: ResumableOut,
    homography: Annotated[
        Path | None, option("FILE|FOLDER", "From projector to camera, as for `procam separate`.")
    ] = None,
    size: Annotated[str | None, option("WxH", "The projector's pixels, for --homography.")] = None,
    registered: Annotated[
        bool, typer.Option("--registered", help="The photos' pixels are the projector's.")
    ] = False,
    response: Annotated[str | None, option("CURVE", f"The camera's: {RESPONSES}", "srgb")] = None,
    black_level: Annotated[float, option("SHARE", "The projector's black over its white.")] = 0.0,
    validation: Annotated[
        list[str] | None, option("NAME", "A scene to validate on. Repeatable.", "the last")
    ] = None,
    like: Annotated[
        str | None,
        option(
            "SUITE",
            "The suite whose network and schedule to use.",
            "separation-full on CUDA, separation-small on a CPU",
        ),
    ] = None,
    steps: Annotated[int | None, option("N", "Training steps.", "the suite's", min=1)] = None,
    seed: Annotated[int, option("N", "Decides the training.", min=0)] = 0,
    device: Device = None,
) -> None:
    """Train a separator and its patterns on photos from your own coaxial rig."""
    if (homography is None) != registered or (homography is None) != (size is None):
        raise ProcamError(
            "training must know the pattern at each pixel; give either --homography with --size, "
            "or --registered if each pixel of the photos is one of the projector's"
        )
    from procam.baselines.separation.calibration import parse_response
    from procam.baselines.separation.trained import FILE_NAME
    from procam.datasets.real.sizes import parse_size
    from procam.jobs import learn as job
    from procam.jobs.separation.homography import Homography
    from procam.jobs.separation.real_scenes import RealRig

    curve = None if response is None else parse_response(response)
    rig = RealRig(curve, black_level)
    with working_on(device) as progress:
        if homography is not None and size is not None:
            mapping = Homography.read(homography, parse_size(size), curve, progress)
            rig = replace(rig, homography=mapping)
        trained = job.learn(
            scenes,
            method,
            out,
            rig,
            validation=validation or (),
            like=like,
            steps=steps,
            seed=seed,
            device=device,
            progress=progress,
            announce=say,
        )
    say(f"{method}: {trained.notes}")
    print(out / FILE_NAME)
