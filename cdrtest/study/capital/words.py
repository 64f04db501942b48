"""How amounts and chances are written in sentences."""

from collections.abc import Iterable

import numpy as np


def money(amount: float) -> str:
    """Whole units, or three figures for an amount under 100."""
    places = 0 if abs(amount) >= 100 or not amount else 2 - int(np.floor(np.log10(abs(amount))))
    return f"{amount:z,.{min(places, 6)}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(items: Iterable[str], by: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {by} {last}" if first else last


def share(part: float) -> str:
    """Rounded down, so that nearly all is not 100%."""
    return f"{np.floor(100 * part + 1e-9):.0f}%"


def one_in(chance: float) -> str:
    if chance < 1e-4:
        return "under 1 in 10,000"
    if chance >= 0.095:
        return f"{chance:.0%}"
    return f"1 in {float(f'{1 / chance:.2g}'):,.0f}"


def ordinal(percentile: float) -> str:
    if percentile > 0.9999:
        return "beyond percentile 99.99"
    return f"percentile {100 * percentile:.{2 if percentile > 0.99 else 0}f}"


def on_basis(basis: str) -> str:
    names = {"incurred_ibnr": "incurred (IBNR only)", "own": "the insurer's own outcomes"}
    return f"on {names.get(basis, basis)}"
