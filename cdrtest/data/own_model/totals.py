"""Totals in the user's files: kept apart from the lines, and checked against them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cdrtest.data.own_model.headings import words
from cdrtest.data.own_model.labels import is_sum
from cdrtest.data.own_model.model import MOVEMENT, Forecasts
from cdrtest.errors import InputError


def lines_of_totals(cases: pd.DataFrame) -> dict[int, list[int]]:
    """The rows that each total sums: of its valuation and basis, and of its company if any.

    Subtotals and undiversified totals are left out.
    """
    covered: dict[tuple[int, ...], int] = {}
    with_totals = cases[cases.groupby(["valuation", "basis"])["total"].transform("any")]
    for _, group in with_totals.groupby(["valuation", "basis"]):
        lines, totals = (dict(group["line"][group["total"] == kind]) for kind in (False, True))
        named = {word for line in lines.values() for word in words(" ".join(line)).split()}
        for row in sorted(totals, key=lambda row: -len("".join(totals[row]))):
            said = set(words(" ".join(filter(is_sum, totals[row]))).split())
            if said & {*named, "subtotal", "sub", "undiversified", "diversification"}:
                continue
            shared = {(k, part) for k, part in enumerate(totals[row]) if not is_sum(part)}
            rows = [at for at, line in lines.items() if shared <= set(enumerate(line))]
            covered[tuple(rows)] = row  # the shortest name comes last, and prevails
    return {row: list(rows) for rows, row in covered.items() if rows}


def check_outcome_totals(outcomes: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    """The lines alone. A total that is not their sum shows that some are missing or mistyped."""
    for row, rows in lines_of_totals(outcomes).items():
        total, lines = outcomes.loc[[row]].to_dict("records")[0], outcomes.loc[rows, MOVEMENT]
        whole = (lines.fillna(0) % 1 == 0).all(axis=None)
        slack = 0.001 * lines["opening_reserve"].abs().sum() + len(rows) * (1.5 if whole else 0.15)
        for name, added in lines.sum(min_count=1).items():
            if abs(total[name] - added) > slack:
                raise InputError(
                    f"{total['place']}: the total's {name} is {total[name]:,.6g}, but the lines "
                    f"add up to {added:,.6g}. Correct it or add the missing lines, or leave the "
                    f"total out with --column omit='{total['line'][-1]}'."
                )
    lines = outcomes[~outcomes["total"]]
    following = lines.assign(valuation=lines["valuation"] - 1)
    pairs = lines.merge(following, on=["triangle", "valuation", "basis"], suffixes=("", "_next"))
    carried = np.isclose(pairs["closing_reserve"], pairs["opening_reserve_next"], rtol=1e-4)
    if carried.any() and carried.mean() > 0.5:
        notices.append(
            "Each closing reserve in your outcomes is the next year's opening reserve. That is "
            "right for a book in run-off. For any other, the closing reserve and the payments must "
            "leave out the new accident year, or the outcomes are too adverse."
        )
    return lines


def check_simulations(forecasts: Forecasts, notices: list[str]) -> Forecasts:
    """Note which lines each total covers, and whether the draws are really joint."""
    cases, values = forecasts.cases.copy(), forecasts.values
    is_sorted = [
        run >= 0 and ((x[1:] >= x[:-1]).all() or (x[1:] <= x[:-1]).all())
        for run, x in zip(cases["run"], values, strict=True)
    ]
    lines = pd.Series(is_sorted) & ~cases["total"]
    apart = lines.groupby([cases["valuation"], cases["basis"], cases["run"]]).transform("sum") > 1
    if apart.any():
        cases.loc[apart, "run"] = -1
        notices.append(
            "Each line's simulations are sorted, so they no longer show how the lines move "
            "together. Export them unsorted to have your model's own dependence tested."
        )
    covers, differing = lines_of_totals(cases), set()
    for row, rows in covers.items():
        if cases["run"][row] >= 0 and (cases["run"][rows] == cases["run"][row]).all():
            gap = values[row] - sum(values[line] for line in rows)
            if np.sqrt(np.mean(gap**2)) > 0.02 * values[row].std():
                differing.add(cases["valuation"][row])
    if differing:
        notices.append(
            "The simulated total is not the sum of the simulated lines at "
            f"{', '.join(map(str, sorted(differing)))}. It is tested as it stands, against the sum "
            "of the lines' outcomes, which is fair only if it covers nothing else."
        )
    cases["covers"] = [
        cases["triangle"][covers[row]].tolist() if row in covers else [] for row in cases.index
    ]
    return replace(forecasts, cases=cases)
