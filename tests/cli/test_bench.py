import csv
import shutil
import tomllib

import pytest
import tomli_w
from PIL import Image
from typer.testing import CliRunner

from procam.benchmark import session, suites
from procam.benchmark.report import figures
from procam.benchmark.running import runner
from procam.benchmark.suites.outline import DEFAULT_METHODS
from procam.cli import app
from procam.datasets.reader import Dataset
from procam.workers import run_jobs

COMPENSATORS = ["uncompensated", "colour-matrix", "tps", "compenhr", "oracle"]


def procam(*arguments):
    """Without the worker process, which takes seconds to start and has tests of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "run_jobs", lambda *given, isolated, **more: run_jobs(*given, **more))
        return CliRunner().invoke(app, [str(argument) for argument in arguments])


def results(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return {(row["method"], row["protocol"]): row for row in csv.DictReader(file)}


def first_setup(side_px=32):
    setup = next(iter(suites.find_suite("tiny").setups.values()))
    return setup.rescaled(side_px / setup.projector.width_px)


def shrunk_suite(side_px=32, steps=200, methods=COMPENSATORS):
    """The demo's first setup as a suite, with fewer pixels."""
    header = {"format_version": 2, "name": "compensation-tiny", "version": 1}
    return tomli_w.dumps(
        {
            "suite": header | {"methods": methods, "steps": steps},
            "generate": {"train": 40, "validation": 4, "test": 4, "trace": {"quality": 0.25}},
            "setups": {"corner": first_setup(side_px).model_dump(mode="json", exclude_none=True)},
        }
    )


