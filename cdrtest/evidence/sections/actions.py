"""What the reader should do, the most pressing first."""

from collections.abc import Iterator

import pandas as pd

from cdrtest.evidence import words as w
from cdrtest.evidence.sections.context import Context

WELL_COVERED = 0.95


def actions(c: Context) -> Iterator[str]:
    study = c.study
    if differing := study.crosscheck["disagrees"].sum():
        yield (
            f"Before relying on this report, explain {w.some(differing, 'case')} in which the "
            f"independent recomputation differs ({c.place('recomputation')})."
        )
    yield from _on_the_verdict(c)
    if slips := (study.checks["check"] == "out by a power of ten").sum():
        yield f"Check {w.some(slips, 'cell')} that may be out by a power of ten ({c.place('data')})."
    if not c.market:
        yield from _explain(c)
    short = study.coverage[~(study.coverage["share_of_reserve"] >= WELL_COVERED)]
    if len(short):
        yield (
            f"Find other evidence for the reserve that could not be tested on "
            f"{w.bases(short['basis'])} ({c.place('scope')})."
        )
    yield from _challenger(c)
    if study.verdict in ("fail", "amber"):
        yield "Correct the model itself, and repeat this test on next year’s results."


def _on_the_verdict(c: Context) -> Iterator[str]:
    verdict, total = c.study.verdict, c.standing.loc[c.basis]
    loading = c.study.loading.set_index("basis").loc[c.basis]
    if verdict == "pass":
        yield "Keep the model as it is, and repeat this test next year."
    elif verdict == "inconclusive":
        yield (
            "Do not cite this test as showing that the model is right. Add earlier years or more "
            "lines, and rest the validation on other evidence too."
        )
    elif c.market:
        yield (
            "Do not set capital from this model without testing it on the insurer’s own book."
            if verdict == "fail"
            else f"Look into the amber tests ({c.place('tests')})."
        )
    elif total["loading"] > 0:
        stays = " It would still not pass." if loading["verdict_after"] == "fail" else ""
        if (estimated := loading["q995_estimated"] / loading["q995_after"] - 1) > 0.005:
            stays += f" That is the least that passes; the best estimate is {estimated:.0%} higher."
        yield (
            f"{'Raise' if verdict == 'fail' else 'Consider raising'} the one-in-200 loss to "
            f"{c.in_currency(total['q995_after'])} until the model is corrected. The loading is "
            f"{advice(loading)} ({c.place('tests')}).{stays}"
        )
    else:
        yield f"Review the model’s centre and width ({c.place('misses')}). No release is advised."


def advice(loading: pd.Series) -> str:
    """A row of `Study.loading` in words."""
    parts = []
    if loading["advised_width"] != 1:
        parts.append(f"a forecast {loading['advised_width']:.2f} times as wide")
    if shift := loading["advised_shift"]:
        parts.append(f"a {'more' if shift > 0 else 'less'} adverse centre")
    if loading["advised_tail_df"] < float("inf"):
        parts.append("a heavier tail")
    return w.joined(parts or ["none"])


def _explain(c: Context) -> Iterator[str]:
    findings = c.study.findings[c.study.findings["basis"] == c.basis]
    findings = findings[~findings["is_total"]] if c.lines == 1 else findings
    if findings.empty:
        return
    above = findings[findings["kind"] == "above"]
    first = ""
    if len(above):
        worst = above.loc[(above["cdr"] - above["limit"]).idxmax()]
        name = "the total" if worst["is_total"] or c.lines == 1 else worst["triangle"]
        first = f"{', first ' if len(findings) > 1 else ': '}the loss on {name} in {w.year(worst['valuation'])}"
    count = w.some(len(findings), "unusual result")
    yield f"Have the reserving team explain the {count}{c.on(c.basis)} in {c.place('misses')}{first}."


def _challenger(c: Context) -> Iterator[str]:
    ranked = c.study.ranking
    ranked = ranked[(ranked["basis"] == c.basis) & (ranked["forecaster"] != c.study.model)]
    passing = (ranked["verdict"] == "pass") & (c.study.verdict in ("fail", "amber"))
    for row in w.rows(ranked[passing | (ranked["skill_gain_low"] > 0)].head(1)):
        merit = "passes" if row.verdict == "pass" else "gave clearly better odds"
        yield (
            f"Consider {w.model(row.forecaster)}, which {merit} on the same cases "
            f"({c.place('challengers')})."
        )
