"""The verdict in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cdrtest.study.capital.basis import Basis
from cdrtest.study.capital.findings import KINDS
from cdrtest.study.capital.words import counted, listed, money, on_basis, share
from cdrtest.validation.insurer.experience import held
from cdrtest.validation.insurer.year import Loading
from cdrtest.validation.verdict import Verdict, overall

FAULTS = {
    "spread": "it is too narrow",
    "upper_tail": "its upper tail is too light",
    "total": "the total does not hold",
    "lines": "at least one line does not hold",
    "tail": "too many outcomes pass its 99.5th percentile",
    "uniformity": "its distribution has the wrong shape",
    "events": "the threshold is not passed as often as forecast",
    "calibration": "events do not follow its probabilities",
    "skill": "it does worse than the unskilled baseline",
}
TOO_LARGE = (
    "A loading this large is no remedy: check the data behind the findings, and then the model."
)
TOTAL_HELD = "The total itself held: the rise comes from the lines' outcomes."


def headline(verdicts: Mapping[str, Verdict], bases: Mapping[str, Basis]) -> str:
    """The study's verdict, with the money of the basis that needs the most."""
    verdict = overall(verdicts.values())
    alike = [basis for basis in bases.values() if basis.verdict == verdict]
    if not alike:
        untested = listed(on_basis(name) for name in verdicts if name not in bases)
        return f"The result is inconclusive: no case could be scored {untested}."
    if alike[0].totals.market:
        return _opening(alike[0], alike)
    basis = max(alike, key=lambda each: each.loading["loading"])
    sentence = _opening(basis, alike)
    where = f" {on_basis(basis.name)}" if len(bases) > 1 else ""
    sentence += f" The {_amount(basis, where)}."
    if _total_held(basis):
        sentence += f" {TOTAL_HELD}"
    if cost := basis.loading["prudence_cost"]:
        sentence += f" The model is prudent, and that costs {money(cost)} of it."
    return f"{sentence} {TOO_LARGE}" if _too_large(basis.loading) else sentence


def conclusions(basis: Basis) -> list[str]:
    """The verdict on one basis first, and then all that qualifies it."""
    sentences = [_opening(basis, [basis]), *_estimates(basis)]
    if not basis.totals.market:
        sentences += [*_advice(basis), *_gaps(basis)]
    if found := _findings(basis.findings, basis.totals.market):
        sentences.append(found)
    if basis.tests.set_index("test")["verdict"]["tail"] == "not testable":
        cases = counted(len(basis.sample), "outcome")
        sentences.append(f"The 99.5% level itself cannot be tested on {cases}.")
    return sentences


def _opening(basis: Basis, alike: Sequence[Basis]) -> str:
    """`alike` are all the bases with this one's verdict."""
    verdict, where = basis.verdict, listed(on_basis(each.name) for each in alike)
    if verdict in ("pass", "inconclusive"):
        findings = sum(len(each.findings) for each in alike)
        where += f", with {counted(findings, 'finding')} to explain" if findings else ""
    if verdict == "pass":
        return f"The model passes {where}."
    if verdict == "inconclusive":
        doubt = f"outcomes {basis.criteria.width_limit:g} times as wide as forecast"
        doubt = "a material fault" if basis.totals.market else doubt
        return f"The result is inconclusive {where}: the data are too few to rule out {doubt}."
    faults = _faults(basis)
    same = all(_faults(each) == faults for each in alike)
    link = ":" if same else f". {on_basis(basis.name).replace('on', 'On', 1)},"
    if verdict == "fail":
        return f"The model fails {where}{link} {faults}."
    return f"The model is amber {where}{link} there are signs that {faults}."


def _faults(basis: Basis) -> str:
    side = "worse" if basis.fit.shift > 0 else "better"
    words = FAULTS | {"bias": f"outcomes run {side} than it expects"}
    if basis.fit.width_low <= 1:  # a shift alone also takes outcomes far from the forecast
        words["spread"] = "outcomes lie too far from it"
    scores = held(ndtri(basis.sample.percentile))
    if (scores.clip(max=0) ** 2).sum() > 2 * (scores.clip(0) ** 2).sum():
        words["spread"] += " (mainly through releases larger than it allowed for)"
    if basis.verdicts.get("lines") == "fail":
        lines = basis.segments.loc[~basis.segments["is_total"], "status"]
        failed = int((lines == "fail").sum())
        verb = "do" if failed > 1 else "does"
        words["lines"] = f"{failed} of its {len(lines)} lines {verb} not hold"
    found = [test for test, verdict in basis.verdicts.items() if verdict == basis.verdict]
    if basis.sample.cases["triangle"].nunique() == 1:  # then these two only repeat the others
        found = [test for test in found if test not in ("lines", "total")] or found[:1]
    return listed(words[test] for test in found)


def _estimates(basis: Basis) -> Iterator[str]:
    row = basis.loading
    if np.isfinite(row["width_high"]):
        yield (
            f"Outcomes are {row['width']:.2f} times as wide as forecast (90% range "
            f"{row['width_low']:.2f} to {row['width_high']:.2f}), and their centre is "
            f"{row['shift']:+z.2f} sd from the forecast's ({row['shift_low']:+z.2f} to "
            f"{row['shift_high']:+z.2f})."
        )
    if apart := basis.estimate.lines:
        lines = listed(f"{name} ({x:,.1f} times)" for name, x in apart.items())
        yield (
            f"Outcomes are far wider in {lines} than in the other lines. Allowing for that, they "
            f"are {basis.common_fit.width:.2f} times as wide as forecast."
        )
    if basis.verdict == "pass":
        yield (
            f"The pass rules out outcomes more than {row['width_high']:.2f} times as wide as "
            f"forecast. It could have missed a shift of up to {row['shift_missed']:.2f} sd."
        )
    if row["prudence_cost"]:
        yield (
            f"The model is prudent: being wider than the outcomes costs "
            f"{money(row['prudence_cost'])} of the total's 99.5th percentile. "
            "No release is advised."
        )


