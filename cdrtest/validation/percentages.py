"""A column of probabilities that may be written as percentages."""

import re
from collections.abc import Iterable

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.errors import InputError


def as_shares(
    values: Floats, texts: Iterable[str], heading: str, percent: bool | None, remedy: str
) -> Floats:
    """A value whose text has a % sign is a share already. For the rest the heading decides."""
    if not (re.search(r"%|per ?cent|pct", heading, re.IGNORECASE) if percent is None else percent):
        return values
    bare = np.array(["%" not in text for text in texts]) & (values > 0)
    if not percent and bare.any() and values[bare].max() <= 1:
        raise InputError(
            f"No plain number under '{heading}' is above 1, so 0.5 could be 0.5% or 50%. {remedy}"
        )
    return np.where(bare, values / 100, values)
