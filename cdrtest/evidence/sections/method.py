"""The method: in words, in formulas and on one case, with its conventions and its terms."""

from collections.abc import Iterator

import numpy as np

from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    Block,
    Bullets,
    Formulas,
    Heading,
    Paragraph,
    listing,
    table,
)
from cdrtest.evidence.sections.summary import event
from cdrtest.study.analyses.worked_case import WorkedCase, worked_case
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import Study

BASES = {
    "paid": "On paid, the chain ladder projects paid claims. The reserve is the ultimate less "
    "paid claims.",
    "incurred": "On incurred, the chain ladder projects paid claims plus case reserves. The "
    "reserve is the ultimate less paid claims.",
    "incurred_ibnr": "With no paid triangle, the chain ladder projects incurred claims, and the "
    "reserve is the ultimate less those. That is IBNR only, so the event is easier to reach.",
    "booked": "On booked nothing is projected, so every factor is 1. The reserve is the booked "
    "ultimate less paid claims, and the outcome is the movement in that ultimate.",
}
RESERVING = {
    "S[j] = Σ[i] C[i,j]": "Volume: the starts of the n usable links",
    "f[j] = Σ[i] C[i,j+1] / S[j]": "Chain-ladder factor",
    "σ[j]² = Σ[i] ((C[i,j+1] − f[j] C[i,j])² / C[i,j]) / (n − 1)": "Mack’s variance parameter",
    "F[j] = f[j] × f[j+1] × … × tail factor": "Factor to ultimate",
    "U = Σ[j] D[j] F[j]": "Opening ultimate",
    "M[j+1] = (M[j] + D[j]) f[j], from M[1] = 0": "Younger origins, projected to this age",
    "v[j] = σ[j]² (D[j] + D[j]² / S[j]) (1 + M[j] / (S[j] + D[j]))² F[j+1]²": "Process and "
    "estimation variance of a step",
    "sd = √(Σ[j] v[j])": "Merz-Wüthrich one-year sd",
    "g[j] = (S[j] f[j] + N[j]) / (S[j] + D[j])": "Closing factor; G follows from g as F from f",
    "CDR = Σ[j] (N[j] G[j+1] − D[j] F[j])": "Summed over the origins still developing",
}
SCORING = {
    "QPS = mean of (p − y)²": "Also called the Brier score",
    "Uncertainty = r (1 − r)": "The QPS of always forecasting r",
    "Reliability = Σ[k] w[k] (p[k] − r[k])²": "Lower is better",
    "Resolution = Σ[k] w[k] (r[k] − r)²": "Higher is better",
    "Remainder = QPS − (uncertainty + reliability − resolution)": "Left over by the bins",
    "Skill = 1 − QPS / uncertainty": "At most 1, which is 100%",
}
TERMS = {
    "Case": "One triangle, at one opening valuation, on one basis. A case at 2020 is forecast "
    "from the cells up to 2020 and judged by those of 2021.",
    "Origin, age": "The year to which claims belong, and their years of development, from 1.",
    "Link": "One origin’s move from one age to the next.",
    "Horizon": "The greatest age seen at opening. Projections stop there, but for a tail factor.",
    "sd": "Standard deviation. “In sds” is the CDR less its forecast mean, over its forecast sd. "
    "Far out, it is given only as >+100 or <−100.",
    "Percentile": "Of an outcome: the chance that the forecast gave to a CDR no greater.",
    "Breach": "An outcome above the forecast’s 99.5th percentile, the level of Solvency II.",
    "Bin": "A group of cases with similar probabilities of the event.",
    "p-value": "The chance of a result at least this far out, were the forecast right.",
    "Power": "The chance that a test finds a fault of a given size.",
    "Interval": "The values that the data leave open, allowing for cases that share a company, "
    "triangle or year. It is “unbounded” where the data can set no limit.",
}


