"""A skewed t whose location and log scale are linear in named terms, and the choice of its form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import digamma

from cdrtest.arrays import Floats
from cdrtest.forecasters.protocol import Distribution
from cdrtest.selection import Basis, Fit, Record, compare, diagnose, skewed_t

POOLED = "pooled view"
CONSTANT = "constant"
# Above 2, the sd is finite. The fixed shape is for histories too short to show their own tail.
FREEDOM = (2.2, 30.0)
SKEW = (0.5, 2.0)
FIXED_FREEDOM, FIXED_SKEW = 2.5, 1.25
CASES_A_PARAMETER = 10
DECISIVE = 10.0
"""A form this far behind on BIC is no substitute, even if its tail check alone passes."""


class SkewedT(Distribution):
    def __init__(self, mode: Floats, scale: Floats, freedom: Floats, skew: Floats) -> None:
        self.mode, self.scale, self.shape = mode, scale, (freedom, skew)
        self.mean = mode + scale * skewed_t.mean(*self.shape)
        self.sd = scale * np.sqrt(skewed_t.variance(*self.shape))

    def cdf(self, cdr: Floats) -> Floats:
        return 1 - self.exceedance(cdr)

    def exceedance(self, cdr: Floats) -> Floats:
        return skewed_t.sf((cdr - self.mode) / self.scale, *self.shape)

    def quantile(self, level: float) -> Floats:
        return self.mode + self.scale * skewed_t.quantile(np.array(level), *self.shape)

    def crps(self, cdr: Floats) -> Floats:
        return self.scale * skewed_t.crps((cdr - self.mode) / self.scale, *self.shape)


@dataclass(frozen=True, eq=False)
class Terms:
    yardstick: Floats
    """In money. The regression is of the CDR over this."""
    location: Mapping[str, Floats]
    scale: Mapping[str, Floats]


@dataclass(frozen=True)
class Coefficient:
    term: str
    value: float
    low: float
    high: float
    """A term is held within the range that the fit saw, so that nothing is extrapolated."""


@dataclass(frozen=True)
class Regression:
    location: tuple[Coefficient, ...]
    scale: tuple[Coefficient, ...]
    freedom: float
    skew: float

    def parameters(self, terms: Terms) -> Floats:
        """The arguments of `SkewedT`, one column a case."""
        ones = np.ones_like(terms.yardstick)
        mode, log_scale = (
            sum(c.value * np.clip({CONSTANT: ones, **given}[c.term], c.low, c.high) for c in part)
            for part, given in ((self.location, terms.location), (self.scale, terms.scale))
        )
        money = terms.yardstick * np.array([mode, np.exp(log_scale)])
        return np.array([*money, self.freedom * ones, self.skew * ones])

    @property
    def table(self) -> pd.DataFrame:
        rows = [("location", c.term, c.value) for c in self.location]
        rows += [("log scale", c.term, c.value) for c in self.scale]
        rows += [("shape", "degrees of freedom", self.freedom), ("shape", "skew", self.skew)]
        return pd.DataFrame(rows, columns=["part", "term", "coefficient"])


@dataclass(frozen=True)
class Form:
    location: str = "constant"
    """constant, pooled or separate."""
    varying_scale: bool = False
    free_shape: bool = False


FORMS = {
    "constant": Form(),
    "pooled view": Form("pooled"),
    "pooled view, own tail": Form("pooled", free_shape=True),
    "separate views, own tail": Form("separate", free_shape=True),
    "pooled view, varying scale, own tail": Form("pooled", True, True),
    "separate views, varying scale, own tail": Form("separate", True, True),
}


def choose(
    terms: Terms, cdr: Floats, weight: Floats, basis: Basis, **record: Any
) -> tuple[Regression, Record] | None:
    """Fit each form that the history can bear, and take the one that the record recommends."""
    fitted = {}
    separate = {term: x for term, x in terms.location.items() if term != POOLED}
    shifts = {"constant": {}, "pooled": {POOLED: terms.location[POOLED]}, "separate": separate}
    locations = {kind: _Design(given, weight) for kind, given in shifts.items()}
    scales = {False: _Design({}, weight), True: _Design(terms.scale, weight)}
    for name, form in FORMS.items():
        location, scale = locations[form.location], scales[form.varying_scale]
        k = len(location.terms) + len(scale.terms) + 2 * form.free_shape
        # With no view to pool, a form may be the twin of an earlier one.
        structure = (*location.terms, *scale.terms, form.free_shape)
        if k * CASES_A_PARAMETER > basis.n or structure in fitted:
            continue
        regression, failure = _maximise(cdr / terms.yardstick, weight, location, scale, form)
        mode, spread, *shape = regression.parameters(terms)
        x = (cdr - mode) / spread
        # The density of CDR / yardstick: the same for every form, and free of the currency unit.
        density = skewed_t.logpdf(x, *shape) - np.log(spread / terms.yardstick)
        above = skewed_t.sf(x, *shape)
        checks = None if failure else diagnose(reached=above, exceeded=above, weight=weight)
        limits = f"degrees of freedom {FIXED_FREEDOM}, skew {FIXED_SKEW}"
        if form.free_shape:
            limits = f"degrees of freedom in {list(FREEDOM)}, skew in {list(SKEW)}"
        passed = None if checks is None else not checks.findings
        fit = Fit(name, basis, float(weight @ density), k, failure, passed, checks, {}, limits)
        fitted[structure] = fit, regression
    if all(fit.failure for fit, _ in fitted.values()):
        return None
    fits = [fit for fit, _ in fitted.values()]
    chosen = compare(fits, **record)
    if chosen.table.set_index("model")["delta"].get(chosen.chosen, np.inf) > DECISIVE:
        why = (
            "A forecast is needed, and no form that passes comes close to it on BIC. Treat its"
            " highest percentiles with caution."
        )
        chosen = compare(fits, **record, choose=chosen.lowest, rationale=why)
    return next(model for fit, model in fitted.values() if fit.name == chosen.chosen), chosen


class _Design:
    """A constant and the terms that add to it, made orthonormal so that the search is short."""

    def __init__(self, terms: Mapping[str, Floats], weight: Floats) -> None:
        self.terms = {CONSTANT: np.ones_like(weight)}
        root = np.sqrt(weight / weight.sum())[:, None]
        for name, values in terms.items():
            trial = np.column_stack([*self.terms.values(), values]) * root
            if abs(np.linalg.qr(trial).R[-1, -1]) > 1e-3:
                self.terms[name] = values
        matrix = np.column_stack(list(self.terms.values()))
        self.to_coefficients = np.linalg.inv(np.linalg.qr(matrix * root).R)
        self.matrix = matrix @ self.to_coefficients

    def coefficients(self, point: Floats) -> tuple[Coefficient, ...]:
        values = (self.to_coefficients @ point).tolist()
        return tuple(
            Coefficient(name, value, float(x.min()), float(x.max()))
            for (name, x), value in zip(self.terms.items(), values, strict=True)
        )


def _maximise(
    z: Floats, weight: Floats, location: _Design, scale: _Design, form: Form
) -> tuple[Regression, str]:
    """The fit, and why it did not converge if it did not."""
    from scipy.optimize import minimize

    share, split = weight / weight.sum(), len(location.terms)

    def loss(point: Floats) -> tuple[float, Floats]:
        freedom, skew = np.exp(point[-2:])
        log_scale = scale.matrix @ point[split:-2]
        x = (z - location.matrix @ point[:split]) * np.exp(-log_scale)
        stretch = np.where(x > 0, 1 / skew, skew)
        t = x * stretch
        pull = (freedom + 1) * t / (freedom + t * t)
        by_freedom = digamma((freedom + 1) / 2) - digamma(freedom / 2) - np.log1p(t * t / freedom)
        slope = np.r_[
            (share * pull * stretch * np.exp(-log_scale)) @ location.matrix,
            (share * (pull * t - 1)) @ scale.matrix,
            share @ (freedom * by_freedom + pull * t - 1) / 2,
            share @ (pull * np.abs(t)) - np.tanh(point[-1]),
        ]
        return -float(share @ (skewed_t.logpdf(x, freedom, skew) - log_scale)), -slope

    fixed = np.log([FIXED_FREEDOM, FIXED_SKEW])
    start = np.r_[np.zeros(split + len(scale.terms)), fixed]
    # Outcomes that tie exactly can send the scale to nothing. The limits stop that, as a failure.
    bounds = np.tile([-8.0, 8.0], (len(start), 1))
    bounds[-2:] = np.log([FREEDOM, SKEW]) if form.free_shape else fixed[:, None]
    options: Any = {"ftol": 1e-15, "gtol": 1e-8, "maxiter": 300, "maxcor": 30}
    point = minimize(loss, start, jac=True, bounds=bounds.tolist(), options=options).x
    converged = np.abs(loss(point)[1][:-2]).max() < 1e-4
    freedom, skew = np.exp(point[-2:]).tolist()
    coefficients = location.coefficients(point[:split]), scale.coefficients(point[split:-2])
    return Regression(*coefficients, freedom, skew), "" if converged else "no maximum was found"
