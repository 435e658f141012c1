"""The statistics against SciPy and against values known on paper."""

import numpy as np
import pytest
from scipy import stats

from procam.benchmark.report.statistics import bootstrap_intervals, holm, paired_p_values


@pytest.mark.parametrize("setups", [2, 8, 50])
def test_the_paired_test_is_scipys(setups):
    a, b = np.random.default_rng(setups).normal(20, 2, (2, setups, 20))

    assert paired_p_values(a - b) == pytest.approx(stats.ttest_rel(a, b).pvalue, rel=1e-9)


def test_equal_scores_do_not_differ_and_a_constant_lead_does():
    assert paired_p_values(np.array([[0.0, 1.0]] * 5)).tolist() == [1, 0]


@pytest.mark.parametrize("setups", [8, 400])
def test_the_interval_is_scipys(setups):
    values = np.random.default_rng(0).gamma(2, 3, setups)

    [found] = bootstrap_intervals(values[:, None])

    theirs = stats.bootstrap((values,), np.mean, method="percentile", random_state=1)
    # A 2.5% quantile of 4000 draws varies by about 0.04 standard errors.
    assert found == pytest.approx(theirs.confidence_interval, abs=0.2 * theirs.standard_error)


def test_an_interval_is_the_same_each_time_and_beside_any_other():
    values = np.random.default_rng(0).normal(size=(8, 3))
    values[0, 2] = np.inf

    together = bootstrap_intervals(values)

    assert bootstrap_intervals(values[:, 1:2])[0] == pytest.approx(together[1], abs=1e-12)
    assert np.isnan(together[2]).all()
    assert np.isnan(bootstrap_intervals(values[:1])).all()


def test_holms_correction_of_a_worked_example():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))

    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)
