import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.size_and_power import Design, simulate
from cdrtest.validation import Dependence, Rate, percentiles, score
from cdrtest.validation.distribution import quantile_score, sd_factor
from cdrtest.validation.multiplicity import benjamini_hochberg, holm
from cdrtest.validation.paired import difference, excess_difference


def test_without_clusters_a_mean_has_students_interval():
    values = np.random.default_rng(0).normal(size=15)
    mean, test = Dependence.of(15).mean(values), stats.ttest_1samp(values, 0.3)
    assert mean.interval() == pytest.approx(test.confidence_interval())
    assert (mean.p_value(0.3), mean.effective_n) == pytest.approx((test.pvalue, 15))


def test_two_way_variance_is_rows_plus_columns_less_cells():
    random = np.random.default_rng(0)
    table = random.normal(size=(12, 5)) + random.normal(size=(12, 1)) + random.normal(size=5)
    mean = Dependence.of(60, list(np.indices((12, 5)).reshape(2, -1))).mean(table.ravel())
    rows, columns, cells = (
        stats.sem(x) ** 2 for x in (table.mean(1), table.mean(0), table.ravel())
    )
    assert (mean.se**2, mean.df) == pytest.approx((rows + columns - cells, 4))


def widths(cases, clusters):
    clusters = cases[clusters] if clusters else None
    scored = score(probability=cases.probability, event=cases.event, clusters=clusters)
    spread = percentiles(percentile=cases.percentile, clusters=clusters)
    rates = [scored.event_rate, spread.mean, spread.outside, spread.above(0.95), spread.tail]
    return np.diff([scored.qps_interval, scored.skill_interval, *(r.interval() for r in rates)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("before", "after"), [([], ["case"]), (["company", "year"],) * 2])
def test_nine_copies_narrow_no_interval(seed, before, after):
    cases = simulate(Design(12, 5, 0.2, 0.1), np.random.default_rng(seed)).assign(case=range(60))
    ratio = widths(pd.concat([cases] * 9), after) / widths(cases, before)
    assert ratio.min() > 1 - 1e-9
    assert ratio[:2] == pytest.approx(1)


def test_too_few_groups_make_the_result_conditional():
    cases = simulate(Design(30, 2, 0, 0), np.random.default_rng(0))
    both, one = (
        score(probability=cases.probability, event=cases.event, clusters=cases[columns])
        for columns in (["company", "year"], ["company"])
    )
    assert (both.conditional_on, one.conditional_on) == (("year",), ())
    assert np.diff(both.qps_interval) >= np.diff(one.qps_interval) - 1e-12


@pytest.mark.parametrize("count", [0, 3, 200])
def test_independent_breaches_get_the_exact_binomial_test(count):
    tail = percentiles(percentile=np.where(np.arange(200) < count, 0.999, 0.5)).breaches.iloc[-1]
    exact = stats.binomtest(count, 200, 0.005, "greater").pvalue
    assert [tail.p_value, tail.exact_p_value] == pytest.approx([exact, exact])
    assert (tail.low, tail.high) == pytest.approx(stats.binomtest(count, 200).proportion_ci())
    assert tail.light == ("red" if count == 200 else "green")


def test_the_detectable_rate_has_the_stated_power():
    detectable = Rate(0.005, 0.005, 2000, 2000).detectable(0.05, 0.8)
    assert stats.binom.sf(stats.binom.isf(0.05, 2000, 0.005), 2000, detectable) == pytest.approx(
        0.8, abs=0.03
    )


def test_one_bad_year_is_not_taken_for_hundreds_of_breaches():
    year = np.repeat(np.arange(11), 400)
    outcome = np.random.default_rng(0).normal(2.0 * (year == 3), 0.8)
    tail = percentiles(percentile=stats.norm.cdf(outcome), clusters=year).breaches.iloc[-1]
    assert tail.exact_p_value < 1e-20
    assert tail.p_value > 0.05


def test_uniformity_agrees_with_scipy():
    values = np.random.default_rng(1).random(80) ** 1.3
    ours, theirs = percentiles(percentile=values), stats.kstest(values, "uniform")
    assert ours.uniformity.distance == pytest.approx(theirs.statistic)
    assert ours.uniformity.p_value == pytest.approx(theirs.pvalue, rel=0.05)
    assert ours.histogram["cases"].tolist() == np.histogram(values, 10, (0, 1))[0].tolist()


def test_the_sd_factor_recovers_an_understated_sd():
    outcome = np.random.default_rng(0).normal(5, 2, 4000)

    def factor(n, level):
        mean = np.full(n, 5.0)
        quantile, alone = mean + stats.norm.ppf(level), Dependence.of(n)
        return sd_factor(
            quantile=quantile, mean=mean, outcome=outcome[:n], level=level, dependence=alone
        )

    estimate, low, high = factor(4000, 0.95)
    assert 1.8 < low < min(estimate, 2) <= max(estimate, 2) < high < 2.2
    assert factor(60, 0.995)[2] == np.inf


def test_quantile_score_is_the_pinball_loss():
    loss = quantile_score(quantile=np.ones(2), outcome=np.array([3.0, -1.0]), level=0.9)
    assert loss == pytest.approx([1.8, 0.2])


def test_a_paired_difference_is_the_paired_t_interval():
    first, second = np.random.default_rng(0).normal(size=(2, 20))
    gap = difference(np.positive, [first], [second], Dependence.of(20), 0.95)
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval()
    )


def test_no_breach_on_either_side_leaves_the_difference_open():
    gap = excess_difference(
        [Rate(0, 0.005, 60, 60)] * 2, [np.zeros(60)] * 2, Dependence.of(60), 0.95
    )
    assert (-gap.low, gap.high) == pytest.approx([1 - 0.025 ** (1 / 60)] * 2)


def test_adjusted_p_values_pass_over_tests_not_made():
    p_values = np.array([0.04, np.nan, 0.01, 0.03, 0.9])
    np.testing.assert_allclose(holm(p_values), [0.09, np.nan, 0.04, 0.09, 0.9])
    np.testing.assert_allclose(
        np.delete(benjamini_hochberg(p_values), 1),
        stats.false_discovery_control(np.delete(p_values, 1)),
    )
