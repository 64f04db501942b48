"""The verdict in one sentence with money, and the few facts on which it rests."""

from collections.abc import Iterator

from cdrtest.evidence import words as w
from cdrtest.evidence.document import VERDICT_COLOURS, Banner
from cdrtest.evidence.sections.context import Context

_OUTCOMES = {"fail": "it fails", "pass": "it passes"}


def banner(c: Context) -> Banner:
    capital = c.study.capital
    untested = [name for name in capital.verdicts if name not in c.bases]
    unscored = f"On {w.bases(untested)} no case could be scored." if untested else ""
    if c.market:
        headline, points = capital.sentence, {"Record.": [_market_record(c), unscored]}
    else:
        first, *rest = capital.conclusions[c.basis]
        headline = _headline(c)
        points = {
            "Why.": [
                first,
                *(x for x in rest if x.startswith("The pass rules out")),
                _prudence(c),
                *_other_bases(c),
                unscored,
            ],
            "Record.": [_record(c), _record_of_the_total(c)],
            "Worst line." if c.lines > 1 else "Worst year.": [_worst_line(c)],
        }
    said = [(lead, " ".join(filter(None, texts))) for lead, texts in points.items() if any(texts)]
    return Banner(capital.verdict, VERDICT_COLOURS[capital.verdict], headline, said)


def _headline(c: Context) -> str:
    total = c.standing[c.basis]
    loss = f"the one-in-200 loss of {c.in_currency(total.q995)}"
    if total.loading > 0:
        state = "is not adequate" if total.verdict == "fail" else "may not be adequate"
        return f"Reserve-risk capital {state}: add {c.in_currency(total.loading)} to {loss}."
    return {
        "pass": f"Reserve-risk capital is adequate on this evidence: add nothing to {loss}.",
        "inconclusive": f"The evidence is too thin to say whether {loss} is adequate. "
        "This is not a pass.",
        "amber": f"The model is in doubt, but the evidence calls for no addition to {loss}.",
        "fail": f"The model is wrong, but the evidence calls for no addition to {loss}.",
    }[c.study.verdict]


def _prudence(c: Context) -> str:
    loading = w.by_basis(c.study.loading)[c.basis]
    if not loading.prudence_cost > 0:
        return ""
    return (
        f"The model is prudent: in {w.year(loading.valuation)}, being wider than the outcomes "
        f"cost {c.in_currency(loading.prudence_cost)} of capital. No release is advised."
    )


def _other_bases(c: Context) -> Iterator[str]:
    for name in c.bases[1:]:
        total = c.standing[name]
        outcome = _OUTCOMES.get(total.verdict, f"it is {total.verdict}")
        if total.verdict == c.standing[c.basis].verdict:
            outcome += " too"
        if total.loading > 0:
            outcome += f", and would need {c.in_currency(total.loading)} instead"
        yield f"On {w.basis(name)} {outcome}."


def _record(c: Context) -> str:
    scores = c.scores[c.basis]
    return (
        f"Of {w.some(scores.scored, 'past outcome')}{c.on(c.basis)}, "
        f"{scores.breaches_995 or 'none'} "
        "exceeded that year’s one-in-200 loss; a right model expects "
        f"{w.due(scores.breaches_expected)}."
    )


def _record_of_the_total(c: Context) -> str:
    if c.lines == 1:
        return ""
    found = c.study.findings
    above = found[found["is_total"] & (found["kind"] == "above")]
    when = [
        f"in {w.years(above.loc[above['basis'] == name, 'valuation'] + 1)}{c.on(name)}"
        for name in c.bases
        if (above["basis"] == name).any()
    ]
    if when:
        return f"The total exceeded it {', and '.join(when)}."
    return "The total never did." if c.scores[c.basis].breaches_995 else "Nor did the total."


def _market_record(c: Context) -> str:
    shares = (f"{w.percent(c.scores[k].share_above_995)}{c.on(k)}" for k in c.bases)
    return (
        "One outcome in 200, or 0.5%, should exceed the model’s one-in-200 loss. Here "
        f"{w.listed(shares)} did."
    )


def _worst_line(c: Context) -> str:
    lines = c.reported.lines
    worst = w.rows(lines[lines["basis"] == c.basis])[0]
    if not worst.worst_cdr > 0:
        return ""
    return (
        f"{c.line(worst.triangle) if c.lines > 1 else 'The book'} lost "
        f"{c.in_currency(worst.worst_cdr)} in {w.year(worst.worst_valuation)}, when its "
        f"one-in-200 loss was {c.in_currency(worst.worst_q995)}."
    )
