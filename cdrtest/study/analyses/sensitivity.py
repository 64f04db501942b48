"""Do the verdicts survive other reasonable conventions?"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from cdrtest.options.criteria import Criteria
from cdrtest.study.analyses.breakdowns import with_interval
from cdrtest.study.analyses.sample import Sample, rerun
from cdrtest.study.analyses.verdicts import judge
from cdrtest.study.capital import Capital
from cdrtest.study.capital.basis import Basis
from cdrtest.study.engine.backtest import Backtest
from cdrtest.study.engine.forecasting import Progress
from cdrtest.validation.insurer.curves import TAIL
from cdrtest.validation.verdict import overall

THRESHOLDS = (0.05, 0.1, 0.2)
BINS = {"5 of equal count": 5, "10 of equal width": tuple(k / 10 for k in range(11))}
WINDOW = 5
TAIL_FACTOR = 1.02
TESTED = ["probability", "event", "percentile"]


def sensitivities(capital: Capital, variants: Iterable[tuple[str, str, Backtest]]) -> pd.DataFrame:
    """A row a basis and variant, starting with the study as configured.

    A variant is the name of a setting, its other value in words, and the back-test with that value.
    """
    rows = []
    before = {name: _verdicts(basis) for name, basis in capital.bases.items()}
    for setting, variant, varied in _judged(capital, variants):
        for name, basis in varied.bases.items():
            score, verdicts = basis.sample.score, _verdicts(basis)
            was = before.get(name, verdicts)
            moved = [test for test in verdicts if verdicts[test] != was[test]]
            rows.append(
                {"basis": name, "setting": setting, "variant": variant, "cases": score.n}
                | {"events": score.events, "qps": score.qps, "reliability": score.reliability}
                | with_interval("skill", score.skill, score.skill_interval)
                | {"tail": basis.sample.breach.mean(), "width": basis.fit.width}
                | {"verdict": basis.verdict}
                | {"verdict_changed": basis.verdict != capital.verdicts.get(name, basis.verdict)}
                | {"changes": "; ".join(f"{t}: {was[t]} to {verdicts[t]}" for t in moved)}
                | {f"{test}_verdict": verdict for test, verdict in verdicts.items()}
            )
    return pd.DataFrame(rows)


def _verdicts(basis: Basis) -> dict[str, str]:
    return dict(zip(basis.tests["test"], basis.tests["verdict"], strict=True))


def _judged(
    capital: Capital, variants: Iterable[tuple[str, str, Backtest]]
) -> Iterator[tuple[str, str, Capital]]:
    yield "none", "as configured", capital
    config = capital.config
    if not config.analysis.sensitivity:
        return
    for setting, variant, backtest in variants:
        # A convention that touches no case, as a tail on booked ultimates, is no test.
        if len(backtest.cases) and not backtest.headline[TESTED].equals(capital.cases[TESTED]):
            yield setting, variant, Capital(backtest, config, market=capital.market)
    # Bins do not enter one insurer's verdict.
    for variant, bins in BINS.items() if capital.market else ():
        analysis = config.analysis.model_copy(update={"bins": bins})
        binned = config.model_copy(update={"analysis": analysis})
        yield "bins", variant, Capital(capital.backtest, binned, capital.cases)


def sensitivity(
    backtest: Backtest, model: Sample, criteria: Criteria, progress: Progress
) -> pd.DataFrame:
    rows = []
    configured: dict[str, pd.Series] = {}
    for setting, variant, varied in _variants(backtest, model):
        progress(f"Sensitivity to {setting}")
        for basis, sample in varied.by("basis"):
            score = sample.score
            verdicts = judge(score, sample.percentiles, criteria).set_index("test")["verdict"]
            before = configured.setdefault(basis, verdicts)
            moved = verdicts.index[verdicts != before]
            rows.append(
                {"basis": basis, "setting": setting, "variant": variant, "cases": score.n}
                | {"events": score.events, "qps": score.qps, "reliability": score.reliability}
                | with_interval("skill", score.skill, score.skill_interval)
                | {"tail": sample.percentiles.above[TAIL].observed, "verdict": overall(verdicts)}
                | {"verdict_changed": overall(verdicts) != overall(before)}
                | {"changes": "; ".join(f"{t}: {before[t]} to {verdicts[t]}" for t in moved)}
                | verdicts.add_suffix("_verdict").to_dict()
            )
    return pd.DataFrame(rows)


def _variants(backtest: Backtest, model: Sample) -> Iterator[tuple[str, str, Sample]]:
    yield "none", "as configured", model
    if not model.analysis.sensitivity:
        return
    settings, method = backtest.settings, backtest.settings.method
    others = tuple(sorted({*THRESHOLDS, *settings.thresholds} - {settings.thresholds[0]}))
    at_others = replace(model, cases=rerun(backtest, thresholds=others))
    for threshold, sample in at_others.by("threshold"):
        yield "threshold", f"{threshold * 100:g}% of the reserve", sample
    for variant, bins in BINS.items():
        yield (
            "bins",
            variant,
            replace(model, analysis=model.analysis.model_copy(update={"bins": bins})),
        )

    # Each option goes to its default if it is set, and to a common alternative if not.
    changes = [
        ("sigma_rule", "log_linear", "log-linear last sigma", "Mack’s last sigma"),
        ("window", WINDOW, f"last {WINDOW} diagonals", "all diagonals"),
        ("tail", TAIL_FACTOR, f"tail factor {TAIL_FACTOR}", "no tail"),
        ("extend_horizon", True, "closing runs one age further", "closing stops at the horizon"),
    ]
    for option, other, as_other, as_default in changes:
        default = type(method).model_fields[option].default
        value, variant = (
            (other, as_other) if getattr(method, option) == default else (default, as_default)
        )
        setting = option.removeprefix("extend_").replace("_", " ")
        cases = rerun(backtest, {option: value})
        # A convention that touches no case, as a tail on booked ultimates, is no test.
        if not cases[TESTED].equals(model.cases[TESTED]):
            yield setting, variant, replace(model, cases=cases)
