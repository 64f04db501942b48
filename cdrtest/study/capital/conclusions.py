"""The verdict in sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cdrtest.study.capital.basis import Basis
from cdrtest.study.capital.words import counted, listed, money, on_basis
from cdrtest.validation.verdict import Verdict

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


def headline(verdict: Verdict, bases: Mapping[str, Basis]) -> str:
    """One sentence, on the basis with the study's verdict that needs the most."""
    alike = [basis for basis in bases.values() if basis.verdict == verdict]
    if not alike:
        return "The result is inconclusive: no case could be scored on one of the bases."
    basis = max(alike, key=lambda each: np.nan_to_num(each.loading["loading"]))
    opening = _opening(basis, listed(on_basis(each.name) for each in alike))
    if basis.totals.market:
        return f"{opening}."
    where = f" {on_basis(basis.name)}" if len(alike) > 1 else ""
    return f"{opening}; {_amount(basis.loading, where)}."


def conclusions(basis: Basis) -> list[str]:
    row, sentences = basis.loading, [_opening(basis, on_basis(basis.name)) + "."]
    if np.isfinite(row["width_high"]):
        sentences.append(
            f"Outcomes are {row['width']:.2f} times as wide as forecast (90% range "
            f"{row['width_low']:.2f} to {row['width_high']:.2f}), and their centre is "
            f"{row['shift']:+z.2f} sd from the forecast's ({row['shift_low']:+z.2f} to "
            f"{row['shift_high']:+z.2f})."
        )
    if basis.verdict == "pass":
        sentences.append(
            f"The pass rules out outcomes more than {row['width_high']:.2f} times as wide as "
            f"forecast. It could have missed a shift of up to {row['shift_missed']:.2f} sd."
        )
    if basis.verdict in ("fail", "amber") and not basis.totals.market:
        sentences.append(
            f"The least loading that removes the fault is {_loading(row)}: {_amount(row)}."
        )
    if row["prudent"] and row["prudence_cost"] > 0:
        sentences.append(
            f"The model is prudent: being wider than the outcomes costs "
            f"{money(row['prudence_cost'])} of the total's 99.5th percentile. "
            "No release is advised."
        )
    kinds = basis.findings.loc[~basis.findings["is_total"], "kind"].value_counts()
    found = [
        counted(kinds[kind], noun) + words
        for kind, noun, words in (
            ("above", "outcome", " above the 99.5th percentile"),
            ("below", "outcome", " below the 0.5th percentile"),
            ("adverse_run", "run", " of adverse years"),
            ("favourable_run", "run", " of favourable years"),
        )
        if kind in kinds
    ]
    if of_totals := int(basis.findings["is_total"].sum()):
        found.append(f"{of_totals:,} in {'the totals' if basis.totals.market else 'the total'}")
    if found:
        sentences.append(f"Findings to explain: {listed(found)}.")
    if (basis.tests.set_index("test")["verdict"]["tail"]) == "not testable":
        cases = counted(len(basis.sample), "outcome")
        sentences.append(f"The 99.5% level itself cannot be tested on {cases}.")
    return sentences


def _opening(basis: Basis, where: str) -> str:
    verdict = basis.verdict
    if verdict == "pass":
        findings = len(basis.findings)
        rest = f", with {counted(findings, 'finding')} to explain" if findings else ""
        return f"The model passes {where}{rest}"
    if verdict == "inconclusive":
        doubt = f"outcomes {basis.criteria.width_limit:g} times as wide as forecast"
        doubt = "a material fault" if basis.totals.market else doubt
        return f"The result is inconclusive {where}: the data are too few to rule out {doubt}"
    side = "worse" if basis.fit.shift > 0 else "better"
    words = FAULTS | {"bias": f"outcomes run {side} than it expects"}
    tests = basis.tests[basis.tests["decides"] & (basis.tests["verdict"] == verdict)]
    if basis.fit.width_low <= 1:
        # A shift alone also takes outcomes far from the forecast.
        words["spread"] = "outcomes lie too far from it"
    faults = listed(words[test] for test in tests["test"])
    if verdict == "fail":
        return f"The model fails {where}: {faults}"
    return f"The model is amber {where}: there are signs that {faults}"


def _loading(row: Mapping[str, Any]) -> str:
    parts = [f"{row['advised_width']:.2f} times the width"]
    if row["advised_shift"]:
        parts.append(f"a shift of {row['advised_shift']:+.2f} sd")
    if np.isfinite(row["advised_tail_df"]):
        parts.append(f"a heavier tail (Student's t, {row['advised_tail_df']:g} degrees of freedom)")
    return listed(parts)


def _amount(row: Mapping[str, Any], where: str = "") -> str:
    total = f"the total's 99.5th percentile{where} at the {row['valuation']} valuation"
    if not row["loading"]:
        return f"{total} is {money(row['q995_before'])}, and no more is advised"
    return (
        f"{total} should rise by {money(row['loading'])}, from {money(row['q995_before'])} to "
        f"{money(row['q995_after'])}"
    )
