"""Which results count as made on the same data."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import pytest

from procam.benchmark.planning.identity import data_id
from procam.benchmark.planning.sources import suite_parts
from procam.benchmark.results import read_results
from procam.benchmark.results.contests import contests
from procam.benchmark.session import Request, run_benchmark
from procam.datasets.content import Content
from procam.datasets.generate import generate
from procam.datasets.generation import job
from procam.datasets.manifest import Manifest
from procam.datasets.options import GenerateOptions

ROOT = Path(__file__).parents[3]
PUBLISHED = {
    "compensation-small": "benchmark/published/compensation-small/baselines/results.csv",
    "separation-small": "benchmark/published/separation-small/baselines/results.csv",
    "compensation-ablations": "docs/results/compensation-ablations.csv",
}


def identity_of(part):
    options = part.options
    content = Content.plan(options.counts, options.seed, options.images)
    return data_id(job.plan(part.setups, options, content), part.outline.splits)


@pytest.mark.parametrize("suite", PUBLISHED)
def test_a_new_run_joins_the_published_rows_and_an_edited_suite_does_not(suite):
    [part] = suite_parts(suite)
    old = [row for row in read_results(ROOT / PUBLISHED[suite]) if row.reference != "nayar"]
    name, setup = next(iter(part.setups.items()))
    edited = replace(part, setups=part.setups | {name: setup.rescaled(0.5)})
    same, other = (
        replace(old[0], method=method, data_hash=method, data_id=identity_of(its))
        for method, its in (("same", part), ("other", edited))
    )

    joined, apart = contests([*old, same, other])

    assert (len(joined), joined[-1], apart) == (len(old) + 1, same, [other])


def test_other_bytes_merge_and_other_data_of_the_same_name_does_not(facing_a_wall, tmp_path):
    options = GenerateOptions(train=0, test=1)
    generate({"wall": facing_a_wall()}, tmp_path / "here", options, device="cpu")
    generate({"wall": facing_a_wall((0.5,) * 3)}, tmp_path / "darker", options, device="cpu")
    there = shutil.copytree(tmp_path / "here", tmp_path / "there")
    with h5py.File(there / "setups" / "wall.h5", "r+") as file:
        file.attrs["versions"] = "another machine's"
    manifest = Manifest.read(there)
    state = manifest.setups["wall"].completed(there / "setups" / "wall.h5")
    manifest.model_copy(update={"setups": {"wall": state}}).write(there)

    rows = [
        run_benchmark(tmp_path / name, tmp_path / f"{name}-out", Request(["uncompensated"]))[0]
        for name in ("here", "darker", "there")
    ]

    here, darker, there = rows
    assert here.data_hash != there.data_hash
    assert contests(rows) == [[here, there], [darker]]
    # Without a description, only equal files prove equal data.
    old = [replace(row, data_id="") for row in rows]
    assert len(contests(old)) == 3
    assert contests([old[0], there, here]) == [[here, there, here]]
    assert len(contests([here, replace(here, convention="paper")])) == 2
    assert len(contests([replace(row, origin="twin") for row in (here, there)])) == 2