def method(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    projected = set(study.bases) != {"booked"}
    outcome = (
        "The chain ladder’s outcome comes from adding the next diagonal, estimating every factor "
        "again, and projecting the same origins. New business is no part of it."
    )
    yield Bullets(
        [
            *(BASES[name] for name in study.bases),
            *[outcome] * projected,
            "CDR = closing reserve + paid in the year − opening reserve. A positive CDR is "
            "adverse, which is the opposite of Merz and Wüthrich’s sign.",
            f"The forecast is a distribution for that CDR. The event is {event(study)}.",
        ]
    )
    yield listing(
        "Conventions. manifest.json holds every setting.",
        ["Choice", "Setting"],
        _conventions(study),
    )
    if projected:
        yield Heading("Reserve, risk and outcome")
        yield Paragraph(
            "C is the cumulative amount of origin i at age j. D is the opening diagonal’s cell at "
            "that age, and N is the same origin a year later. Merz-Wüthrich gives the CDR a mean "
            "of zero and the sd below, from cells up to the opening valuation alone."
        )
        yield Formulas(list(RESERVING.items()))
    yield Heading("Scores")
    yield Paragraph(
        "In each case p is the forecast probability of the event, and y is 1 if it happened and 0 "
        "if not. The event rate of all cases is r. Bin k holds a share w of the cases, and has its "
        "own probability and rate. Scores are shown as percentages."
    )
    normal = {"p = 1 − Φ(threshold amount / sd)": "Φ is the standard normal distribution"}
    yield Formulas(list(((normal if study.model == "mw_normal" else {}) | SCORING).items()))
    if worked := worked_case(study):
        yield Heading("One case, worked")
        yield from _worked(study, worked)
    yield Heading("Terms")
    yield listing("", ["Term", "Meaning"], TERMS.items())


def _worked(study: Study, worked: WorkedCase) -> Iterator[Block]:
    case, steps = worked.case, worked.steps
    money, total = w.money(case["opening_reserve"]), steps.sum()
    name = "the triangle" if case["triangle"] == "all" else case["triangle"]
    steps = steps.assign(
        sigma=np.sqrt(steps["sigma2"]),
        root=np.sqrt(steps["variance"]),
        to_ultimate=steps["to_ultimate"] * worked.tail,
    )
    no_step = ["volume", "factor", "sigma", "younger", "root", "following", "closing_factor", "cdr"]
    steps.loc[steps.index[-1], no_step] = np.nan
    yield table(
        f"The largest reserve of the latest valuation: {name}, on {w.basis(case['basis'])}, "
        f"opening at {case['valuation']}. The workbook has the same steps as formulas.",
        steps.reset_index(names="age"),
        {"age": ("Age", str), "latest": ("D", money), "volume": ("S", money)}
        | {"factor": ("f", w.four_places), "sigma": ("σ", w.amount(steps["sigma"]))}
        | {"to_ultimate": ("F", w.four_places), "younger": ("M", money), "root": ("√v", money)}
        | {"following": ("N", money), "closing_factor": ("g", w.four_places)}
        | {"cdr": ("CDR", money)},
    )
    settled = "incurred" if case["basis"] == "incurred_ibnr" else "paid"
    further = f", with {money(case['beyond_horizon'])} from one age further,"
    yield Paragraph(
        f"The ultimate is {money(total['ultimate'])}. Less {money(total['settled'])} {settled} to "
        f"date, the reserve is {money(case['opening_reserve'])}. The v sum to the square of the "
        f"Merz-Wüthrich sd, {money(worked.sd)}. The threshold amount is "
        f"{money(case['threshold_amount'])}, and {study.model} gave a CDR above it a probability "
        f"of {w.portion(case['probability'])}. The CDR"
        + further
        * study.config.method.extend_horizon
        + f" came to {money(case['cdr'])}, so the event "
        f"{'happened' if case['event'] else 'did not happen'}. The outcome fell at percentile "
        f"{w.one_place(100 * case['percentile'])} of the forecast."
    )


def _conventions(study: Study) -> Iterator[tuple[str, str]]:
    config = study.config
    chosen, bins = config.method, config.analysis.bins
    window = f"the last {chosen.window} diagonals" if chosen.window else "all diagonals"
    yield "Links used", f"those on {window} that start from a positive amount"
    links = [
        f"{link.triangle or 'every triangle'}, {link.basis or 'every basis'}, "
        f"origin {link.origin} from age {link.age}"
        for link in chosen.exclude
    ]
    yield "Links left out by name", "; ".join(links) or "none"
    mack = "Mack’s rule: the least of a² / b, a and b, from the σ² one and two steps earlier"
    rule = mack if chosen.sigma_rule == "mack" else "log-linear extrapolation"
    yield "Variance of a step with one link", rule
    if isinstance(chosen.tail, dict):
        yield "Tail factor", w.joined([f"{x:g} on {k}" for k, x in chosen.tail.items()] or ["none"])
    else:
        named = {1: "none", "implied": "on paid, the oldest origin’s ratio of incurred to paid"}
        yield "Tail factor", named.get(chosen.tail, str(chosen.tail))
    further = "one age further than the forecast" if chosen.extend_horizon else ""
    yield "Closing projection runs to", further or "the greatest age seen at opening"
    edges = f"edges at {', '.join(map(w.level, bins))}" if isinstance(bins, tuple) else ""
    counts = w.joined(f"{len(r.score.bins)} on {w.basis(k)}" for k, r in study.bases.items())
    yield "Probability bins", f"{edges or counts}, each standing at its {config.analysis.represent}"
    yield (
        "Intervals",
        f"{w.level(config.analysis.confidence)}, by a jackknife over clusters of cases",
    )
    if any(name.endswith("bootstrap") for name in config.forecasters):
        yield "Bootstraps", f"{config.draws:,} draws a case, seed {config.seed}"
