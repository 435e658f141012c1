"""From setups to a dataset folder, one setup at a time."""

from collections.abc import Collection, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path

import torch

from procam.compute import torch_device
from procam.datasets import job
from procam.datasets.content import Content
from procam.datasets.manifest import INPUTS, MANIFEST, SETUPS, SUITE, Manifest, setup_path
from procam.datasets.options import GenerateOptions
from procam.datasets.patterns import Patterns
from procam.datasets.reader import Dataset
from procam.datasets.writer import write_inputs, write_recording
from procam.errors import ProcamError
from procam.files import PARTIAL, replacing
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.renderers import check_renderer
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup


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
) -> Dataset:
    """Write a dataset, or finish the same one. Anything else in ``out`` is refused.

    Nothing is written until the images have been read and the first setup has been traced.

    Args:
        device: By default CUDA if there is one.
        only: The setups to make now. The others stay pending.
        patterns: What a separation dataset shows.
        suite_json: The text of ``suite.json``, which the benchmark reads.
    """
    folder, options, place = Path(out), options or GenerateOptions(), torch_device(device)
    if (options.task == "separation") != (patterns is not None):
        raise ProcamError('patterns go with task = "separation"; give both or neither')
    job.check_names(list(setups))
    earlier = job.earlier_manifest(folder)
    check_renderer(options.renderer)
    content = Content.plan(options.counts, options.seed, options.images, progress)
    manifest = job.plan(setups, options, content)
    if earlier:
        manifest = job.resume(manifest, earlier, folder)
    shapes = job.input_shapes(setups, options)
    for name, state in manifest.setups.items():
        if state.state != "complete" and (only is None or name in only):
            with closing(_rig(name, setups[name], options, place, progress)) as rig:
                manifest = _with_inputs(manifest, folder, content, shapes, suite_json, progress)
                write_recording(folder, name, rig, options, patterns, progress)
            del rig  # Or two operators would be in memory during the next trace.
            done = {name: state.completed(setup_path(folder, name))}
            manifest = manifest.model_copy(update={"setups": manifest.setups | done})
            manifest.write(folder)
    manifest = _with_inputs(manifest, folder, content, shapes, suite_json, progress)
    for folder_used in (folder, folder / SETUPS):
        for left_by_a_killed_run in folder_used.glob(f".*{PARTIAL}"):
            left_by_a_killed_run.unlink()
    return Dataset(folder, manifest)


def _rig(
    name: str, setup: Setup, options: GenerateOptions, device: torch.device, progress: Progress
) -> Rig:
    def report(label: str, done: int, total: int) -> None:
        progress(f"{name}: {label}", done, total)

    try:
        seed = derive_seed(options.seed, name, "trace")
        rig = Rig.trace(setup, seed, options.trace, device, report)
        if options.renderer == "transport":
            return rig
        seed = derive_seed(options.seed, name, "render")
        return rig.with_renderer(options.renderer, options.samples_per_pixel, seed)
    except ProcamError as error:
        raise ProcamError(f"{name}: {error}") from None


def _with_inputs(
    manifest: Manifest,
    folder: Path,
    content: Content,
    shapes: list[tuple[int, int]],
    suite_json: str | None,
    progress: Progress,
) -> Manifest:
    """Start the folder and write the projector images, unless that has been done."""
    if manifest.inputs.state != "complete":
        folder.mkdir(parents=True, exist_ok=True)
        # First, so that a rerun knows the folder for its own.
        if not (folder / MANIFEST).exists():
            manifest.write(folder)
        write_inputs(folder, content, shapes, progress)
        manifest = manifest.model_copy(
            update={"inputs": manifest.inputs.completed(folder / INPUTS)}
        )
        manifest.write(folder)
    if suite_json is not None:
        with replacing(folder / SUITE) as partial:
            partial.write_text(suite_json, encoding="utf-8")
    (folder / SETUPS).mkdir(exist_ok=True)
    return manifest
