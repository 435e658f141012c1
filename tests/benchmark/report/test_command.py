"""`procam report` on folders as users have them."""

import hashlib
import shutil
import subprocess
import sys

import pytest
import torch
from PIL import Image

from procam.benchmark.report import figures
from procam.benchmark.report.output import LEDGER, write_files
from procam.benchmark.report.sources import open_sources
from procam.benchmark.results.picture_files import Key, PictureFiles
from procam.benchmark.running.picture import Picture
from procam.cli import demo
from procam.errors import ProcamError


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """They take most of a report's time, and have their own tests."""
    monkeypatch.setattr(figures, "charts", lambda ranking: [])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_it_prints_the_ranking_says_what_is_apart_and_names_the_page(
    procam, rows, run_folder, tmp_path
):
    ann = run_folder("ann", rows("x", [20, 21]) + rows("y", [22, 24]))
    bob = run_folder("bob", rows("z", [30, 31], convention="paper"))

    finished = procam("report", ann, bob / "results.csv", ann, "--out", tmp_path / "new/site")

    assert finished.exit_code == 0
    assert finished.stdout.splitlines()[2].split()[:3] == ["1", "y", "23.00"]
    assert "z is not ranked with the results of ann" in finished.stderr
    assert finished.stderr.endswith(f"{tmp_path / 'new/site/index.html'}\n")
    assert "z is not ranked with" in (tmp_path / "new/site/index.html").read_text("utf-8")


def test_a_second_report_replaces_the_first_and_leaves_other_files(
    procam, rows, run_folder, tmp_path
):
    first, second = run_folder("a", rows("x", [20, 21])), run_folder("b", rows("y", [20], "z"))
    procam("report", first, "--out", tmp_path / "site")
    (tmp_path / "site/CNAME").write_text("mine")

    procam("report", second, "--out", tmp_path / "site")
    procam("report", second, "--out", tmp_path / "fresh")

    (tmp_path / "fresh/CNAME").write_text("mine")
    assert contents(tmp_path / "site") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("had_report", [False, True])
def test_someones_file_is_never_overwritten(procam, rows, run_folder, had_report):
    run = run_folder("run", rows("x", [20, 21]))
    if had_report:
        assert procam("report", run, "--out", run).exit_code == 0
    (run / "tables.tex").write_text("my paper")
    before = contents(run)

    finished = procam("report", run, "--out", run, "--title", "other")

    assert finished.exit_code == 1
    assert "tables.tex: was not written by `procam report`, or has been changed" in finished.stderr
    assert contents(run) == before


def test_neither_a_ledger_nor_a_link_leads_outside_the_folder(tmp_path):
    site, outside = tmp_path / "site", tmp_path / "outside"
    write_files(site, {"a": "1"})
    write_files(outside, {"mine": "text"})
    before, checksum = contents(outside), hashlib.sha256(b"text").hexdigest()
    (site / "link").symlink_to(outside)
    with (site / LEDGER).open("a") as ledger:
        names = "../outside/mine", outside / "mine", "link/mine"
        ledger.writelines(f"{checksum}  {name}\n" for name in names)

    write_files(site, {"a": "2"})
    with pytest.raises(ProcamError, match="link/new"):
        write_files(site, {"link/new": "3"})

    assert contents(outside) == before


def test_a_report_that_was_stopped_can_be_repeated(tmp_path):
    write_files(tmp_path, {"a": "1", "b": "1"})
    with pytest.raises(FileNotFoundError):
        write_files(tmp_path, {"a": "2", "too/deep/for/it": "2", "b": "2"})

    write_files(tmp_path, {"a": "3", "b": "3"})

    assert [(tmp_path / name).read_text() for name in "ab"] == ["3", "3"]


