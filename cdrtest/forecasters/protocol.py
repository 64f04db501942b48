"""What the study asks of a forecaster, and of the distribution that it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cdrtest.arrays import Bools, Floats
from cdrtest.forecasters.opening import Opening


class Distribution(ABC):
    """Of next year's CDR, adverse positive, in money; one entry a triangle."""

    mean: Floats
    sd: Floats

    @abstractmethod
    def cdf(self, cdr: Floats) -> Floats: ...

    @abstractmethod
    def quantile(self, level: float) -> Floats: ...

    @abstractmethod
    def crps(self, cdr: Floats) -> Floats: ...

    def exceedance(self, cdr: Floats) -> Floats:
        return 1 - self.cdf(cdr)


@dataclass(frozen=True, eq=False)
class Declined:
    """Triangles that a forecaster cannot forecast, and the reason that the ledger gives."""

    reason: str
    triangles: Bools

    @classmethod
    def all(cls, reason: str, opening: Opening) -> "Declined":
        return cls(reason, np.ones(len(opening), bool))


class Forecaster(ABC):
    """Is only shown triangles with no `fault`: their reserve and sd are positive."""

    batch: int | None = None
    """The most triangles to forecast at once, where the distribution takes much memory."""

    def decline(self, opening: Opening) -> Declined | None:
        """Asked first. Those declined are not passed to `forecast`."""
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
