"""What is ranked together, what is not, and what a user is told about it."""

import math
import random
from dataclasses import replace
from pathlib import Path

import pytest
from scipy import stats

from procam.benchmark.report.ranking import MAX_PAIRED
from procam.benchmark.report.sources import Source, open_sources
from procam.benchmark.report.summary import summarise
from procam.benchmark.report.wording import legend, marks, title
from procam.benchmark.results import read_results
from procam.benchmark.results.row import SEEN_BEFORE
from procam.benchmark.table import format_rankings, format_table

OLD = Path(__file__).parents[1] / "results/results-0.2.0.csv"


def merged(**people):
    return summarise([Source(name, its) for name, its in people.items()])


def places(summary):
    return [{s.entrant.name: s.rank for s in ranking.standings} for ranking in summary.rankings]


@pytest.mark.parametrize(
    ("change", "told", "flags"),
    [
        ({"suite": "walls v2"}, "suite is walls v2, not walls v1", ""),
        ({"convention": "paper"}, "convention is paper, not standard", ""),
        ({"data_id": "edited"}, "data differs", ""),
        ({"origin": "twin"}, "scores are simulated by a fitted twin, not simulated", None),
        ({"run_budget": "5 steps", "steps": 5}, "budget is 5 steps, not the suite's", ""),
    ],
)
def test_results_that_do_not_compare_are_apart_and_the_cause_is_named(rows, change, told, flags):
    theirs = rows("net", [20, 21], steps=600) + rows("other", [19, 20], steps=600)

    summary = merged(bob=rows("mine", [30, 31], **{"steps": 600} | change), ann=theirs)

    assert places(summary) == [{"mine": 1}, {"net": 1, "other": 2}]
    assert len({title(board) for board in summary.boards}) == 2
    assert len({table.name for table in summary.tables}) == 2
    [notice] = summary.notices
    assert f"mine is not ranked with the results of ann: its {told}" in notice.text
    command = "procam bench walls --method METHOD --out NEW_FOLDER"
    assert notice.command == ("" if flags is None else command)


def test_a_method_that_trains_on_nothing_is_on_the_table_of_every_budget(rows):
    short = rows("net", [18, 18], steps=5, run_budget="5 steps")

    summary = merged(ann=rows("plain", [19, 19]) + rows("net", [20, 20], steps=600), bob=short)

    assert places(summary) == [{"net": 1, "plain": 2}, {"plain": 1, "net": 2}]


def test_one_run_with_two_references_needs_no_notice(rows):
    both = [
        row
        for reference in ("truth", "nayar")
        for row in rows("nayar-2", [20, 21], task="separation", reference=reference)
    ]

    summary = merged(ann=both)

    assert (len(summary.boards), summary.notices) == (2, [])


def test_a_newcomer_joins_the_published_table_or_is_told_how():
    sources = open_sources(["compensation-small"])
    trained = [row for row in sources[0].rows if row.method == "compenhr" and row.seed == 0]
    mine = [replace(row, method="mine", psnr=99.0, data_hash="elsewhere") for row in trained]
    other = {"paper": "standard", "standard": "paper"}[mine[0].convention]

    joined = summarise([Source("me", mine), *sources])
    apart = summarise([Source("me", [replace(r, convention=other) for r in mine]), *sources])

    assert places(joined)[0]["mine"] == 1
    assert "tps" in places(joined)[0]
    assert joined.notices == []
    [notice] = apart.notices
    assert "not ranked with the published results: its convention" in notice.text
    assert notice.command.startswith("procam bench compensation-small --method METHOD")
    assert ("--convention paper" in notice.command) == (other == "standard")


def test_rows_of_0_2_0_join_the_published_table_only_at_its_budget():
    old = [replace(row, method="old") for row in read_results(OLD) if row.method == "compenhr"]
    short = [replace(row, method="short", steps=50) for row in old]
    sources = [*open_sources(["compensation-small"]), Source("a", old), Source("b", short)]

    boards = {b.budget: {e.name for e in b.entrants} for b in summarise(sources).boards}

    assert {"old", "cmpst-hr"} <= boards[""]
    assert "short" not in boards[""]
    assert {"short", "uncompensated"} <= boards["50 steps, 500 pairs"]


def test_no_rank_for_a_failure_a_gap_the_truth_or_an_unverified_score(rows):
    summary = merged(
        ann=rows("honest", [10, 10, 10])
        + rows("failed", [50, None, 50])
        + rows("partial", [50, 50])
        + rows("oracle", [50, 50, 50], sees_truth=True)
        + rows("handed", [50, 50, 50], verified=False)
        + rows("leaky", [50, 50, 50], notes=SEEN_BEFORE)
    )

    [ranking] = summary.rankings
    honest, *others = ranking.standings
    assert (honest.entrant.name, honest.rank, len(honest.best_in)) == ("honest", 1, 4)
    assert not any(standing.rank or standing.best_in for standing in others)
    assert [marks(s) for s in others if s.means] == ["†", "¶", "‖"]
    assert {s.fault for s in others if not s.means} == {"failed", "partial"}
    assert ranking.comparisons == []
    assert "failed failed on b: it diverged" in [*legend([ranking])]
    assert "partial lacks c, so it has no mean and no rank" in [*legend([ranking])]
    assert any("without --setup" in notice.text for notice in summary.notices)


