"""The `procam` command. Each subcommand imports what is slow to load only when it runs."""

import gc
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from procam.allocator import share_one_heap
from procam.cli import (
    ablate,
    bench,
    check_method,
    compensate,
    demo,
    doctor,
    export,
    fit,
    generate,
    importing,
    learn,
    patterns,
    pretrain,
    report,
    sample,
    separate,
    show,
    verify,
)
from procam.cli.terminal import one_line_failures


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with one_line_failures():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"procam {version('procam')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A differentiable projector-camera simulator and benchmark."""


# One line per command, in the order that `--help` lists them: app.command()(module.function)
app.command()(demo.demo)
app.command()(sample.sample)
app.command()(show.show)
app.command()(bench.bench)
app.command()(report.report)
app.command()(check_method.check_method)
app.command()(ablate.ablate)
app.command()(verify.verify)
app.command()(generate.generate)
app.command()(pretrain.pretrain)
app.command()(compensate.compensate)
app.command()(fit.fit)
app.command()(patterns.patterns)
app.command()(separate.separate)
app.command()(learn.learn)
app.add_typer(importing.app, name="import")
app.add_typer(export.app, name="export")
app.command()(doctor.doctor)


def main() -> None:
    # Importing torch makes so many objects that the default would search them again and again.
    gc.set_threshold(50_000)
    share_one_heap()
    try:
        app(prog_name="procam")
    finally:
        # At exit Python would spend most of a second looking for cycles among torch's objects.
        gc.freeze()
