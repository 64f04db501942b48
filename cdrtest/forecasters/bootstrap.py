"""Simulate the next diagonal and re-reserve."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Self

import numpy as np

from cdrtest.forecasters.distributions import Draws
from cdrtest.forecasters.opening import Opening
from cdrtest.forecasters.protocol import Declined, Forecaster
from cdrtest.options.settings import Settings
from cdrtest.reserving.chain_ladder import simulation
from cdrtest.reserving.chain_ladder.fit import usable_links
from cdrtest.reserving.projection import PlainChainLadder

CHUNK = 10_000
"""Draws to a random stream. It is fixed, so that the draws do not depend on the threads."""
THREADS = min(os.cpu_count() or 1, 8)


class Bootstrap(Forecaster):
    def __init__(self, draws: int, seed: int) -> None:
        self.draws, self.seed = draws, seed
        self.batch = max(1_000_000 // draws, 1)

    @classmethod
    def for_study(cls, settings: Settings, books: object) -> Self:
        return cls(settings.draws, settings.seed)

    @abstractmethod
    def diagonals(self, opening: Opening) -> Sequence[simulation.NextDiagonal]: ...

    def forecast(self, opening: Opening) -> Draws:
        diagonals, names = self.diagonals(opening), opening.names.tolist()
        singly = {
            k: projection.single(place)
            for which, projection in opening.projections
            for place, k in enumerate(np.arange(len(opening))[which].tolist())
        }
        draws = np.empty((len(opening), self.draws))

        def fill(job: tuple[int, int]) -> None:
            k, start = job
            case = f"{self.seed}/{opening.valuation}/{opening.basis}/{start}/{names[k]}"
            rng = np.random.Generator(np.random.SFC64(int.from_bytes(case.encode())))
            chunk = draws[k, start : start + CHUNK]
            chunk[:] = singly[k].simulated_cdr(diagonals[k](rng, len(chunk)))

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(fill, product(range(len(opening)), range(0, self.draws, CHUNK))))
        for k, projection in singly.items():
            # The method claims a best estimate. Its drift from the chain ladder is reported apart.
            if not isinstance(projection, PlainChainLadder):
                draws[k] -= np.nanmean(draws[k])
        return Draws(draws)


class MackBootstrap(Bootstrap):
    def diagonals(self, opening: Opening) -> list[simulation.NextDiagonal]:
        fit = opening.fit
        return [simulation.mack_diagonal(fit.select(slice(k, k + 1))) for k in range(len(opening))]


class OdpBootstrap(Bootstrap):
    _built: tuple[Opening, dict[int, simulation.NextDiagonal | None]] | None = None
    """The models that `decline` made, by position in the block, kept for the forecasts."""

    def decline(self, opening: Opening) -> Declined:
        if opening.basis == "booked":
            return Declined.all("the ODP model does not apply to booked ultimates", opening)
        models = _odp_models(opening)
        self._built = opening, dict(zip(opening.chosen.tolist(), models, strict=True))
        return Declined("the ODP model cannot be fitted", np.array([not each for each in models]))

    def diagonals(self, opening: Opening) -> list[simulation.NextDiagonal]:
        asked, built = self._built or (opening, {})
        same = asked.known is opening.known and asked.basis == opening.basis
        models = [built.get(k) if same else None for k in opening.chosen.tolist()]
        return [model for model in (models if all(models) else _odp_models(opening)) if model]


def _odp_models(opening: Opening) -> list[simulation.NextDiagonal | None]:
    cells = opening.cells(opening.measure)
    usable = [mask for *_, mask in usable_links(cells, opening.method.window, opening.left_out)]
    square = cells.square()
    return [
        simulation.odp_diagonal(
            opening.fit.select(slice(k, k + 1)), square[..., k], [mask[:, k] for mask in usable]
        )
        for k in range(len(opening))
    ]