def test_shards_repeats_and_retries_are_one_entrant(rows):
    whole = rows("net", [20, 22, 24])
    again = rows("net", [20.01, None])

    [ranking] = merged(a=rows("net", [None]), b=whole[:2] * 2, c=whole[2:], d=again).rankings

    [standing] = ranking.standings
    assert (standing.entrant.name, standing.means["psnr"]) == ("net", 22)


@pytest.mark.parametrize(
    ("psnrs", "change"),
    [([20, 25], {}), ([20, 21], {"method_hash": "b"}), ([20, 21], {"trained_on": "rigs"})],
)
def test_one_name_with_other_scores_code_or_training_is_two_entrants(rows, psnrs, change):
    summary = merged(ann=rows("net", [20, 21]), bob=rows("net", psnrs, **change))

    assert set(places(summary)[0]) == {"net [ann]", "net [bob]"}
    assert "net is listed as net [ann] and net [bob]" in summary.notices[0].text


def test_rows_that_conflict_inside_one_file_are_both_kept(rows):
    summary = merged(ann=rows("net", [20, 21]) + rows("net", [30, 31]))

    assert places(summary) == [{"net [ann] 2": 1, "net [ann]": 2}]


def test_seeds_are_averaged_first_and_an_unfinished_seed_is_left_out(rows):
    seeds = rows("net", [20, 30]) + rows("net", [22, 34], seed=1) + rows("net", [90], seed=2)

    [ranking] = merged(ann=seeds).rankings

    [standing] = ranking.standings
    assert (standing.seeds, standing.per_setup["psnr"]) == ([0, 1], [21, 32])
    assert standing.intervals["psnr"] == (21, 32)
    assert standing.seed_sd_db == pytest.approx(3 / math.sqrt(2))
    assert "seed 2, which is left out" in [*legend([ranking])][-1]


def test_a_seed_that_failed_is_not_averaged_away(rows):
    summary = merged(ann=rows("net", [20, 30]) + rows("net", [22, None], seed=1))

    assert places(summary) == [{"net": None}]


def test_differences_are_paired_by_setup_whatever_the_order_of_the_rows(rows):
    hard_and_easy = [10, 35, 20, 30, 15, 25]
    steady = [psnr + 0.5 + 0.01 * place for place, psnr in enumerate(hard_and_easy)]
    erratic = [psnr + (-1) ** place * 3 - 0.2 for place, psnr in enumerate(hard_and_easy)]
    given = rows("base", hard_and_easy) + rows("steady", steady) + rows("erratic", erratic)

    for seed in range(3):
        random.Random(seed).shuffle(given)
        [ranking] = merged(ann=given).rankings

        _, base, other = (standing.against_best for standing in ranking.standings)
        assert base.p_value == pytest.approx(stats.ttest_rel(steady, hard_and_easy).pvalue)
        assert base.p_holm == pytest.approx(3 * base.p_value)
        assert (base.is_clear, other.is_clear) == (True, False)
    assert "not clearly ahead of erratic" in format_rankings([ranking])


def test_the_number_of_tests_grows_only_as_the_number_of_methods(rows):
    given = [row for n in range(200) for row in rows(f"m{n}", [20 + n / 100, 21 + n / 90])]

    [ranking] = merged(ann=given).rankings

    assert len(ranking.comparisons) == math.comb(MAX_PAIRED, 2) + 200 - MAX_PAIRED


def test_an_exact_result_leads_without_an_interval_and_equals_share_a_rank(rows):
    summary = merged(ann=rows("x", [20, 21]) + rows("y", [20, 21]) + rows("exact", [math.inf, 30]))

    assert places(summary) == [{"exact": 1, "x": 2, "y": 2}]
    assert format_rankings(summary.rankings).splitlines()[2].split()[2::4] == ["inf", "-"]


def test_real_scores_are_not_called_simulated_and_a_twins_are(rows):
    real = format_table(rows("net", [20], origin="real"))
    twin = format_table(rows("net", [20], origin="twin"))

    assert "real captures" in real
    assert "simulated" not in real
    assert "simulated by a fitted twin" in twin
    assert "not from the hardware" in twin


def test_equal_steps_share_a_table_although_they_are_one_methods_usual_ones(rows):
    given = {"steps": 2000, "pairs": 500}
    mine = rows("mine", [21, 21], run_budget="2000 steps", budget="given: 2000 steps", **given)
    few = rows("few", [22, 22], run_budget="8 pairs", steps=2000, pairs=8)

    summary = merged(ann=rows("net", [20, 20], budget="paper", **given) + mine + few)

    assert places(summary) == [{"mine": 1, "net": 2}, {"few": 1}]


@pytest.mark.parametrize("free", [{"budget": "unknown"}, {"budget": "given: 9 pairs", "pairs": 9}])
def test_a_method_that_chose_its_own_steps_is_not_ranked_under_a_limit(rows, free):
    short = rows("net", [18, 18], steps=5, run_budget="5 steps")

    summary = merged(ann=rows("free", [30, 30], **free) + short + rows("plain", [9, 9]))

    assert places(summary) == [{"free": 1, "plain": 2}, {"net": 1, "plain": 2}]
