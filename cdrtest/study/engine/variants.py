"""The back-test again under other reasonable conventions."""

from collections.abc import Iterator
from typing import Any

from cdrtest.errors import InputError
from cdrtest.options.method import Method
from cdrtest.study.engine.backtest import Backtest
from cdrtest.study.engine.forecasting import Progress

THRESHOLDS = (0.05, 0.1, 0.2)
# Each option goes to its default if it is set, and to a common alternative if not.
CONVENTIONS: list[tuple[str, str, Any, str, str]] = [
    ("sigma rule", "sigma_rule", "log_linear", "log-linear last sigma", "Mack’s last sigma"),
    ("window", "window", 5, "last 5 diagonals", "all diagonals"),
    ("tail", "tail", 1.02, "tail factor 1.02", "no tail"),
    (
        "horizon",
        "extend_horizon",
        True,
        "closing runs one age further",
        "closing stops at the horizon",
    ),
]


def variants(backtest: Backtest, progress: Progress) -> Iterator[tuple[str, str, Backtest]]:
    """The setting, its other value in words, and the model's back-test with that value."""
    settings = backtest.settings
    progress("Sensitivity to the threshold")
    for threshold in sorted({*THRESHOLDS, *settings.thresholds} - {settings.thresholds[0]}):
        words = f"{threshold * 100:g}% of the reserve"
        yield "threshold", words, backtest.rerun(thresholds=(threshold,))
    if backtest.on_own_outcomes:
        return
    for setting, option, other, as_other, as_default in CONVENTIONS:
        progress(f"Sensitivity to the {setting}")
        default = Method.model_fields[option].default
        is_set = getattr(settings.method, option) != default
        try:
            varied = backtest.rerun({option: default if is_set else other})
        except InputError:  # the method has no such choice, as an estimator has no window
            continue
        yield setting, as_default if is_set else as_other, varied


def on_equal_terms(backtest: Backtest) -> Backtest | None:
    """Paid with the tail that incurred implies, and both with one threshold in money.

    None where there are not both bases, or the outcomes cannot be worked out in that way.
    """
    if backtest.on_own_outcomes or not {"paid", "incurred"} <= set(backtest.cases["basis"]):
        return None
    try:
        return backtest.rerun({"tail": "implied"}, threshold_on="incurred")
    except InputError:  # the method sets its own tail
        return None
