"""What the next diagonal did to the ultimates."""

from dataclasses import dataclass

from cdrtest.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Movement:
    """The change in ultimate, adverse positive, by origin in the row of its opening age."""

    actual_vs_expected: Floats
    """The new cell's surprise, carried to ultimate as at opening."""
    re_estimation: Floats
    """What selecting the factors and ratios afresh adds."""

    @property
    def cdr(self) -> Floats:
        return self.actual_vs_expected + self.re_estimation


@dataclass(frozen=True, eq=False)
class Outcome:
    """One entry a triangle; NaN where the next diagonal is absent."""

    cdr: Floats
    by_origin: Movement
    beyond_horizon: Floats
    """What a closing projection one age further would add."""
    counted: Bools
    """The origins whose movement is in the CDR, shaped (age, triangle)."""
