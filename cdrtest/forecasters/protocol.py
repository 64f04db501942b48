"""What the study asks of a forecaster."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.forecasters.distributions import Distribution as Distribution
from cdrtest.forecasters.opening import EXCLUSION_REASONS, Opening


@dataclass(frozen=True, eq=False)
class Declined:
    """Triangles that a forecaster cannot forecast, and the reason that the ledger gives."""

    reason: str
    triangles: Bools

    @classmethod
    def all(cls, reason: str, opening: Opening) -> "Declined":
        return cls(reason, np.ones(len(opening), bool))


class Forecaster(ABC):
    """Gives the distribution of next year's CDR. Only `forecast` must be written."""

    needs_mack_variance: bool = True
    """If so, it is only shown triangles of five origins or more whose `sd` is positive.
    If not, it is shown every triangle whose `reserve` is positive."""
    needs_triangles: bool = True
    """If not, it reads only the opening's `names`, `valuation`, `basis` and `reserve`."""
    batch: int | None = None
    """The most triangles to forecast at once, where the distribution takes much memory."""

    def admit(self, opening: Opening) -> tuple[Ints, list[tuple[str, Ints]]]:
        """The positions that it can forecast, and the rest by reason. Uses opening data only."""
        reason = opening.exclusion_reason(self.needs_mack_variance)
        admitted = np.flatnonzero(reason < 0)
        excluded = []
        if len(admitted) < len(opening):
            excluded = [
                (why, np.flatnonzero(reason == k)) for k, why in enumerate(EXCLUSION_REASONS)
            ]
        if len(admitted) and (declined := self.decline(opening.select(admitted))):
            excluded.append((declined.reason, admitted[declined.triangles]))
            admitted = admitted[~declined.triangles]
        return admitted, excluded

    def decline(self, opening: Opening) -> Declined | None:
        """A reason of its own not to forecast. Those declined are not passed to `forecast`."""
        return None

    def by_origin(self, opening: Opening) -> tuple[Floats, Floats] | None:
        """The mean and sd of each origin's CDR, shaped (age, triangle), if it states them."""
        return None

    def caveats(self) -> list[str]:
        """What a reader of its forecasts so far should know."""
        return []

    @abstractmethod
    def forecast(self, opening: Opening) -> Distribution: ...


class Learner(Forecaster):
    @abstractmethod
    def observe(self, opening: Opening, cdr: Floats) -> None:
        """Learn an outcome. Valuations come in order, each after all of its forecasts are made."""
