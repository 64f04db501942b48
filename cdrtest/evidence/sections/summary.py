"""Page one: is the capital adequate, which line is worst, and how much should be added?"""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import pandas as pd

from cdrtest import plots
from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    VERDICT_COLOURS,
    Banner,
    Beside,
    Block,
    Bullets,
    Columns,
    Figure,
    Heading,
    KeyFigures,
    Paragraph,
    Table,
    cell,
    status,
    table,
)
from cdrtest.evidence.sections.actions import actions
from cdrtest.evidence.sections.context import FEWEST_FOR_SKILL, Context
from cdrtest.study.study import Study

MOST_LINES = 12
MOST_ACTIONS = 3
CAUTION_ROOM = 450
"""In characters."""


def summary(c: Context) -> Iterator[Block]:
    yield banner(c)
    if cautions := notices(c):
        shown = cautions_shown(cautions)
        more = (
            f" {w.capital(c.place('scope'))} has {len(cautions) - shown} more."
            if cautions[shown:]
            else ""
        )
        yield Paragraph(" ".join(cautions[:shown]) + more, "Caution.", "notice")
    yield _market_figures(c) if c.market else _key_figures(c)
    yield Paragraph(_terms(c), look="small")
    yield lines_table(c)
    if c.market:
        title = f"Outcomes above the one-in-200 loss{c.on(c.basis)}, by year"
        chart = charts.panel(plots.breaches, c.study, height=1.75)
    else:
        title = f"The total{c.on(c.basis)}: forecast and outcome, by year"
        chart = charts.panel(plots.totals, c.study, height=1.75, left=0.7)
    yield Beside(Figure(title, [chart]), scores_table(c))
    yield Heading("What to do")
    yield Bullets(first_actions(c), numbered=True)


def in_words(study: Study) -> dict[str, Any]:
    """Page one's sentences, for summary.json."""
    c = Context(study)
    verdict = banner(c)
    return {
        "model_name": w.forecaster(study.model),
        "headline": verdict.headline,
        "statements": [f"Verdict: {verdict.word}. {verdict.headline}", verdict.text, *notices(c)],
        "actions": first_actions(c),
    }


def first_actions(c: Context) -> list[str]:
    return list(islice(actions(c), MOST_ACTIONS))


def notices(c: Context) -> list[str]:
    caveats = c.study.backtest.forecasters[c.study.model].caveats()
    return [w.without_code_names(text) for text in dict.fromkeys([*c.study.notices, *caveats])]


def cautions_shown(cautions: list[str]) -> int:
    """How many of them page one has room for."""
    return max(sum(end <= CAUTION_ROOM for end in accumulate(map(len, cautions))), 1)


def banner(c: Context) -> Banner:
    verdict, capital = c.study.verdict, c.study.capital
    if c.market:
        headline, said = capital.sentence, [_breaches(c)]
    else:
        headline = _headline(c)
        said = [capital.conclusions[c.basis][0], *_other_bases(c), _breaches(c), _worst_line(c)]
        said += [text for text in capital.conclusions[c.basis] if text.startswith(_CARRIED)]
    untested = [name for name in capital.verdicts if name not in c.bases]
    said += [f"On {w.bases(untested)} no case could be scored."] if untested else []
    return Banner(verdict, VERDICT_COLOURS[verdict], headline, " ".join(filter(None, said)))


_CARRIED = ("The pass rules out", "The model is prudent")


def _headline(c: Context) -> str:
    total = c.standing.loc[c.basis]
    loss = f"the one-in-200 loss of {c.in_currency(total['q995'])}"
    if total["loading"] > 0:
        state = "is not adequate" if c.study.verdict == "fail" else "may not be adequate"
        return f"Reserve-risk capital {state}: add {c.in_currency(total['loading'])} to {loss}."
    return {
        "pass": f"Reserve-risk capital is adequate on this evidence: add nothing to {loss}.",
        "inconclusive": f"The evidence is too thin to say whether {loss} is adequate. "
        "This is not a pass.",
        "amber": f"The model is in doubt, but the evidence calls for no addition to {loss}.",
        "fail": f"The model is wrong, but the evidence calls for no addition to {loss}.",
    }[c.study.verdict]


