"""Do the verdicts survive other reasonable conventions?"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.study.analyses.breakdowns import with_interval
from cdrtest.study.analyses.sample import Sample
from cdrtest.study.capital import Capital
from cdrtest.study.capital.basis import Basis
from cdrtest.study.engine.backtest import Backtest

BINS = {"5 of equal count": 5, "10 of equal width": tuple(k / 10 for k in range(11))}
TESTED = ["probability", "event", "percentile"]
Variants = Iterable[tuple[str, str, Backtest]]
"""Each is the name of a setting, its other value in words, and the back-test with that value."""


def sensitivities(capital: Capital, variants: Variants) -> pd.DataFrame:
    """A row a basis and variant, starting with the study as configured."""
    rows = []
    for setting, variant, varied in _judged(capital, variants):
        for basis, sample in _results(capital, setting, varied):
            configured, score = capital.bases.get(basis.name, basis), sample.score
            rows.append(
                {
                    "basis": basis.name,
                    "setting": setting,
                    "variant": variant,
                    "cases": score.n,
                    "events": score.events,
                    "qps": score.qps,
                    "reliability": score.reliability,
                    **with_interval("skill", score.skill, score.skill_interval),
                    "tail": sample.breach.mean(),
                    "width": np.nan if capital.market else basis.fit.width,
                    **_verdicts(basis, configured),
                }
            )
    return pd.DataFrame(rows)


def _results(capital: Capital, setting: str, varied: Capital) -> Iterator[tuple[Basis, Sample]]:
    """What gives the verdict on each basis, and the cases that are scored."""
    if setting == "threshold" and not capital.market:  # it does not enter one insurer's verdict
        for name, basis in capital.bases.items():
            yield basis, replace(basis.sample, cases=varied.cases[varied.cases["basis"] == name])
    else:
        for basis in varied.bases.values():
            yield basis, basis.sample


def _verdicts(basis: Basis, configured: Basis) -> dict[str, Any]:
    now, was = basis.verdicts, configured.verdicts
    return {
        "verdict": basis.verdict,
        "verdict_changed": basis.verdict != configured.verdict,
        "changes": "; ".join(f"{t}: {was[t]} to {now[t]}" for t in now if now[t] != was[t]),
        **{f"{test}_verdict": verdict for test, verdict in now.items()},
    }


def _judged(capital: Capital, variants: Variants) -> Iterator[tuple[str, str, Capital]]:
    yield "none", "as configured", capital
    config = capital.config
    if not config.analysis.sensitivity:
        return
    for setting, variant, backtest in variants:
        # A convention that touches no case, as a tail on booked ultimates, is no test.
        if len(backtest.cases) and not backtest.cases[TESTED].equals(capital.cases[TESTED]):
            yield setting, variant, Capital(backtest, config, backtest.cases, capital.market)
    # The bins do not enter one insurer's verdict.
    for variant, bins in BINS.items() if capital.market else ():
        analysis = config.analysis.model_copy(update={"bins": bins})
        binned = config.model_copy(update={"analysis": analysis})
        yield "bins", variant, Capital(capital.backtest, binned, capital.cases, market=True)