def shrunk_scenes():
    setup = first_setup().model_dump(mode="json", exclude_none=True)
    return tomli_w.dumps(
        {
            "suite": {"name": "separation-tiny", "version": 1, "methods": ["nayar-25", "nayar-2"]},
            "generate": {"task": "separation", "trace": {"quality": 0.1}},
            "setups": {"scene": setup},
        }
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A small demo, run where an earlier one left its folder: its output and its own folder."""
    folder = tmp_path_factory.mktemp("demo")
    shutil.copy(suites._FOLDER / "tiny.toml", folder)
    (folder / "compensation-tiny.toml").write_text(shrunk_suite())
    (folder / "separation-tiny.toml").write_text(shrunk_scenes())
    (folder / "out" / "demo").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suites, "_FOLDER", folder)
        patch.chdir(folder)
        finished = procam("demo")
    assert finished.exit_code == 0, finished.output
    return finished, folder / "out" / "demo-2"


@pytest.mark.parametrize("method", ["colour-matrix", "tps", "compenhr", "oracle"])
def test_in_the_demo_each_compensator_beats_uncompensated(demo, method):
    rows = results(demo[1])

    for protocol in ["closed-loop"] if method == "oracle" else ["surrogate", "closed-loop"]:
        compensated, plain = rows[method, protocol], rows["uncompensated", protocol]
        assert float(compensated["psnr"]) > float(plain["psnr"])
        assert float(compensated["ssim"]) > float(plain["ssim"]) + 0.05


def test_a_network_is_charged_its_pairs_and_parameters(demo):
    row = results(demo[1])["compenhr", "closed-loop"]

    assert (row["captures"], row["parameters"]) == ("44", "1327646")


def test_a_dataset_gets_its_suites_methods_or_else_a_short_list(demo, tmp_path, monkeypatch):
    plans = []
    monkeypatch.setattr(session, "make_batches", lambda plan, *rest: plans.append(plan) or [])
    shutil.copytree(demo[1] / "dataset", tmp_path / "bare", ignore=shutil.ignore_patterns("suite*"))

    procam("bench", demo[1] / "dataset", "--out", tmp_path / "a")
    procam("bench", tmp_path / "bare", "--out", tmp_path / "b")

    methods = [[job.method.name for job in plan.jobs] for plan in plans]
    assert methods == [COMPENSATORS, ["nayar-25", "nayar-2"], [*DEFAULT_METHODS]]
    assert plans[0].jobs[3].steps == 200


def test_the_demo_again_keeps_every_row(demo, monkeypatch):
    monkeypatch.setattr(suites, "_FOLDER", demo[1].parents[1])
    monkeypatch.setattr(figures, "charts", lambda ranking: [])  # The first demo has drawn them.
    before = (demo[1] / "results.csv").read_bytes()

    finished = procam("demo", "--out", demo[1], "--device", "cpu")

    assert "using cpu (" in finished.stderr
    assert "keeping 13 finished rows" in finished.stderr
    assert finished.stdout == demo[0].stdout
    assert (demo[1] / "results.csv").read_bytes() == before


def test_generating_the_demos_suite_gives_a_dataset_of_both_parts(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(suites, "_FOLDER", demo[1].parents[1])

    procam("generate", "tiny", "--out", tmp_path / "data", "--train", 2, "--input-px", 24, 16)
    finished = procam(
        "bench",
        tmp_path / "data",
        "--out",
        tmp_path / "out",
        "--method",
        "nayar-2",
        "--method",
        "uncompensated",
    )

    assert Dataset.open(tmp_path / "data")["corner"].inputs("train").shape == (2, 16, 24, 3)
    assert "suite tiny v2/compensation-tiny v1, modified)" in finished.stdout
    assert "suite tiny v2/separation-tiny v1)" in finished.stdout


def test_one_setup_of_a_suite_is_all_that_is_generated(tmp_path):
    tables = tomllib.loads(shrunk_suite(methods=["uncompensated"]))
    tables["setups"]["other"] = tables["setups"]["corner"]
    (tmp_path / "two.toml").write_text(tomli_w.dumps(tables))

    finished = procam("bench", tmp_path / "two.toml", "--out", tmp_path / "out", "--setup", "other")

    assert finished.exit_code == 0
    assert [path.name for path in (tmp_path / "out/dataset/setups").iterdir()] == ["other.h5"]


def test_the_demo_says_what_it_will_do_and_leaves_a_table_and_a_picture(demo):
    finished, folder = demo
    rows = results(folder)

    assert "compenhr trains for 200 steps" in finished.stderr
    assert [row["status"] for row in rows.values()] == ["ok"] * 13
    assert f"{float(rows['nayar-25', 'global']['psnr']):.2f}" in finished.stdout
    assert "standard convention; suite tiny v2" in finished.stdout
    assert "reduced: 200 steps (paper 2000), 40 pairs (paper 500)" in finished.stdout
    with Image.open(folder / "examples.png") as picture:
        assert min(picture.size) > 500


def test_a_suites_dataset_gives_the_same_scores_again(demo, tmp_path):
    chosen = "--method", "nayar-2", "--method", "uncompensated", "--method", "nayar-2"

    finished = procam("bench", demo[1] / "dataset", "--out", tmp_path, *chosen)

    before, after = results(demo[1]), results(tmp_path)
    assert finished.exit_code == 0
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + 4
    for key, row in after.items():
        for column in "setup", "psnr", "data_hash", "suite":
            assert row[column] == before[key][column]


def test_steps_and_convention_reach_the_results(demo, tmp_path):
    options = "--method", "compenhr", "--steps", 2, "--convention", "paper"

    finished = procam("bench", demo[1] / "dataset", "--out", tmp_path, *options)

    row = results(tmp_path)["compenhr", "surrogate"]
    assert "paper convention" in finished.stdout
    assert (row["steps"], row["convention"]) == ("2", "paper")
    assert float(row["rmse"]) == pytest.approx(3**0.5 * 10 ** (-float(row["psnr"]) / 20))


def test_failed_rows_are_kept_and_set_the_exit_status(tmp_path):
    (tmp_path / "dots.toml").write_text(shrunk_suite(8, 1, ["compenhr", "nayar-2"]))

    finished = procam("bench", tmp_path / "dots.toml", "--out", tmp_path / "out")

    rows = results(tmp_path / "out")
    assert finished.exit_code == 1
    assert "use more pixels" in finished.stderr.splitlines()[-1]
    assert rows["compenhr", "surrogate"]["status"] == "failed"
    assert rows["nayar-2", "direct"]["status"] == "ok"
    without = procam(
        "bench", tmp_path / "dots.toml", "--out", tmp_path / "out", "--method", "nayar-2"
    )
    assert (without.exit_code, results(tmp_path / "out")) == (0, rows)


@pytest.mark.parametrize("command", [["demo"], ["bench", "tiny"]])
@pytest.mark.parametrize("held", ["results.csv", "dataset/notes.txt"])
def test_a_folder_with_other_data_is_left_alone(tmp_path, command, held):
    (tmp_path / held).parent.mkdir(exist_ok=True)
    (tmp_path / held).write_text("mine")

    finished = procam(*command, "--out", tmp_path)

    assert finished.exit_code == 1
    assert "holds other data" in finished.stderr.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tiny", "--method", "CompenHR"], "did you mean compenhr?"),
        (["tinny"], "no such dataset, file or suite"),
        (["setup.toml"], "run `procam generate` on it"),
        (["newer.toml"], "suite.format_version: 3 is newer"),
        (["typo.toml"], "did you mean steps?"),
        (["."], "has no manifest.json"),
        (["broken"], "missing or unfinished"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(demo, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    suite = shrunk_suite()
    (tmp_path / "setup.toml").write_text(first_setup().to_toml())
    (tmp_path / "newer.toml").write_text(suite.replace("format_version = 2", "format_version = 3"))
    (tmp_path / "typo.toml").write_text(suite.replace("steps", "step"))
    shutil.copytree(demo[1] / "dataset", "broken", ignore=shutil.ignore_patterns("corner.h5"))

    finished = procam("bench", *arguments, "--out", "new")

    [line] = finished.stderr.splitlines()
    assert finished.exit_code == 1
    assert cause in line
    assert not (tmp_path / "new").exists()
