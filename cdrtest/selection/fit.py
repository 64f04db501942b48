"""Maximum likelihood with censoring, truncation and weights, every constant kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.errors import InputError, suggest
from cdrtest.selection.compare import compare
from cdrtest.selection.diagnostics import diagnose
from cdrtest.selection.observations import Observations
from cdrtest.selection.record import Fit, Record

if TYPE_CHECKING:
    from cdrtest.selection.families import Family

# The search is over logs of the parameters, about a start that is set by the data's own scale.
REACH = 12.0


def select(
    observations: Observations, candidates: Sequence[str] = (), *, decision: str, **choice: Any
) -> Record:
    """Fit each candidate and `compare` them. A candidate is a family, or a kind of families.

    With none declared, the kind follows from the values: see `_kind`.
    """
    from cdrtest.selection.families import FAMILIES

    kinds = {
        f.kind: [n for n, g in FAMILIES.items() if g.kind == f.kind] for f in FAMILIES.values()
    }
    declared = candidates or [_kind(observations)]
    names = dict.fromkeys(name for word in declared for name in kinds.get(word, [word]))
    if len({_family(name).kind == "count" for name in names}) > 1:
        raise InputError(
            "Probabilities of counts and densities of amounts cannot be compared."
            " Declare count families only, or none of them."
        )
    limits = list(choice.pop("limits", ()))
    if not observations.exact.all():
        limits.append(
            "Censored values enter the diagnostics as each fit would spread them, so the checks"
            " say nothing of the tail beyond a censoring point."
        )
    fits = [fit(observations, name) for name in names]
    return compare(fits, decision=decision, limits=limits, **choice)


def _kind(data: Observations) -> str:
    values = _known(data)
    if values.min() < 0:
        return "standardised"
    if (values % 1).any():
        return "size"
    if (values.min() == 0 and data.exact.all()) or (data.exposure != 1).any():
        return "count"
    if np.median(values) >= 100:
        return "size"
    raise InputError(
        "These small whole numbers could be claim counts or loss sizes."
        " Say which with --candidate count or --candidate size."
    )


def _known(data: Observations) -> Floats:
    ends = np.concatenate([data.lower, data.upper])
    return np.asarray(ends[np.isfinite(ends)])


def _family(name: str) -> Family:
    from cdrtest.selection.families import FAMILIES

    if name not in FAMILIES:
        known = dict.fromkeys([*(family.kind for family in FAMILIES.values()), *FAMILIES])
        raise InputError(f"There is no family '{name}'. {suggest(name, known)}")
    return FAMILIES[name]


def _check_support(data: Observations, name: str, kind: str) -> None:
    values = _known(data)
    if kind == "count" and ((values < 0) | (values % 1 != 0)).any():
        raise InputError(f"{name} is for counts, and not every value is a whole number from 0 up.")
    if kind == "size" and (data.upper <= 0).any():
        raise InputError(
            f"{name} is for loss sizes, and {data.weight[data.upper <= 0].sum():g} values are not"
            " above zero. Remove nil claims, or use --candidate standardised."
        )
    if kind != "count" and (data.exposure != 1).any():
        raise InputError(f"Exposure applies to counts, and {name} is not a family for counts.")


class _Likelihood:
    def __init__(self, data: Observations, family: Family) -> None:
        self.data, self.family = data, family
        self.counts = family.kind == "count"
        # For counts, "at least x" is "above x - 1".
        self.step = float(self.counts)

    def _at(self, method: str, x: Floats, parameters: Floats, rows: Any) -> Floats:
        *shapes, last = parameters
        scaled = last * self.data.exposure[rows] if self.counts else last
        function = getattr(self.family.distribution, method)
        return np.asarray(function(x[rows], *self.family.arguments(*shapes, scaled)))

    def _between(self, low: Floats, high: Floats, parameters: Floats, rows: Any) -> Floats:
        """The chance of a value above `low` and up to `high`, from whichever tail is precise."""
        beyond = self._at("sf", low, parameters, rows)
        chance = beyond - self._at("sf", high, parameters, rows)
        left = np.flatnonzero(rows)[beyond > 0.999]
        chance[beyond > 0.999] = np.subtract(
            self._at("cdf", high, parameters, left), self._at("cdf", low, parameters, left)
        )
        return chance

    def __call__(self, parameters: Floats) -> float:
        data, exact = self.data, self.data.exact
        floor, ceiling = data.truncated_below - self.step, data.truncated_above
        density = self._at("logpmf" if self.counts else "logpdf", data.lower, parameters, exact)
        total = data.weight[exact] @ density
        for sign, rows, low, high in (
            (1, ~exact, np.maximum(data.lower - self.step, floor), np.minimum(data.upper, ceiling)),
            (-1, np.isfinite(floor) | np.isfinite(ceiling), floor, ceiling),
        ):
            if rows.any():
                chance = self._between(low, high, parameters, rows)
                total += sign * data.weight[rows] @ np.log(chance)
        return float(total)

    def tails(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The chances that each value is reached and exceeded, given that it was recorded."""
        data, rows = self.data, np.ones(self.data.lower.size, dtype=bool)
        floor, ceiling = data.truncated_below - self.step, data.truncated_above
        recorded, reached, exceeded = (
            self._between(np.clip(x, floor, ceiling), ceiling, parameters, rows)
            for x in (floor, data.lower - self.step, data.upper)
        )
        return reached / recorded, exceeded / recorded


