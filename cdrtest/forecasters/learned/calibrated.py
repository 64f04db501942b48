"""A predictive distribution that is learned from earlier valuations."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.forecasters.learned import views
from cdrtest.forecasters.learned.regression import Regression, SkewedT, choose
from cdrtest.forecasters.opening import Opening
from cdrtest.forecasters.protocol import Declined, Forecaster, Learner
from cdrtest.selection import Basis, Record, digest

Measures = tuple[str, ...]
MIN_CASES = 30
MEMORY = 0.7
"""The weight of a valuation against the next one, since reserving runs in cycles."""
LONG_HISTORY = 500
"""With fewer cases than this, none can be spared and all weigh alike."""


@dataclass(frozen=True)
class Model:
    """A fit for one basis, for triangles that hold these measures."""

    basis: str
    measures: Measures
    regression: Regression
    record: Record

    @property
    def coefficients(self) -> pd.DataFrame:
        """Columns part, term and coefficient."""
        return self.regression.table


def lessons(opening: Opening, cdr: Floats) -> pd.DataFrame:
    return views.signals(opening).assign(cdr=cdr, valuation=opening.valuation)


def learn(history: pd.DataFrame, basis: str, measures: Measures, memory: float) -> Model | None:
    """Fit to the `lessons` that hold these measures; None if they are too few."""
    cases = history[history[list(measures)].all(axis=1)]
    if len(cases) < MIN_CASES:
        return None
    years, cdr = cases["valuation"].to_numpy(), cases["cdr"].to_numpy()
    memory = memory if len(cases) >= LONG_HISTORY else 1.0
    # By rank, so that a gap between two sources does not wipe out the older one.
    weight: Floats = np.power(memory, np.unique(-years, return_inverse=True)[1])
    weight *= weight.sum() / (weight @ weight)
    terms = views.terms(cases, basis, measures)
    data = Basis(
        observations=f"The CDR over its yardstick in {len(cases):,} {basis} cases that hold"
        f" {', '.join(measures)}, at valuations {years.min()} to {years.max()}",
        treatment="fully observed" + f"; each valuation weighs {memory} of the next" * (memory < 1),
        n=float(weight.sum()),
        n_counts="cases, a case being one triangle at one valuation, since each adds one term to"
        " the likelihood. Unequal weights are scaled to sum to Kish's effective number",
        sha256=digest(cdr, terms.yardstick, weight),
    )
    limits = (
        "Cases of one company or one year are not independent, so n overstates the evidence.",
        "The diagnostics are in-sample. The back-test's scores are the test of the forecast.",
        "A form is a candidate only if there are ten cases for each of its parameters.",
    )
    decision = f"The form of the forecast of next year's CDR on the {basis} basis"
    found = choose(terms, cdr, weight, data, decision=decision, limits=limits)
    return Model(basis, measures, *found) if found else None


class Modelled(Forecaster):
    """Forecasts each triangle by the model for the measures that it holds."""

    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        """By basis, the model behind most forecasts of the latest valuation."""

    @abstractmethod
    def model(self, basis: str, measures: Measures) -> Model | None: ...

    def caveats(self) -> list[str]:
        return [
            f"The learned model for {basis} failed its in-sample tail check. Treat its highest "
            "percentiles with caution."
            for basis, model in self.models.items()
            for fit in model.record.candidates
            if fit.name == model.record.chosen and fit.tail_ok is False
        ]

    def groups(self, opening: Opening) -> Iterator[tuple[Ints, Model | None]]:
        """The positions of the triangles that share a model, the most numerous last."""
        kinds, kind, counts = np.unique(
            views.held(opening), axis=0, return_inverse=True, return_counts=True
        )
        for k in np.argsort(counts, kind="stable"):
            measures = tuple(m for m, has in zip(views.MEASURES, kinds[k], strict=True) if has)
            yield np.flatnonzero(kind == k), self.model(opening.basis, measures)

    def forecast(self, opening: Opening) -> SkewedT:
        signals, parameters = views.signals(opening), np.empty((4, len(opening)))
        for rows, model in self.groups(opening):
            assert model is not None, "declined triangles are not forecast"
            terms = views.terms(signals.iloc[rows], model.basis, model.measures)
            parameters[:, rows] = model.regression.parameters(terms)
            self.models[opening.basis] = model
        return SkewedT(*parameters)


class Calibrated(Modelled, Learner):
    def __init__(self) -> None:
        super().__init__()
        self._history: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._fitted: dict[tuple[str, Measures], Model | None] = {}

    def observe(self, opening: Opening, cdr: Floats) -> None:
        self._history[opening.basis].append(lessons(opening, cdr))
        self._fitted.clear()

    def model(self, basis: str, measures: Measures) -> Model | None:
        if not self._history[basis]:
            return None
        history = pd.concat(self._history[basis], ignore_index=True)
        self._history[basis] = [history]
        # A measure that few earlier cases hold is not worth the rest of the history.
        key = basis, tuple(m for m in measures if history[m].mean() >= 0.5)
        if key not in self._fitted:
            self._fitted[key] = learn(history, *key, MEMORY)
        return self._fitted[key]

    def decline(self, opening: Opening) -> Declined:
        unfit = np.zeros(len(opening), bool)
        for rows, model in self.groups(opening):
            unfit[rows] = model is None
        return Declined("too little history to calibrate on", unfit)
