"""What a forecaster may say of the total of several lines."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from cdrtest.arrays import Floats
from cdrtest.forecasters.distributions import Distribution


@runtime_checkable
class StatesDependence(Protocol):
    """A forecaster with these two methods is held to its own dependence, not to `correlation`."""

    def joint(self, names: Sequence[str], valuation: int, basis: str) -> Floats | None:
        """Its joint simulations of these lines, shaped (line, simulation), if it has them."""

    def total(self, names: Sequence[str], valuation: int, basis: str) -> Distribution | None:
        """Its forecast of the total of exactly these lines, if it has one."""
