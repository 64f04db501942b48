"""The verdict, the loading and `recalibrated` on Schedule P's multi-line insurers.

An insurer counts if Merz-Wüthrich can forecast at least four of its lines, on paid and on incurred,
at every valuation from 2002 to 2007. Exits with 1 if a target is missed.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

import cdrtest
from cdrtest.data import sample_path
from cdrtest.forecasters.distributions import Quantiles

FEWEST_LINES = 4
HELD_OUT = 5185
"""No method was chosen with this group in view, so it can serve as a fresh example."""
SCORES = np.linspace(-4.5, 4.5, 91)
OWN_MODEL = Path(__file__).parent.parent / "triangles" / "own_model"


def stretch(df):
    """Takes a normal's quantiles at `SCORES` to those of Student's t with the same sd."""
    scores = np.abs(SCORES).clip(1e-6)
    return 1 if np.isinf(df) else stdtrit(df, ndtr(scores)) / scores * np.sqrt(1 - 2 / df)


class Loaded(cdrtest.Forecaster):
    """Merz-Wüthrich with a study's advised loading, applied as the manual says."""

    def __init__(self, loading):
        self.loading = loading.set_index("basis")

    def forecast(self, opening):
        row = self.loading.loc[opening.basis]
        shape = row.advised_shift + row.advised_width * SCORES * stretch(row.advised_tail_df)
        return Quantiles(ndtr(SCORES), opening.sd[:, None] * shape)


def own_model_verdicts():
    """Of the example's simulations, and of a copy of them that carries the advised loading."""
    draws, outcomes = pd.read_csv(OWN_MODEL / "simulations.csv"), OWN_MODEL / "experience.csv"
    before = cdrtest.validate(external=draws, outcomes=outcomes)
    row = before.loading.iloc[0]

    def loaded(line):
        level = (line.rank(method="first") - 0.5) / len(line)
        factor = np.interp(level, ndtr(SCORES), np.ones(len(SCORES)) * stretch(row.advised_tail_df))
        heavier = line.median() + (line - line.median()) * factor
        centre = line.mean() + row.advised_shift * line.std()
        return centre + row.advised_width * (heavier - line.mean())

    lines = list(before.cases["triangle"].unique())
    draws[lines] = draws.groupby(draws.columns[0])[lines].transform(loaded)
    return before.verdict, cdrtest.validate(external=draws, outcomes=outcomes).verdict


def insurers():
    market = cdrtest.load(sample_path("clrd2025"), as_at=2008)
    cases = cdrtest.backtest(market, valuations="2002-2007").cases
    complete = cases.groupby(["GRCODE", "triangle"]).size() == 12
    lines = complete.groupby("GRCODE").sum()
    for code in lines.index[lines >= FEWEST_LINES]:
        if int(code) != HELD_OUT:
            yield code, market.select((market.keys["GRCODE"] == code).to_numpy())


def verdicts(triangles):
    """On the five years to 2007, before and after the loading; and the next year under it."""
    study = cdrtest.validate(triangles, valuations="2002-2006")
    model = {"loaded": Loaded(study.loading)}
    after = cdrtest.validate(triangles, valuations="2002-2006", forecasters=model)
    ahead = cdrtest.validate(triangles, valuations=2007, forecasters=model)
    return study, after.verdict, ahead


def beside_merz_wuthrich(rows, name, case):
    """The share above the 99.5th percentile, and that percentile over Merz-Wüthrich's."""
    own = rows[rows["forecaster"] == name]
    pairs = own.merge(rows[rows["forecaster"] == "mw_normal"], on=case, suffixes=("", "_mw"))
    return {
        "cases": len(pairs),
        "above, %": 100 * (pairs["percentile"] > 0.995).mean(),
        "Merz-Wüthrich above, %": 100 * (pairs["percentile_mw"] > 0.995).mean(),
        "median ratio": (pairs["q995"] / pairs["q995_mw"]).median(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", action="store_true", help="print each insurer's conclusions")
    each = parser.parse_args().each
    found, cases, totals = [], [], []
    for code, triangles in insurers():
        study, after, ahead = verdicts(triangles)
        rise = (study.loading["q995_after"] / study.loading["q995_before"]).max()
        found.append({"before": study.verdict, "after": after, "rise": rise})
        both = cdrtest.validate(triangles, forecasters=["mw_normal", "recalibrated"])
        cases += [both.backtest.cases, ahead.cases]
        totals += [both.totals, ahead.totals]
        if each:
            print(code, study.capital.sentence, f"After the loading: {after}.")
    found, cases, totals = pd.DataFrame(found), pd.concat(cases), pd.concat(totals)
    print(found[["before", "after"]].apply(pd.Series.value_counts).fillna(0).astype(int))
    print("The loaded total's 99.5th percentile over the model's, on the basis that rises more:")
    print(found["rise"].quantile([0, 0.25, 0.5, 0.75, 1]).round(2).tolist())

    table = pd.DataFrame(
        {
            (name, kind, basis): beside_merz_wuthrich(part, name, [key, "valuation", "basis"])
            for name in ("recalibrated", "loaded")
            for kind, rows, key in (("lines", cases, "triangle"), ("totals", totals, "company"))
            for basis, part in rows.groupby("basis")
        }
    ).T
    print(
        f"\n{table.round(2)}\n`loaded` is the loading advised at 2007, on the year that followed."
    )
    own = own_model_verdicts()
    print("\nThe own-model example: {} before the loading, {} after.".format(*own))

    remedy = table.loc["recalibrated"].loc["lines"]
    met = [
        (found["after"] != "fail").mean() >= 0.95,
        remedy["above, %"].max() <= 1.5,
        remedy["median ratio"].max() <= 2.5,
        own[0] == "fail" != own[1],
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
