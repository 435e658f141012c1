"""What the commands show. Results go to standard output; all else goes to standard error."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rich.progress
import typer
from rich.console import Console

from procam.errors import ProcamError
from procam.progress import Progress
from procam.workers.task import describe, is_out_of_memory

LOG_INTERVAL_S = 10.0
INTERRUPTED = 130


def say(message: str) -> None:
    """Write one line to standard error, as it is: no markup, no wrapping."""
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def show(result: str) -> None:
    """Write to standard output. A name may hold letters that its encoding lacks."""
    encoding = sys.stdout.encoding
    print(result.encode(encoding, "backslashreplace").decode(encoding), flush=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A ``Progress`` that draws a bar per label on a terminal, and writes plain lines to a pipe."""
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _Lines()
        return
    with _Bars(console) as bars:
        yield bars.report


@contextmanager
def one_line_failures() -> Iterator[None]:
    """Show warnings, and the errors that a user can fix, without a traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            yield
        except BrokenPipeError:
            raise  # The reader has gone, as with `| head`; Typer exits quietly.
        except (ProcamError, OSError) as error:
            say(f"error: {describe(error)}")
            raise typer.Exit(1) from None
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            say("error: out of memory; use smaller devices or fewer frames")
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            say("interrupted")
            raise typer.Exit(INTERRUPTED) from None


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


class _Bars(rich.progress.Progress):
    def __init__(self, console: Console) -> None:
        super().__init__(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            # Rich would send results to its own console, which is standard error.
            redirect_stdout=sys.stdout.isatty(),
        )
        self._running: dict[str, rich.progress.TaskID] = {}

    def report(self, label: str, done: int, total: int) -> None:
        if label not in self._running:
            self._running[label] = self.add_task(label, total=total)
        self.update(self._running[label], completed=done, total=total)
        if done >= total:
            # A job of a hundred setups would otherwise outgrow the screen.
            self.remove_task(self._running.pop(label))
            say(_line(label, done, total))


class _Lines:
    """A line when a step ends, and one now and then while it lasts."""

    def __init__(self) -> None:
        self._last_s = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        if done >= total or time.monotonic() - self._last_s >= LOG_INTERVAL_S:
            say(_line(label, done, total))
            self._last_s = time.monotonic()


def _line(label: str, done: int, total: int) -> str:
    return f"{label}: {done}/{total}"
