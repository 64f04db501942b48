"""Each built-in reserving method beside a loop over chainladder: python -m benchmarks.methods.

A case is the opening reserve and the realised CDR of one Schedule P triangle. cdrtest's time also
covers the sd and the table of cases. Times are CPU times, and the answers are compared first.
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

YEAR, LOOPED, TARGET = 1996, 10, 200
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


def main():
    triangles = cdrtest.load(sample_path("clrd"))
    cells = np.array([triangles.amounts[measure] for measure in ("paid", "premium")])
    triangles = triangles.select((cells > 0).sum(axis=(0, 1, 2)) == 2 * 55)
    triangles = replace(triangles, keys=pd.DataFrame({"name": triangles.names}))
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


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
