"""`procam compensate`: the user's images, as the projector must show them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import Device, ResumableOut, option
from procam.cli.terminal import progress_bars, say
from procam.cli.working import working_on
from procam.errors import ProcamError
from procam.text import counted


class FitName(StrEnum):
    whole = "whole"
    crop = "crop"
    stretch = "stretch"


def compensate(
    out: ResumableOut,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="MODEL|DATASET|CAPTURES",
            help="A model.pth from this command, a dataset, or a real setup's folder.",
        ),
    ] = None,
    pictures: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[IMAGE|FOLDER]...", help="What to compensate."),
    ] = None,
    fit: Annotated[
        FitName, typer.Option(help="Show an image whole, or fill the projector's shape with it.")
    ] = FitName.whole,
    setup: Annotated[str | None, option("NAME", "Which of a dataset's setups.")] = None,
    method: Annotated[
        str | None, option("NAME", "A built-in method, or file.py:Class.", "compenhr")
    ] = None,
    pretrained: Annotated[
        Path | None, option("FILE", "A panet.pth from `procam pretrain`, to fine-tune.")
    ] = None,
    compennest: Annotated[Path | None, option("FILE", "The cmpst methods' start.")] = None,
    rlfn: Annotated[Path | None, option("FILE", "The official RLFN, for cmpst-sr.")] = None,
    pairs: Annotated[
        int | None, option("N", "Train on the first N pairs.", "all; 500 to prepare", min=1)
    ] = None,
    steps: Annotated[
        int | None, option("N", "Training steps.", "the paper's; fewer on a CPU", min=1)
    ] = None,
    model: Annotated[
        Path | None, option("FILE", "This setup's model, ours or official, in place of a fit.")
    ] = None,
    align_corners: Annotated[
        bool, typer.Option("--align-corners", help="The official model is from PyTorch 1.2.")
    ] = False,
    inputs: Annotated[Path | None, option("DIR", "A real setup's projected images.")] = None,
    size: Annotated[str | None, option("WxH", "A real projector's size.", "the inputs'")] = None,
    prepare: Annotated[
        str | None, option("WxH", "Only write the images to project on a real setup.")
    ] = None,
    test: Annotated[
        int, option("N", "For --prepare: test images too, for `procam import`.", min=0)
    ] = 0,
    images: Annotated[
        Path | None, option("DIR", "Photos for --prepare; without it, more to compensate.")
    ] = None,
    seed: Annotated[int, option("N", "For training, or the prepared images.", min=0)] = 0,
    device: Device = None,
) -> None:
    """Turn images into PNGs that look right when projected on a real or simulated setup."""
    files = {"panet": pretrained, "compennest": compennest, "rlfn": rlfn}
    weights = {name: path for name, path in files.items() if path}
    if prepare is not None:
        if source or setup or method or weights or steps or model or inputs or size:
            raise ProcamError("--prepare takes only --out, --pairs, --test, --images and --seed")
        return _prepare(prepare, out, pairs, test, images, seed)
    if test:
        raise ProcamError("--test is for --prepare; leave it out")
    if source is None:
        raise ProcamError("name a model, a dataset or a folder of captures, or give --prepare")
    from procam.datasets.real.sizes import parse_size
    from procam.jobs import compensate as job

    request = job.Request(
        setup=setup,
        inputs=inputs,
        size_px=None if size is None else parse_size(size)[::-1],
        method=method,
        weights=weights,
        pairs=pairs,
        steps=steps,
        model=model,
        align_corners=align_corners,
        fit=fit.value,
        seed=seed,
        device=device,
    )
    chosen = [*(pictures or ()), *([images] if images else ())]
    with working_on(device) as progress:
        written = job.compensate(source, chosen, out, request, progress, say)
    print(f"{written.model or 'method'}: {written.summary}")
    if written.images:
        print(f"{out / job.IMAGES}: {counted(len(written.images), 'image')} to project")
    if written.previews:
        print(f"{out / job.PREVIEWS}: what the camera sees without, with, and what it should")


def _prepare(
    size: str, out: Path, pairs: int | None, test: int, images: Path | None, seed: int
) -> None:
    from procam.datasets.real.captures import CAPTURES
    from procam.datasets.real.sizes import parse_size
    from procam.jobs.prepare import PAPER_PAIRS, prepare

    size_px = parse_size(size, "--prepare")[::-1]
    with progress_bars() as progress:
        folder = prepare(size_px, out, pairs or PAPER_PAIRS, images, seed, progress, test)
    print(f"{folder}: project each, and save its capture by its name in {out / CAPTURES}")
