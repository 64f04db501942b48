"""Each built-in reserving method beside a loop over chainladder: python -m benchmarks.methods.

A case is the opening reserve and the realised CDR of one Schedule P triangle. cdrtest's time also
covers the sd and the table of cases. Times are CPU times, and the answers are compared first.

Then the formula's sd is set against that of Mack's bootstrap, re-reserved by the same method. A
triangle is smooth if the plain chain ladder's sd is under 10% of its reserve.
"""

import warnings
from dataclasses import replace
from time import process_time

import chainladder as cl
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import cdrtest
from cdrtest.data import sample_path

YEAR, LOOPED, TARGET, DRAWS = 1996, 10, 200, 20_000
TRIMMED = {"average": "simple", "drop_high": True, "drop_low": True}
METHODS = {
    "chain ladder": ({}, [cl.Development(), cl.Chainladder()]),
    "middle 3 of the last 5": (
        {"last_years": 5, **TRIMMED},
        [cl.Development(n_periods=5, **TRIMMED), cl.Chainladder()],
    ),
    "exponential tail": (
        {"tail": "exponential"},
        [cl.Development(), cl.TailCurve(), cl.Chainladder()],
    ),
    "inverse power tail": (
        {"tail": "inverse_power"},
        [cl.Development(), cl.TailCurve("inverse_power"), cl.Chainladder()],
    ),
    "Bornhuetter-Ferguson": (
        {"reserving": "bornhuetter_ferguson", "loss_ratio": 0.7},
        [cl.Development(), cl.BornhuetterFerguson(apriori=0.7)],
    ),
    "Cape Cod": ({"reserving": "cape_cod"}, [cl.Development(), cl.CapeCod()]),
}


def best_time(job, rounds):
    times = []
    for _ in range(rounds):
        start = process_time()
        job()
        times.append(process_time() - start)
    return min(times)


def reserve(triangle, steps):
    paid, premium = triangle["paid"], triangle["premium"].latest_diagonal
    model = cl.Pipeline([(str(k), step) for k, step in enumerate(steps)])
    ultimate = model.fit(paid, sample_weight=premium).steps[-1][1].ultimate_
    return np.nansum(ultimate.values) - np.nansum(paid.latest_diagonal.values)


def speed(triangles):
    print(f"{len(triangles)} triangles; microseconds a case")
    print(f"{'method':<26}{'cdrtest':>9}{'chainladder':>13}{'ratio':>8}")
    for name, (options, steps) in METHODS.items():

        def ours(options=options):
            return cdrtest.backtest(triangles, valuations=YEAR, bases="paid", **options).cases

        cases = ours()
        some = cases.sample(LOOPED, random_state=0)
        singly = [triangles.select(triangles.names == each) for each in some["triangle"]]
        pairs = [(each.until(YEAR).to_chainladder(), each.to_chainladder()) for each in singly]

        def theirs(pairs=pairs, steps=steps):
            return [[reserve(triangle, steps) for triangle in pair] for pair in pairs]

        assert_allclose(some["opening_reserve"], np.array(theirs())[:, 0], rtol=1e-8)
        a, b = best_time(ours, 5) / len(cases), best_time(theirs, 2) / LOOPED
        met = "met" if b / a >= TARGET else "MISSED"
        print(f"{name:<26}{1e6 * a:>9.1f}{1e6 * b:>13,.0f}{b / a:>8,.0f}  {met}")


def formula_against_simulation(triangles):
    plain = cdrtest.cdr(triangles, bases="paid").forecasts
    smooth = triangles.select(triangles.names.isin(plain.query("sd < 0.1 * reserve")["triangle"]))
    print(f"\n{len(smooth)} smooth triangles; the gap between the sds, from {DRAWS:,} draws")
    print(f"{'method':<26}{'cases':>6}{'median':>8}{'largest':>9}{'within 5%':>11}")
    both = {"forecasters": ["mw_normal", "mack_bootstrap"], "draws": DRAWS, "bases": "paid"}
    for name, (options, _) in METHODS.items():
        forecasts = cdrtest.cdr(smooth, **both, **options).forecasts
        sd = forecasts.pivot_table("sd", "triangle", "forecaster")
        gap = (sd["mw_normal"] / sd["mack_bootstrap"] - 1).abs()
        print(f"{name:<26}{len(gap):>6}{gap.median():>8.1%}{gap.max():>9.1%}{sum(gap < 0.05):>11}")


def main():
    triangles = cdrtest.load(sample_path("clrd"))
    cells = np.array([triangles.amounts[measure] for measure in ("paid", "premium")])
    triangles = triangles.select((cells > 0).sum(axis=(0, 1, 2)) == 2 * 55)
    triangles = replace(triangles, keys=pd.DataFrame({"name": triangles.names}))
    speed(triangles)
    formula_against_simulation(triangles)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
