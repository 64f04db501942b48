"""Simulate the next diagonal and re-reserve."""

import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Self, TypeVar

import numpy as np

from cdrtest.forecasters.distributions import Draws
from cdrtest.forecasters.opening import Opening
from cdrtest.forecasters.protocol import Declined, Forecaster
from cdrtest.options.settings import Settings
from cdrtest.reserving.chain_ladder import simulation
from cdrtest.reserving.chain_ladder.fit import usable_square
from cdrtest.reserving.projection import PlainChainLadder

CHUNK = 10_000
"""Draws to a random stream. It is fixed, so that the draws do not depend on the threads."""
THREADS = min(os.cpu_count() or 1, 8)
Job = TypeVar("Job")


class Bootstrap(Forecaster):
    def __init__(self, draws: int, seed: int) -> None:
        self.draws, self.seed = draws, seed
        self.batch = max(1_000_000 // draws, 1)

    @classmethod
    def for_study(cls, settings: Settings, books: object) -> Self:
        return cls(settings.draws, settings.seed)

    @abstractmethod
    def model(self, opening: Opening) -> simulation.DiagonalModel: ...

    def forecast(self, opening: Opening) -> Draws:
        model, names = self.model(opening), opening.names.tolist()
        singly = [opening.projection.select(np.array([k])) for k in range(len(opening))]
        draws = np.empty((len(opening), self.draws), np.float32)  # which sorts twice as fast

        def fill(job: tuple[int, int]) -> None:
            k, start = job
            case = f"{self.seed}/{opening.valuation}/{opening.basis}/{start}/{names[k]}"
            rng = np.random.Generator(np.random.SFC64(int.from_bytes(case.encode())))
            chunk = draws[k, start : start + CHUNK]
            chunk[:] = singly[k].simulated_cdr(model.draw(k, rng, len(chunk)))

        def finish(k: int) -> None:
            draws[k].sort()
            # The method claims a best estimate. Its drift from the chain ladder is reported apart.
            if not isinstance(singly[k], PlainChainLadder):
                draws[k] -= np.nanmean(draws[k], dtype=float)

        _on_threads(fill, list(product(range(len(opening)), range(0, self.draws, CHUNK))))
        _on_threads(finish, range(len(opening)))
        return Draws(draws.astype(float))


class MackBootstrap(Bootstrap):
    def model(self, opening: Opening) -> simulation.Mack:
        return simulation.Mack(opening.fit)


class OdpBootstrap(Bootstrap):
    def model(self, opening: Opening) -> simulation.OverDispersedPoisson:
        cells = opening.cells(opening.measure)
        usable = usable_square(cells, opening.method.window, opening.left_out)
        return simulation.OverDispersedPoisson(opening.fit, cells.square(), usable)

    def decline(self, opening: Opening) -> Declined:
        if opening.basis == "booked":
            return Declined.all("the ODP model does not apply to booked ultimates", opening)
        return Declined("the ODP model cannot be fitted", ~self.model(opening).can_draw)


def _on_threads(work: Callable[[Job], None], jobs: Sequence[Job]) -> None:
    if len(jobs) == 1:  # starting a thread would take as long as the job
        work(jobs[0])
        return
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, jobs))