def test_only_true_pictures_inside_the_run_folder_are_copied(procam, rows, run_folder, tmp_path):
    run = run_folder("run", rows("x", [20]))
    frames = (torch.full((1, 3, 8, 8), level) for level in (0.2, 0.4, 0.6))
    Picture(run).add_compensation("a", "x", *frames)
    files = PictureFiles(run)
    files.path(Key("surface", "a")).rename(tmp_path / "private.webp")
    files.path(Key("surface", "a")).symlink_to(tmp_path / "private.webp")
    files.path(Key("error", "a", "closed-loop", "x")).write_text("<script>")

    procam("report", run, "--out", tmp_path / "site")

    frames = (Key("frame", "a", "closed-loop", method) for method in ("x", ""))
    copied = contents(tmp_path / "site/images").values()
    assert {*copied} == {files.path(key).read_bytes() for key in frames}


def test_the_panels_of_0_2_0_are_shown(procam, rows, run_folder, tmp_path):
    run = run_folder("run", rows("uncompensated", [20], ["corner"]))
    (run / "panels").mkdir()
    # As that version's demo named the surface, the target and the method's frame.
    for level, name in enumerate(("ea299c6b887ddd05", "70a6bccec2f42d1d", "e1fea9422bed694b")):
        Image.new("L", (8, 8), level).save(run / "panels" / f"{name}.png")

    procam("report", run, "--out", tmp_path / "site")

    assert {*contents(tmp_path / "site/images").values()} == {*contents(run / "panels").values()}


def test_a_folder_named_like_a_suite_is_read_and_the_published_ones_are_offered(
    procam, rows, run_folder, tmp_path, monkeypatch
):
    run_folder("compensation-small", rows("x", [20], suite="compensation-small v1"))
    monkeypatch.chdir(tmp_path)

    finished = procam("report", "compensation-small", "--out", "site")

    assert "add published:compensation-small" in finished.stderr
    assert all(source.is_published for source in open_sources(["published:compensation-small"]))


def test_two_folders_of_one_name_are_two_sources(rows, run_folder):
    folders = [run_folder(f"{who}/results", rows("x", [20])) for who in ("ann", "bob")]

    assert [source.name for source in open_sources(folders)] == ["ann/results", "bob/results"]


def capitalise_the_task(run):
    text = (run / "results.csv").read_text("utf-8")
    (run / "results.csv").write_text(text.replace("compensation", "Compensation"), "utf-8")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "no such file or folder; name the --out of a `procam bench`"),
        (lambda run: (run / "results.csv").unlink(), "holds no results.csv"),
        (lambda run: (run / "results.csv").write_text(""), "has no rows"),
        (capitalise_the_task, "'Compensation' with 'closed-loop' is unknown"),
        (lambda run: (run / "methods.json").write_text("{"), "methods.json: is damaged"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    procam, rows, run_folder, tmp_path, spoil, cause
):
    spoil(run := run_folder("run", rows("x", [20])))

    finished = procam("report", run, "--out", tmp_path / "site")

    assert (finished.exit_code, cause in finished.stderr) == (1, True)
    assert not (tmp_path / "site").exists()


def test_the_demo_ends_by_naming_its_page(procam, rows, run_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(
        demo, "bench", lambda suite, out, device: run_folder(out.name, rows("x", [20]))
    )

    finished = procam("demo", "--out", tmp_path / "demo")

    assert finished.stderr.split()[-1] == str(tmp_path / "demo/report/index.html")
    assert (tmp_path / "demo/report/index.html").exists()


def test_a_report_needs_no_torch():
    code = "import sys, procam.benchmark.report.build, procam.benchmark.table; "
    code += "sys.exit('torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_page_tells_how_to_join_its_own_tables(procam, rows, run_folder, tmp_path):
    run = run_folder("run", rows("x", [20], convention="paper", steps=5, run_budget="5 steps"))

    procam("report", run, "--out", tmp_path / "site")

    page = (tmp_path / "site/index.html").read_text("utf-8")
    assert "procam bench walls --method METHOD --convention paper --steps 5 --out" in page
