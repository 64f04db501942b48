"""The four verdicts, and which of several prevails."""

from collections.abc import Iterable
from typing import Literal

Verdict = Literal["fail", "amber", "inconclusive", "pass"]
WORST_FIRST: tuple[Verdict, ...] = ("fail", "amber", "inconclusive", "pass")


def overall(verdicts: Iterable[str]) -> Verdict:
    """The worst, where a test that could not tell is worse than a pass."""
    given = set(verdicts)
    return next((verdict for verdict in WORST_FIRST if verdict in given), "inconclusive")
