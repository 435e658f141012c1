"""A folder of twins, one for each setup of a dataset."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from procam.compute import torch_device
from procam.datasets.reader import Dataset
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.rig import HeldOut, Rig
from procam.workspace import Workspace


def fit_twins(
    folder: Path,
    out: Path,
    setups: Sequence[str] = (),
    pairs: int | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Iterator[tuple[Path, HeldOut | ProcamError]]:
    """Each twin's file with its error, or with why it could not be fitted. It resumes."""
    dataset, place = Dataset.open(folder), torch_device(device)
    recordings = [dataset.choose(name) for name in dict.fromkeys(setups or dataset)]
    settings = {f"data for {each.name}": each.sha256 for each in recordings}
    with Workspace.claim(out, "fit", {"pairs": pairs or "all", **settings}) as workspace:
        failure = None
        for recording in recordings:
            path = out / f"{recording.name}.h5"

            def report(label: str, done: int, total: int, name: str = recording.name) -> None:
                progress(f"{name}: {label}", done, total)

            try:
                if not path.exists():
                    Rig.fit(recording, pairs=pairs, device=place, progress=report).save(path)
                if (held_out := Rig.load(path).held_out) is None:
                    raise ProcamError(f"{path}: is not a twin; move it away")
            except ProcamError as error:
                failure = error
                yield path, error
            else:
                yield path, held_out
        if failure and not any(out.glob("*.h5")):
            raise failure  # Which frees the folder for the corrected command.
        workspace.finish()
