"""From setups to a dataset folder, on as many workers as there are."""

import errno
import warnings
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import torch

from procam.compute import torch_device
from procam.datasets.content import Content
from procam.datasets.costs import Estimate
from procam.datasets.generation import job
from procam.datasets.generation.ledger import Ledger
from procam.datasets.generation.making import Order, make
from procam.datasets.manifest import Manifest
from procam.datasets.options import GenerateOptions
from procam.datasets.patterns import Patterns
from procam.datasets.reader import Dataset
from procam.datasets.writer import write_inputs
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.renderers import check_renderer
from procam.simulator.setup import Setup
from procam.workers import Failure, Workers, run_jobs

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""These would fail every setup in turn, so they end the run."""


def generate(
    setups: Mapping[str, Setup],
    out: str | PathLike[str],
    options: GenerateOptions | None = None,
    progress: Progress = silent,
    device: str | torch.device | None = None,
    *,
    only: Collection[str] | None = None,
    patterns: Patterns | None = None,
    suite_json: str | None = None,
    workers: Workers | None = None,
) -> Dataset:
    """Write a dataset, or finish or extend the same one. Anything else in ``out`` is refused.

    Several calls may fill one folder at once. If setups fail, the rest are made before the
    ``ProcamError`` is raised.

    Args:
        device: By default CUDA if there is one.
        only: The setups to make now. The others stay pending.
        patterns: What a separation dataset shows.
        suite_json: The text of ``suite.json``, which the benchmark reads.
        workers: By default local processes, if the job is long enough to gain from them.
    """
    folder, options, workers = Path(out), options or GenerateOptions(), workers or Workers()
    if (options.task == "separation") != (patterns is not None):
        raise ProcamError('patterns go with task = "separation"; give both or neither')
    plan = _plan(setups, folder, options, progress, device, only, workers)
    plan.costs.check()
    shapes = job.input_shapes(setups, options)
    inputs = partial(write_inputs, folder, plan.content, shapes, progress)
    with Ledger.joining(folder, plan.wanted, inputs, suite_json) as ledger:
        orders = [
            Order(
                folder.absolute(), name, setups[name], plan.wanted.setups[name], options, patterns
            )
            for name in plan.share
            if ledger.manifest.setups[name].state != "complete"
        ]
        failures = _fill(orders, plan, ledger, device, progress)
        if failures and plan.is_new and workers.shard.count == 1:
            ledger.withdraw_if_empty()
    if failures:
        raise _summary(failures, len(plan.share))
    return Dataset(folder, Manifest.read(folder))


def estimate(
    setups: Mapping[str, Setup],
    out: str | PathLike[str],
    options: GenerateOptions | None = None,
    progress: Progress = silent,
    device: str | torch.device | None = None,
    *,
    workers: Workers | None = None,
) -> Estimate:
    """What ``generate`` has left to do. It writes nothing, and refuses another job as that does."""
    options, workers = options or GenerateOptions(), workers or Workers()
    return _plan(setups, Path(out), options, progress, device, None, workers).costs


@dataclass(frozen=True)
class _Plan:
    content: Content
    wanted: Manifest
    share: list[str]
    """The setups that this run answers for, done or not."""
    costs: Estimate
    is_new: bool


def _plan(
    setups: Mapping[str, Setup],
    folder: Path,
    options: GenerateOptions,
    progress: Progress,
    device: str | torch.device | None,
    only: Collection[str] | None,
    workers: Workers,
) -> _Plan:
    job.check_names(list(setups))
    earlier = job.earlier_manifest(folder)
    if not workers.scheduler:
        torch_device(device)
        check_renderer(options.renderer)
    content = Content.plan(options.counts, options.seed, options.images, progress)
    wanted = job.plan(setups, options, content)
    now = job.resume(wanted, earlier, folder) if earlier else wanted
    if options.renderer == "cycles" and not (workers.count or workers.scheduler):
        workers = replace(workers, count=1)  # Blender takes every core.
    chosen = set(setups if only is None else only)
    asked = [name for name in setups if name in chosen]
    left = {name: setups[name] for name in asked if now.setups[name].state != "complete"}
    shapes = [] if now.inputs.state == "complete" else job.input_shapes(setups, options)
    share = workers.shard.of(asked)
    costs = Estimate.of(left, share, shapes, options, folder, workers)
    return _Plan(content, wanted, share, costs, is_new=earlier is None)


def _fill(
    orders: list[Order],
    plan: _Plan,
    ledger: Ledger,
    device: str | torch.device | None,
    progress: Progress,
) -> dict[str, Failure]:
    """Make the setups that no other run is at, and then wait for those that one was."""
    failures, total = {}, len(plan.share)
    done = total - len(orders)
    while orders:
        results = run_jobs(
            make,
            orders,
            plan.costs.workers,
            device=device,
            progress=progress,
            job_bytes=plan.costs.worker_bytes,
            total_s=plan.costs.core_s,
        )
        orders = []
        with closing(results):
            for order, result in results:
                if result is False:
                    orders.append(replace(order, wait=True))
                    continue
                if isinstance(result, Failure):
                    if isinstance(result.error, OSError) and result.error.errno in NO_ROOM:
                        raise result.error
                    failures[order.name] = result
                    if total > 1:
                        warnings.warn(f"{order.name} failed: {result}", stacklevel=3)
                ledger.note(order.name, str(failures.get(order.name, "")))
                done += 1
                if total > 1:
                    progress("setups", done, total)
    return failures


def _summary(failures: Mapping[str, Failure], total: int) -> ProcamError:
    name, first = min(failures.items())
    others = f" ({len(failures)} of {total} setups failed; the same command tries those again)"
    error = ProcamError(f"{name}: {first}{others if total > 1 else ''}")
    if first.trace:
        error.add_note(first.trace)
    return error
