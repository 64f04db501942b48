"""How numbers and names are written in a pack."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.evidence.document import BLANK, Format

SECTIONS = {
    "scope": "Scope and responsibility",
    "data": "Data",
    "method": "Method and conventions",
    "tests": "Register of tests",
    "results": "Results",
    "comparison": "Paid against incurred",
    "surprises": "The largest surprises",
    "assumptions": "Assumptions of the chain ladder",
    "sensitivity": "Sensitivity",
    "challengers": "Challengers",
    "outlook": "Next year’s forecast",
    "register": "Forecasts locked in advance",
    "recomputation": "Independent recomputation",
    "limits": "Limits",
    "findings": "Findings and actions",
    "sign_off": "Sign-off",
    "rules": "Where the evidence bears on Solvency II",
}
FORECASTERS = {
    "mw_normal": "Merz-Wüthrich with a normal distribution",
    "mw_lognormal": "Merz-Wüthrich with a lognormal distribution",
    "mw_t": "Merz-Wüthrich with Student’s t distribution",
    "mack_bootstrap": "a one-year bootstrap of Mack’s model",
    "odp_bootstrap": "a one-year bootstrap of the over-dispersed Poisson model",
    "standard_formula": "the Solvency II standard formula for reserve risk",
    "external": "the preparer’s own model, read from a file of its forecasts",
    "calibrated": "a skewed t distribution learned from earlier valuations of this study",
    "industry": "a skewed t distribution learned from the US Schedule P market",
}


def section(topic: str) -> str:
    return f"section {list(SECTIONS).index(topic) + 1}"


def basis(name: Any) -> str:
    return "incurred (IBNR only)" if name == "incurred_ibnr" else str(name)


def variant(row: Any) -> str:
    """A row of the sensitivity tests."""
    prefix = {"threshold": "threshold at ", "bins": "bins: "}.get(row.setting, "")
    return f"{prefix}{row.variant}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(items: Iterable[str], by: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {by} {last}" if first else last


def bases(names: Iterable[Any]) -> str:
    return joined(map(basis, names))


def some(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def years(values: Iterable[int]) -> str:
    """1992 to 1996 and 2002."""
    ordered = np.unique(list(values))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return joined(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def style(spec: str) -> Format:
    return lambda value: format(value, spec[0] + "z" + spec[1:]).replace("-", "−")


count, one_place, two_places, three_places, four_places = (style(f"-,.{k}f") for k in range(5))
percent, fine_percent, signed_percent = style("-,.1%"), style("-,.2%"), style("+,.1%")


def signed(value: float) -> str:
    """In sds. Further out than this, a figure only says that the sd was next to nothing."""
    if abs(value) > 100:
        return ">+100" if value > 0 else "<−100"
    return style("+,.1f")(value)


def level(share: float) -> str:
    return f"{share * 100:g}%".replace("-", "−")


def portion(share: float) -> str:
    """A part is never rounded to the whole, nor to nothing."""
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return "under 0.1%" if 0 < share < 0.0005 else level(round(share, 3))


def chance(probability: float) -> str:
    return "<0.1%" if 0 < probability < 0.0005 else percent(probability)


def due(number: float) -> str:
    return count(number) if number >= 10 else f"{number:.2g}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def amount(amounts: Any) -> Format:
    """Enough decimals for the typical one of these amounts to show four digits."""
    places = max(3 - _magnitude(amounts), 0)
    usual, small = style(f"-,.{places}f"), style(f"-,.{places + 2}f")
    return lambda value: small(value) if 0.005 < abs(value) * 10**places < 1 else usual(value)


def money(amounts: Any) -> Format:
    """As `amount`, but in millions or billions where the digits would crowd a table."""
    magnitude = _magnitude(amounts)
    unit, suffix = (1e9, "bn") if magnitude > 10 else (1e6, "m") if magnitude > 7 else (1, "")
    form = amount(np.divide(amounts, unit))
    return lambda value: form(value / unit) + suffix * bool(value)


def _magnitude(amounts: Any) -> int:
    sizes = np.abs(np.ravel(amounts))
    return math.floor(math.log10(np.median(sizes[sizes > 0]))) if (sizes > 0).any() else 3


def interval(low: float, high: float, form: Format) -> str:
    if math.isnan(low) or math.isnan(high):
        return BLANK
    # A bound this far out only says that the data cannot set one.
    if low < -5:
        return "unbounded" if high > 0.9995 else f"up to {form(high)}"
    return f"{form(low)} or more" if math.isinf(high) else f"{form(low)} to {form(high)}"


def intervals(frame: pd.DataFrame, name: str, form: Format) -> list[str]:
    bounds = (frame[f"{name}_{end}".lstrip("_")] for end in ("low", "high"))
    return [interval(low, high, form) for low, high in zip(*bounds, strict=True)]


def right(text: Any) -> str:
    """The format of text that lines up with numbers."""
    return str(text)


def reasons(ledger: pd.DataFrame) -> str:
    return "; ".join(f"{why} ({n:,})" for why, n in ledger["reason"].value_counts().items())


def gathered(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    """Rows that share a label, brought together in the order in which the labels first appear."""
    return frame.iloc[np.argsort(pd.factorize(frame[column])[0], kind="stable")]


def rows(frame: pd.DataFrame) -> list[Any]:
    return list(frame.itertuples(index=False))
