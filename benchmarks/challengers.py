"""Walk `calibrated` forward through Schedule P, beside Merz-Wüthrich. Prints Markdown tables."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from cdrtest.data import load, sample_path
from cdrtest.forecasters.learned.calibrated import Calibrated
from cdrtest.options.settings import settings_from
from cdrtest.study.engine.backtest import run_backtest
from cdrtest.study.engine.books import Book
from cdrtest.study.roster import FORECASTERS

EXTRACTS = [load(sample_path(name)) for name in ("clrd", "clrd2025")]
FOLDS = 5


def walk(extracts, last=2007, challenger=Calibrated):
    """The cases from 2002 on that both forecasters scored. Earlier ones are only learned from."""
    FORECASTERS["calibrated"] = lambda *_: challenger()
    *earlier, latest = extracts
    books = [Book(each, valuations=()) for each in earlier]
    books.append(Book(latest, valuations=tuple(range(2002, last + 1))))
    cases = run_backtest(books, settings_from({"forecasters": ["mw_normal", "calibrated"]})).cases
    return cases[cases.duplicated(["triangle", "valuation", "basis"], keep=False)]


def positive(cases):
    """Cases that are scored on both bases, with every opening cell above zero in both."""
    data = EXTRACTS[1]
    fine = (data.amounts["paid"] > 0) & (data.amounts["incurred"] > 0)
    first_fault = np.where(fine, 9999, data.valuations()[..., None]).min(axis=(0, 1))
    cases = cases[cases.groupby(["triangle", "valuation"])["basis"].transform("nunique") == 2]
    return cases[cases["valuation"] < first_fault[data.names.get_indexer(cases["triangle"])]]


def fold(names):
    return np.array([int(name.split("/")[0]) % FOLDS for name in names])


def unseen_companies(until):
    """Each fifth of the companies, by a model that learned from the others up to `until`."""
    for held_out in range(FOLDS):

        class Blind(Calibrated):
            def observe(self, opening, cdr, held_out=held_out):
                others = np.flatnonzero(fold(opening.names) != held_out)
                if opening.valuation <= until:
                    super().observe(opening.select(others), cdr[others])

        cases = walk(EXTRACTS, challenger=Blind)
        yield cases[fold(cases["triangle"]) == held_out]


def only(*measures):
    return [replace(e, amounts={m: e.amounts[m] for m in measures}) for e in EXTRACTS]


def dozens(data, books=100):
    """Books of twelve triangles drawn at random, each with no history but its own."""
    rng = np.random.default_rng(0)
    active = np.flatnonzero((data.amounts["paid"][:5, 0] > 0).all(axis=0))
    for _ in range(books):
        yield walk([data.select(np.sort(rng.choice(active, 12, replace=False)))])


def by_smoothness(cases):
    model = cases["forecaster"] == "mw_normal"
    ratio = (cases["sd"] / cases["opening_reserve"]).where(model)
    ratio = ratio.groupby([cases[c] for c in ("triangle", "valuation", "basis")]).transform("max")
    return {"sd under 10% of reserve": cases[ratio < 0.1], "sd over 50%": cases[ratio > 0.5]}


def figures(cases):
    """CRPS is a share of the reserve plus the Merz-Wüthrich sd, so that books weigh alike."""
    model, challenger = (cases[cases["forecaster"] == f] for f in ("mw_normal", "calibrated"))
    case = ["triangle", "valuation"]
    model, challenger = model.sort_values(case), challenger.sort_values(case)
    size = (model["opening_reserve"] + model["sd"]).to_numpy()
    for score, spec in (
        (lambda c: 1 - ((c.probability - c.event) ** 2).mean() / c.event.var(ddof=0), ".3f"),
        (lambda c: (c.cdr > c.q995).mean(), ".2%"),
        (lambda c: (c.crps / size).mean(), ".3f"),
    ):
        yield f"{score(challenger):{spec}} ({score(model):{spec}})"


def table(samples):
    print("\n| sample | basis | cases | skill | above the 99.5th percentile | CRPS |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for label, cases in samples.items():
        for basis, part in reversed(list(cases.groupby("basis", observed=True))):
            print("|", " | ".join([label, basis, f"{len(part) // 2:,}", *figures(part)]), "|")


def main():
    start = time.process_time()
    cases = walk(EXTRACTS, last=2015)
    print(f"The walk took {time.process_time() - start:.1f} CPU-seconds.")
    print("Figures are for calibrated, with Merz-Wüthrich's in brackets.")
    periods = {"2002-2007": (2002, 2007), "2002-2004": (2002, 2004), "2005-2007": (2005, 2007)}
    within = {label: cases[cases["valuation"].between(*span)] for label, span in periods.items()}
    table(
        {f"positive, {label}": positive(part) for label, part in within.items()}
        | {f"all, {label}": part for label, part in within.items()}
    )
    table(
        {
            "unseen companies": pd.concat(unseen_companies(until=2007)),
            "unseen companies, fit frozen at 1996": pd.concat(unseen_companies(until=1996)),
            "run-off, 2008-2015": cases[cases["valuation"] > 2007],
            **by_smoothness(within["2002-2007"]),
            "no booked or premium": walk(only("paid", "incurred")),
            "paid alone": walk(only("paid")),
            "books of twelve": pd.concat(dozens(EXTRACTS[1])),
            "books of twelve, paid alone": pd.concat(dozens(only("paid")[1])),
        }
    )


if __name__ == "__main__":
    main()