def _other_bases(c: Context) -> Iterator[str]:
    outcome = {"fail": "it fails", "pass": "it passes"}
    for name in c.bases[1:]:
        total = c.standing.loc[name]
        add = f", with {c.in_currency(total['loading'])} to add" if total["loading"] > 0 else ""
        word = outcome.get(str(total["verdict"]), f"it is {total['verdict']}")
        yield f"On {w.basis(name)} {word}{add}."


def _breaches(c: Context) -> str:
    scores = _model_scores(c.study)
    if c.market:
        shares = (f"{w.percent(scores.loc[k, 'share_above_995'])}{c.on(k)}" for k in c.bases)
        return (
            f"The model is {w.model(c.study.model)}. One outcome in 200, or 0.5%, should exceed its "
            f"one-in-200 loss. Here {w.joined(shares)} did."
        )
    cases, breaches = (int(scores.loc[c.basis, name]) for name in ("scored", "breaches_995"))
    return (
        f"Of {w.some(cases, 'past outcome')}{c.on(c.basis)}, {breaches or 'none'} exceeded "
        "the one-in-200 loss, where "
        f"{w.due(cases / 200)} would be expected."
    )


def _model_scores(study: Study) -> pd.DataFrame:
    scores = study.backtest.scores
    headline = scores["threshold"] == study.config.thresholds[0]
    return scores[headline & (scores["forecaster"] == study.model)].set_index("basis")


def _worst_line(c: Context) -> str:
    worst = w.rows(c.adequacy[c.adequacy["basis"] == c.basis])[0]
    if not worst.worst_cdr > 0:
        return ""
    lost = f"lost {c.in_currency(worst.worst_cdr)} in {w.year(worst.worst_valuation)}"
    subject = f"The worst line is {worst.triangle}: it" if c.lines > 1 else "At worst the book"
    return f"{subject} {lost}, against a one-in-200 loss of {c.in_currency(worst.worst_q995)}."


def _key_figures(c: Context) -> KeyFigures:
    total = c.standing.loc[c.basis]
    year = w.year(total["valuation"])
    figures = [
        (total["reserve"], f"Reserve at the start of {year}"),
        (total["q995"], "Modelled one-in-200 loss"),
        (total["loading"], "Loading to add"),
        (total["q995_after"], "After the loading"),
    ]
    unit = c.study.config.report.unit
    return KeyFigures(
        [
            (c.in_currency(value).removesuffix(f" ({unit})") if value else "None", label)
            for value, label in figures
            if pd.notna(value)
        ]
    )


def _market_figures(c: Context) -> KeyFigures:
    scores = _model_scores(c.study)
    figures = [(w.count(c.lines), "Triangles"), (w.count(len(c.study.cases)), "Forecasts tested")]
    return KeyFigures(
        figures
        + [
            (w.percent(scores.loc[k, "share_above_995"]), f"Above the one-in-200 loss{c.on(k)}")
            for k in c.bases[:2]
        ]
    )


def _terms(c: Context) -> str:
    text = (
        "A loss is a rise, over one year, in the estimated cost of past claims: the claims "
        "development result (CDR). The one-in-200 loss is the 99.5th percentile of its forecast, "
        "on which capital is set."
    )
    if not c.market:
        text += (
            f" The model is {w.model(c.study.model)}. The loading is the least addition with which "
            "it would have passed."
        )
    if {"paid", "incurred"} <= set(c.bases):
        text += " Paid and incurred are two bases for estimating that cost."
    return text


def lines_table(c: Context) -> Table:
    """Page one's table. The terminal prints it too."""
    return _market_table(c) if c.market else insurer_table(c, c.basis, MOST_LINES)