def fit(data: Observations, name: str) -> Fit:
    """One family's fit. A likelihood with no interior maximum is a failure, with its reason."""
    from scipy.optimize import minimize

    family = _family(name)
    _check_support(data, name, family.kind)
    k, likelihood = len(family.parameters), _Likelihood(data, family)
    typical = np.where(np.isfinite(data.lower) & (data.lower != 0), data.lower, data.upper)
    typical = np.where(np.isfinite(typical), typical, 0) / data.exposure

    def median(values: Floats) -> float:
        return float(np.quantile(values, 0.5, weights=data.weight, method="inverted_cdf"))

    centre = median(typical) if family.kind == "standardised" else 0.0
    spread = median(np.abs(typical - centre)) or float(np.abs(typical - centre).mean()) or 1.0
    names = np.array(family.parameters)
    start = np.select([names == "df", names == names[-1]], [5.0, spread], 1.0)

    def parameters(point: Floats) -> Floats:
        return np.where(names == "location", centre + spread * point, start * np.exp(point))

    def loss(point: Floats) -> float:
        value = -likelihood(parameters(point)) / data.basis.n
        return value if np.isfinite(value) else 1e6 + float(point @ point)

    bounds = [(None, None) if what == "location" else (-REACH, REACH) for what in names]
    with np.errstate(all="ignore"):
        options: Any = {"ftol": 1e-15, "gtol": 1e-8, "maxiter": 300}
        found = minimize(loss, np.zeros(k), jac="3-point", bounds=bounds, options=options)
        best = parameters(found.x)
        log_likelihood = likelihood(best)
        failure = (
            f"it has {k} parameters and there are only {data.basis.n:g} observations"
            if data.basis.n <= k
            else _no_maximum(loss, found.x, family.parameters)
        )
        known: dict[str, Any] = {
            "parameters": dict(zip(family.parameters, best.tolist(), strict=True)),
            "constraints": ", ".join(f"{what} > 0" for what in names if what != "location"),
        }
        if failure:
            shown = log_likelihood if np.isfinite(log_likelihood) else None
            known["parameters"] = {}
            return Fit(name, data.basis, shown, k, failure, **known)
        reached, exceeded = likelihood.tails(best)
        checks = diagnose(reached=reached, exceeded=exceeded, weight=data.weight)
        fitted = family.distribution(*family.arguments(*best))
        implied = {"mean": fitted.mean(), "99.5th percentile": fitted.ppf(0.995)}
    known["consequences"] = {
        what: float(x) if np.isfinite(x) else None for what, x in implied.items()
    }
    return Fit(name, data.basis, log_likelihood, k, "", not checks.findings, checks, **known)


def _no_maximum(loss: Any, point: Floats, names: Sequence[str]) -> str:
    """Why `point` is no maximum, judged by the slope and curvature there, not by the optimiser."""
    h = 1e-3
    steps = h * np.eye(point.size)
    slope = np.array([loss(point + a / 10) - loss(point - a / 10) for a in steps]) * 5 / h
    curvature = np.array(
        [
            [
                loss(point + a + b)
                - loss(point + a - b)
                - loss(point - a + b)
                + loss(point - a - b)
                for b in steps
            ]
            for a in steps
        ]
    ) / (4 * h * h)
    values, vectors = np.linalg.eigh(curvature)
    if values[0] > 1e-5 and np.abs(point).max() < REACH - 1:
        newton = np.linalg.solve(curvature, slope)
        if np.abs(newton).max() < 0.01:
            return ""
    return (
        f"no maximum was found, as the likelihood is flat or still rising in"
        f" {names[int(np.abs(vectors[:, 0]).argmax())]}. A simpler family may be its limit"
    )
