"""`procam sample`: varied setups as TOML files."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from procam.cli.sampling import MAX_COUNT, Meshes, RangesFile, Size, Textures, chosen_ranges
from procam.cli.terminal import progress_bars
from procam.cli.working import working_on
from procam.text import counted


def sample(
    out: Annotated[Path, typer.Option(help="A new or empty folder.", show_default=False)],
    count: Annotated[int, typer.Option(help="How many setups.", min=1, max=MAX_COUNT)] = 16,
    seed: Annotated[int, typer.Option(help="Decides the setups.", min=0)] = 0,
    ranges: RangesFile = None,
    textures: Textures = None,
    meshes: Meshes = None,
    size: Size = None,
    sheet: Annotated[
        bool, typer.Option("--sheet", help="Trace each setup, and draw sheet.jpg.")
    ] = False,
    width: Annotated[
        int, typer.Option(help="Of each picture on the sheet, in pixels.", min=16, max=2048)
    ] = 160,
    quality: Annotated[
        float, typer.Option(help="Multiplies the sheet's sample counts.", min=0.01, max=64)
    ] = 0.25,
) -> None:
    """Draw varied setups from ranges, and write each as a TOML file."""
    from procam.files import require_empty_folder
    from procam.simulator.sampler import sample_setups

    chosen = chosen_ranges(ranges, textures, meshes, size)
    require_empty_folder(out)
    if sheet:
        from procam.pictures.saving import save_picture
        from procam.pictures.sheet import check_sheet, contact_sheet
        from procam.pictures.sources import Photographer

        check_sheet(count, width)
    out.mkdir(parents=True, exist_ok=True)
    (out / "ranges.toml").write_text(f"# seed = {seed}\n{chosen.to_toml()}", encoding="utf-8")
    with working_on("cpu", traces=True) if sheet else progress_bars() as progress:
        for done, (name, setup) in enumerate(sample_setups(chosen, seed, count), start=1):
            (out / f"{name}.toml").write_text(setup.to_toml(), encoding="utf-8")
            progress("sampling setups", done, count)
        if sheet:
            trace = Photographer(width, quality, seed).trace
            shoots = [partial(trace, n, n, s) for n, s in sample_setups(chosen, seed, count)]
            save_picture(contact_sheet(shoots, width, progress), out / "sheet.jpg")
    print(f"{out}: {counted(count, 'setup')}{' and sheet.jpg' * sheet}")
