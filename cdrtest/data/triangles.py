"""Many triangles as dense arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from cdrtest.arrays import Floats


@dataclass(frozen=True, eq=False)
class TriangleSet:
    """Cumulative amounts by measure, each shaped (origin, age, triangle) and C-contiguous.

    Origins are consecutive years from `first_origin`. Index 0 on the age axis is age 1, so a
    cell's valuation is `first_origin + origin index + age index`. NaN is unknown or future;
    zero is an observation. The measures are any of paid, incurred, booked and premium.
    """

    amounts: Mapping[str, Floats]
    first_origin: int
    last_valuation: int
    """The latest year in which any triangle has an observed cell."""
    names: pd.Index
    """One unique name a triangle: its key values joined by `/`."""
    keys: pd.DataFrame
    """One row a triangle and one text column a key. There may be no columns."""

    def __len__(self) -> int:
        return len(self.names)