def _advice(basis: Basis) -> Iterator[str]:
    if basis.verdict in ("pass", "inconclusive"):
        return
    row, parts = basis.loading, []
    if row["advised_width"] > 1 or basis.advice == Loading():
        parts.append(f"{row['advised_width']:.2f} times the width")
    if row["advised_shift"]:
        parts.append(f"a shift of {row['advised_shift']:+.2f} sd")
    for name, factor in basis.advice.lines.items():
        parts.append(f"{name} alone widened {factor:g} times")
    if np.isfinite(df := row["advised_tail_df"]):
        parts.append(f"a heavier tail (Student's t, {df:g} degrees of freedom)")
    start = {
        "pass": "The least loading that passes",
        "inconclusive": "The least loading that removes the fault",
    }.get(row["verdict_after"], "No loading passes. The one that fits best")
    yield f"{start} is {listed(parts)}: the {_amount(basis)}."
    if _total_held(basis):
        yield TOTAL_HELD
    if row["advised_shift"] < 0:
        yield "The shift is no advice to release reserves, and lowers no 99.5th percentile."
    if _too_large(row):
        yield TOO_LARGE
    elif row["q995_heavy_tail"] > row["q995_after"]:
        yield (
            "The outcomes do not rule out the heavier tail that reserve errors usually have. "
            f"With it, that percentile would be {money(row['q995_heavy_tail'])}."
        )


def _total_held(basis: Basis) -> bool:
    several = len(basis.latest[0].rows) > 1
    return bool(several and basis.loading["loading"] and basis.verdicts.get("total") == "pass")


def _too_large(row: Mapping[str, Any]) -> bool:
    return bool(row["loading"] > 2 * abs(row["q995_before"]))


def next_year_warning(basis: Basis, lines: pd.DataFrame) -> str:
    """If the loading is too large on next year's `lines`, which are as in `loading_by_line`."""
    whole = {"loading": lines["loading"].sum(), "q995_before": lines["share_before"].sum()}
    if not _too_large(whole):
        return ""
    most, cases = lines.nlargest(1, "loading").iloc[0], basis.sample.cases
    tested = cases.loc[cases["triangle"] == most["triangle"], "opening_reserve"].median()
    if not most["opening_reserve"] > 2 * tested:
        return TOO_LARGE
    return (
        f"{TOO_LARGE} The largest part falls on {most['triangle']}, whose reserve is now "
        f"{money(most['opening_reserve'])} but was typically {money(tested)} in the years tested."
    )


def _gaps(basis: Basis) -> Iterator[str]:
    """Where the totals may mislead: missing lines, or a correlation that the outcomes reject."""
    short = basis.total_table[basis.total_table["lines_missing"] > 0]
    if len(short):
        least = short.sort_values("reserve_covered").iloc[0]
        cover = (
            "Their share of the reserve is not known."
            if np.isnan(least["reserve_covered"])
            else f"It covers least at {least['valuation']}: "
            f"{share(least['reserve_covered'])} of the reserve."
        )
        yield (
            f"Lines are missing from the total at {len(short)} of "
            f"{counted(len(basis.total_table), 'valuation')}. {cover}"
        )
    row = basis.correlation
    if row["p_value"] <= basis.criteria.significance:
        yield (
            f"The lines' outcomes correlate {row['seen']:z.2f} (90% range {row['seen_low']:z.2f} "
            f"to {row['seen_high']:z.2f}), where the total assumes {row['assumed']:z.2f}."
        )


def _findings(findings: pd.DataFrame, market: bool) -> str:
    parts = []
    total = "the companies' totals" if market else "the total"
    for is_total, where in ((False, "the lines"), (True, total)):
        kinds = findings.loc[findings["is_total"] == is_total, "kind"].value_counts()
        found = [
            f"{counted(kinds[kind], noun)} {words}"
            for kind, (noun, words) in KINDS.items()
            if kind in kinds
        ]
        if found:
            parts.append(f"in {where}, {listed(found)}")
    return f"Findings to explain: {'; '.join(parts)}." if parts else ""


def _amount(basis: Basis, where: str = "") -> str:
    row = basis.loading
    total = f"total's 99.5th percentile{where} at the {row['valuation']} valuation"
    if row["reserve_covered"] < 1:
        total += f", on {share(row['reserve_covered'])} of the reserve,"
    elif row["lines_missing"]:
        total += f", with {counted(row['lines_missing'], 'line')} missing,"
    if row["verdict"] == "inconclusive":
        return f"{total} is {money(row['q995_before'])}, which is neither confirmed nor refuted"
    before, unloaded = money(row["q995_before"]), ""
    if absent := [name for name in basis.advice.lines if name not in basis.latest[0].year.names]:
        unloaded = f"; {listed(absent)} should be widened, but could not be included in that total"
    if not row["loading"]:
        return f"{total} is {before}{unloaded or ', and no more is advised'}"
    return (
        f"{total} should rise by {money(row['loading'])}, from {before} to "
        f"{money(row['q995_after'])}{unloaded}"
    )
