"""The page on the format, against the files that it describes."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest

from procam.datasets.reader import Dataset

DOCS = Path(__file__).parents[2] / "docs"


def run(page, count=None):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[:count]:
        exec(block, names)
    return names


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_plain_h5py_reads_what_the_reader_does(walls):
    Path("data").mkdir()
    Path("data/bowl").symlink_to(walls.folder)

    names = run("format.md", 1)

    last = walls["tinted"]
    assert np.array_equal(names["image"], last.inputs("train").array(0))
    assert np.array_equal(names["capture"], last.captures("train").array(0))
    assert np.array_equal(names["direct"], last.truth().direct[0].permute(1, 2, 0))


@pytest.mark.filterwarnings("ignore:.*export of simulated frames")
def test_every_field_of_a_generated_and_an_imported_file_is_documented(walls):
    Path("data").symlink_to(walls.folder)
    text = (DOCS / "format.md").read_text()

    imported = run("real-data.md")["dataset"]

    assert Dataset.open("halved")["float"].camera_size == (20, 36)
    for recording in walls["tinted"], imported["tinted"]:
        with h5py.File(recording.path) as file:
            fields = [*file.attrs]
            file.visit(fields.append)
        inner = ("transport/", "projector/", "camera/")
        names = {field.rpartition("/")[2] for field in fields if not field.startswith(inner)}
        assert {name for name in names if not re.search(rf"[`/]{name}[`/]", text)} == set()
