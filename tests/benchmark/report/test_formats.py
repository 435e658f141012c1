"""Each format, read back by another program."""

import csv
import html
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from procam.benchmark.report.sources import PUBLISHED_FOLDER
from procam.benchmark.results import read_results

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")


def compiled(source, folder):
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-no-shell-escape", source]
    finished = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = (folder / source.with_suffix(".log").name).read_text(errors="replace")
    assert finished.returncode == 0, log[-2000:]
    return log


def test_the_published_means_are_those_that_pandas_finds(published):
    by = ["suite", "convention", "reference", "protocol", "method"]
    rows = pd.concat(map(pd.read_csv, PUBLISHED_FOLDER.glob("*/*/results.csv")))
    scores = ["psnr", "rmse", "ssim", "delta_e"]
    rows = rows.fillna({"reference": ""}).drop_duplicates([*by, "setup", "seed"])
    summary = pd.read_csv(published[0] / "summary.csv").fillna({"reference": ""})

    found = summary[summary.kind.isna()].set_index(by)[scores].sort_index()

    pd.testing.assert_frame_equal(found, rows.groupby(by)[scores].mean())
    assert published[1].notices == []


def test_every_published_method_has_its_source(published):
    entrants = [e for board in published[1].boards for e in board.entrants]

    assert {e.name for e in entrants if not e.about.citation} <= {"true-layers"}


def test_markdown_and_latex_have_the_best_ranked_score_in_bold_and_their_labels(published):
    out, summary = published
    markdown = (out / "tables.md").read_text("utf-8").split("\n### ")[1:]

    for table, text in zip(summary.tables, markdown, strict=True):
        latex = (out / "latex" / f"{table.name}.tex").read_text("ascii")
        best = max(s.means["psnr"] for s in table.overall.standings if not s.rows[0].sees_truth)
        assert re.findall(r"\\textbf{(.*?)}", latex) == re.findall(r"\*\*(\d.*?)\*\*", text)
        assert re.findall(r"\\textbf{(.*?)}", latex)[0] == f"{best:.2f}"
        assert all(word in one for word in ("simulated", "reduced") for one in (latex, text))


@needs_tex
def test_the_published_tables_compile_and_fit_the_page(published, tmp_path):
    assert "Overfull" not in compiled(published[0] / "tables.tex", tmp_path)


@needs_tex
def test_awkward_names_compile_as_text(awkward, tmp_path):
    [fragment] = (awkward / "latex").iterdir()
    shutil.copy(fragment, tmp_path / "table.tex")
    head = r"\documentclass{article}\usepackage{booktabs}\showoutput\begin{document}"
    (tmp_path / "paper.tex").write_text(head + r"\input{table}\end{document}")

    log = compiled(tmp_path / "paper.tex", tmp_path)

    # The log lists each glyph that was set. Spaces are glue, and an underscore is a rule.
    glyphs = "".join(re.findall(r"(?m)^\.+\\O(?:T1|ML|MS)/\S+ (.)$", log))
    assert "Missing character" not in log
    assert all(name in glyphs for name in ("<script>", "=1+1", "ab&50%", "../x", "[U+540D]"))


def test_awkward_names_stay_text_in_markdown(awkward, awkward_names):
    page = MarkdownIt().enable("table").render((awkward / "tables.md").read_text("utf-8"))

    cells = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", page)]
    assert {f"{name}* ({name})" for name in awkward_names} <= set(cells)
    assert not re.search("<(script|img|a|em|code)", page)


@pytest.mark.parametrize("name", ["summary.csv", "comparisons.csv", "rows.csv"])
def test_no_cell_is_a_formula(awkward, awkward_names, name):
    with (awkward / name).open(newline="", encoding="utf-8") as file:
        cells = {cell for line in csv.reader(file) for cell in line}

    assert not [cell for cell in cells if cell.startswith("=")]
    assert {f"'{name}" if name[0] == "=" else name for name in awkward_names} <= cells


def test_the_merged_rows_read_back_as_results(awkward):
    assert read_results(awkward / "rows.csv") == read_results(awkward.parent / "run/results.csv")


def test_figures_hold_names_as_plain_text(awkward):
    """As mathtext, the name with two dollars would not have parsed."""
    figures = [*(awkward / "figures").glob("*.svg")]

    assert len(figures) == len([*(awkward / "figures").glob("*.pdf")]) == 3
    for path in figures:
        assert not [node for node in ElementTree.parse(path).iter() if "script" in node.tag]
        assert "a_b &amp; 50%" in path.read_text("utf-8")
        assert "simulated" in path.read_text("utf-8")


def test_no_name_leads_outside_the_folder(awkward, awkward_names):
    assert [path.name for path in awkward.parents[1].iterdir()] == ["inside"]
    assert {path.name for path in awkward.parent.iterdir()} == {"run", "site"}
    assert len([*(awkward / "setups").iterdir()]) == len(awkward_names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9._-]*", path.name) for path in awkward.rglob("*"))