def insurer_table(c: Context, basis: str, most: int | None = None) -> Table:
    every = c.adequacy
    rows = every[every["basis"] == basis]
    statuses = every.pivot(index=["triangle", "is_total"], columns="basis", values="status")
    rows = rows.join(statuses, on=["triangle", "is_total"])
    note = f"{c.unit}The worst outcome is judged against that year’s own forecast."
    if c.lines == 1:
        rows = rows[~rows["is_total"]]
    else:
        note += " The total’s one-in-200 loss allows for diversification, so the lines do not sum to it."
    if most and len(rows) > most + 1:
        hidden = rows.iloc[most - 2 : -1]
        counts = w.joined(f"{n} {word}" for word, n in hidden["status"].value_counts().items())
        note += f" The other {len(hidden)} lines ({counts}) are in {c.place('lines')}."
        rows = rows.drop(hidden.index)
    columns: Columns = {
        "triangle": ("Line", w.line),
        "reserve": ("Reserve", c.money),
        "q995": ("One-in-200 loss", c.money),
        "loading": ("To add", c.money),
        "worst_cdr": ("Worst outcome", c.money),
        "worst_valuation": ("In year", w.year),
        "worst_percentile": ("Percentile", w.percentile),
    }
    if not (rows["loading"] > 0).any():
        del columns["loading"]
    for name in dict.fromkeys([basis, *c.bases]):
        columns[name] = f"Status{c.on(name)}", status
    title = "Lines and total" if c.lines > 1 else "The book"
    order = ", the worst first" if c.lines > 1 else ""
    return table(f"{title}{c.on(basis)}{order}", rows, columns, note, total=c.lines > 1)


def _market_table(c: Context) -> Table:
    parts, by = c.study.breakdowns, c.study.surprises.segmented_by
    parts = parts[(parts["weighting"] == "count") & parts["by"].isin([by, "overall"])]
    largest = parts[parts["by"] == by].groupby("group")["reserve"].max().nlargest(MOST_LINES)
    parts = parts[parts["group"].isin(largest.index) | (parts["by"] == "overall")]
    parts = parts.assign(group=parts["group"].where(parts["by"] == by, "All"))
    rows = pd.DataFrame({"group": [*largest.index, "All"]})
    columns: Columns = {"group": (w.capital(by), str)}
    for name in c.bases:
        own = parts[parts["basis"] == name].drop_duplicates("group").set_index("group")
        rows = rows.join(own[["cases", "tail", "skill"]].add_prefix(name), on="group")
        columns[f"{name}cases"] = f"Cases{c.on(name)}", w.count
        columns[f"{name}tail"] = f"Breaches{c.on(name)}", w.percent
        columns[f"{name}skill"] = f"Skill{c.on(name)}", w.percent
    note = "A case is one triangle in one year. A breach is an outcome above its one-in-200 loss. Skill is defined below."
    return table("Results by part of the market", rows, columns, note, total=True)


def scores_table(c: Context) -> Table:
    terms = {
        "uncertainty": "Unskilled baseline (uncertainty)",
        "reliability": "+ Wrong odds (reliability)",
        "resolution": "− Telling risks apart (resolution)",
        "remainder": "+ Remainder from grouping",
        "qps": "= The model’s score (QPS)",
    }
    scores = [c.study.bases[name].sample.score for name in c.bases]
    rows = [[label, *(w.fine_percent(getattr(s, k)) for s in scores)] for k, label in terms.items()]
    note = (
        "The quadratic probability score (QPS) is the mean squared error of those odds: lower is "
        "better. The baseline always forecasts the average rate."
    )
    if any(score.n >= FEWEST_FOR_SKILL and score.uncertainty for score in scores):
        rows.append(["Skill: gain on the baseline", *(cell(s.skill, w.percent) for s in scores)])
    elif not any(score.events for score in scores):
        note += " No such loss occurred, so nothing could beat it."
    heads = [w.capital(w.basis(name)) for name in c.bases] if len(scores) > 1 else ["Score"]
    numeric = [False, *[True] * len(scores)]
    return Table(f"The odds it gave of {c.event}", ["Term", *heads], rows, numeric, note)
