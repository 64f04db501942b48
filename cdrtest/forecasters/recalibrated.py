"""Any model, loaded each year from the same insurer's earlier outcomes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cdrtest.arrays import Floats, Ints
from cdrtest.forecasters.distributions import Distribution, Draws, Quantiles
from cdrtest.forecasters.opening import Opening
from cdrtest.forecasters.protocol import Declined, Forecaster, Learner
from cdrtest.forecasters.total import StatesDependence
from cdrtest.validation.insurer.ahead import loadings_ahead
from cdrtest.validation.insurer.curves import Curves
from cdrtest.validation.insurer.total import Simulations

KNOTS = np.linspace(-4.5, 4.5, 91)
NO_HISTORY = "no earlier outcome of this insurer to learn from"


@dataclass(frozen=True, eq=False)
class _Past:
    """Forecasts of the wrapped model, with their outcomes."""

    valuation: int
    companies: list[str]
    curves: Curves
    cdr: Floats


class Recalibrated(Learner):
    """Back-tests the remedy: `model` with the shift, width and tail that earlier outcomes show.

    Each basis of each company learns from its own lines only. `companies` gives each line's
    company; without it, all lines are one insurer's.
    """

    def __init__(self, model: Forecaster, companies: Mapping[str, str] | None = None) -> None:
        self.model, self.companies = model, companies or {}
        self.needs_mack_variance = model.needs_mack_variance
        self.needs_triangles = model.needs_triangles
        self.batch = min(model.batch or 200, 200)
        self._past: dict[str, list[_Past]] = defaultdict(list)
        self._held_back: list[tuple[Opening, Floats]] = []
        self._loadings: dict[tuple[str, int], pd.DataFrame] = {}
        self._shifts: dict[tuple[str, int, str], float] = {}

    def observe(self, opening: Opening, cdr: Floats) -> None:
        self._teach_model_before(opening.valuation)
        admitted = self.model.admit(opening)[0]
        size = self.model.batch or len(opening)
        for rows in (admitted[k : k + size] for k in range(0, len(admitted), size)):
            part = opening.select(rows)
            curves = _curves(self.model.forecast(part))
            past = _Past(opening.valuation, self._companies_of(part.names), curves, cdr[rows])
            self._past[opening.basis].append(past)
        self._held_back.append((opening, cdr))

    def admit(self, opening: Opening) -> tuple[Ints, list[tuple[str, Ints]]]:
        self._teach_model_before(opening.valuation)
        admitted, excluded = self.model.admit(opening)
        new = self.decline(opening).triangles[admitted]
        return admitted[~new], [*excluded, (NO_HISTORY, admitted[new])]

    def decline(self, opening: Opening) -> Declined:
        known = self.loadings(opening.basis, opening.valuation).index
        return Declined(NO_HISTORY, ~pd.Index(self._companies_of(opening.names)).isin(known))

    def forecast(self, opening: Opening) -> Quantiles:
        basis, valuation, names = opening.basis, opening.valuation, opening.names.tolist()
        curves = _curves(self.model.forecast(opening))
        loaded = self._loaded(curves, names, valuation, basis)
        cases = ((basis, valuation, name) for name in names)
        self._shifts.update(zip(cases, loaded.mean - curves.mean, strict=True))
        return Quantiles(ndtr(KNOTS), loaded.values)

    def loadings(self, basis: str, valuation: int) -> pd.DataFrame:
        """The shift, width and tail of each company that has an outcome before this valuation."""
        if (basis, valuation) not in self._loadings:
            earlier = [past for past in self._past[basis] if past.valuation < valuation]
            self._loadings[basis, valuation] = _learn(earlier)
        return self._loadings[basis, valuation]

    def joint(self, names: Sequence[str], valuation: int, basis: str) -> Floats | None:
        """The model's own joint simulations, each line loaded."""
        if not isinstance(self.model, StatesDependence):
            return None
        amounts = self.model.joint(names, valuation, basis)
        if amounts is None:
            return None
        loaded = self._loaded(_curves(Draws(amounts.copy())), names, valuation, basis)
        return loaded.at(Simulations(amounts).scores)

    def total(self, names: Sequence[str], valuation: int, basis: str) -> Distribution | None:
        """The model's own total, loaded like a line. The lines' shifts add up in full."""
        if not isinstance(self.model, StatesDependence):
            return None
        total = self.model.total(names, valuation, basis)
        if total is None:
            return None
        loaded = self._loaded(_curves(total), names[:1], valuation, basis)
        shift = sum(self._shifts[basis, valuation, name] for name in names)
        return Quantiles(ndtr(KNOTS), loaded.values - loaded.mean + total.mean + shift)

    def caveats(self) -> list[str]:
        return self.model.caveats()

    def _loaded(self, curves: Curves, names: Sequence[str], valuation: int, basis: str) -> Curves:
        loadings = self.loadings(basis, valuation).loc[self._companies_of(names)]
        shift, width, tail_df = loadings.to_numpy().T
        return curves.with_tail(tail_df).loaded(shift, width)

    def _companies_of(self, names: Iterable[str]) -> list[str]:
        return [self.companies.get(name, "") for name in names]

    def _teach_model_before(self, valuation: int) -> None:
        """A model that learns must not see a year until all its forecasts of it are recorded."""
        while self._held_back and self._held_back[0][0].valuation < valuation:
            lesson = self._held_back.pop(0)
            if isinstance(self.model, Learner):
                self.model.observe(*lesson)


def _curves(distribution: Distribution) -> Curves:
    return Curves.of(KNOTS, distribution.at_scores(KNOTS), distribution.mean, distribution.sd)


def _learn(earlier: Sequence[_Past]) -> pd.DataFrame:
    if not earlier:
        return pd.DataFrame(columns=["shift", "width", "tail_df"])
    company, names = pd.factorize(pd.Index([c for past in earlier for c in past.companies]))
    curves = Curves.stacked([past.curves for past in earlier])
    outcome = np.concatenate([past.cdr for past in earlier])
    year = np.concatenate([np.full(len(past.cdr), past.valuation) for past in earlier])
    return pd.DataFrame(loadings_ahead(curves, outcome, company, year), names)
