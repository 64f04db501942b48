"""An estimator or pipeline of the chainladder package, as a reserving method."""

import ast
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cdrtest.arrays import Floats, Ints
from cdrtest.errors import InputError
from cdrtest.reserving.peer.triangles import as_exposure, as_triangle, quiet_chainladder
from cdrtest.reserving.valuation import ReservingMethod, Valuation

SELF_CONTAINED = (
    *("Development", "DevelopmentConstant", "MunichAdjustment", "CaseOutstanding"),
    *("TailConstant", "TailCurve", "TailBondy", "Pipeline"),
    *("Chainladder", "MackChainladder", "BornhuetterFerguson", "Benktander", "CapeCod"),
    "ExpectedLoss",
)
"""These fit each triangle of a batch apart, and none of their parameters is run as code."""


def rebuild(text: str) -> Any:
    """The estimator that this call would make. Only literals and `SELF_CONTAINED` are allowed."""

    def build(node: ast.expr, chainladder: Any) -> Any:
        match node:
            case ast.Call(func=ast.Name(id=name)) if name in SELF_CONTAINED:
                return getattr(chainladder, name)(
                    *(build(each, chainladder) for each in node.args),
                    **{str(each.arg): build(each.value, chainladder) for each in node.keywords},
                )
            case ast.List() | ast.Tuple():
                items = [build(each, chainladder) for each in node.elts]
                return items if isinstance(node, ast.List) else tuple(items)
        return ast.literal_eval(node)

    with quiet_chainladder() as chainladder:
        try:
            return build(ast.parse(text, mode="eval").body, chainladder)
        except (SyntaxError, TypeError, ValueError, RecursionError):
            raise InputError(
                f"--reserving: {text[:200]} cannot be made from text. Pass the object in Python, "
                f"or use plain values and only these: {', '.join(SELF_CONTAINED)}."
            ) from None


class Estimator(ReservingMethod):
    """It sees columns named paid and incurred, and premium as its `sample_weight`."""

    def __init__(self, estimator: Any) -> None:
        with quiet_chainladder() as chainladder:
            steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
            if not hasattr(steps[-1], "predict"):
                steps.append(chainladder.Chainladder())
            self.needs_premium = not isinstance(steps[-1], chainladder.Chainladder)
        self.steps = steps
        self.needs_both = any(hasattr(step, "paid_to_incurred") for step in steps)
        self.in_batches = all(type(step).__name__ in SELF_CONTAINED for step in steps)

    def ultimates(self, valuation: Valuation) -> Floats:
        measures = ("paid", "incurred") if self.needs_both else (valuation.measure,)
        cells = {measure: valuation.cells(measure) for measure in measures}
        premium = np.broadcast_to(valuation.premium, valuation.latest.shape)
        seen = ~np.isnan(cells[valuation.measure])
        origins = np.logical_or.accumulate(seen.any(axis=1)).sum(axis=0)
        ages = (seen.any(axis=0) * np.arange(1, seen.shape[1] + 1)[:, None]).max(axis=0)
        ultimates = np.full(valuation.latest.shape, np.nan)
        for size, width in np.unique([origins, ages], axis=1).T.tolist():
            alike = np.flatnonzero((origins == size) & (ages == width) & (ages > 1))
            batch = {m: c[len(c) - size :, :width, alike] for m, c in cells.items()}
            weight = premium[:width, alike]
            for group, found in self._in_groups(batch, weight, valuation):
                ultimates[:width, alike[group]] = found
        tail = valuation.to_ultimate[-1]
        return np.where(np.isnan(ultimates) & (valuation.latest == 0), 0, ultimates * tail)

    def _in_groups(
        self, cells: Mapping[str, Floats], premium: Floats, valuation: Valuation
    ) -> Iterator[tuple[Ints, Floats]]:
        """A triangle with gaps, zeros or few origins may defeat it, and must not stop the rest."""
        measure = valuation.measure
        future = _years_ahead(cells[measure]) > valuation.is_closing
        whole = np.all([((c > 0) | future).all(axis=(0, 1)) for c in cells.values()], axis=0)
        whole &= min(cells[measure].shape[:2]) >= 4
        groups = [np.flatnonzero(whole), np.flatnonzero(~whole)]
        if self.needs_both and not any(getattr(step, "fillna", False) for step in self.steps):
            groups.pop()
        while groups:
            group = groups.pop()
            if len(group) > 1 and not self.in_batches:
                groups += np.array_split(group, len(group))
            elif len(group):
                try:
                    some = {name: values[..., group] for name, values in cells.items()}
                    yield group, self._fit(some, premium[:, group], valuation)
                except Exception as error:
                    if whole[group[0]]:
                        raise InputError(
                            f"--reserving: the estimator failed ({type(error).__name__}: {error}). "
                            "It is given annual triangles with columns named paid and incurred."
                        ) from error
                    groups += np.array_split(group, 2) if len(group) > 1 else []

    def _fit(self, cells: Mapping[str, Floats], premium: Floats, valuation: Valuation) -> Floats:
        """Premium and ultimates are shaped (origin, triangle), youngest first."""
        measure, closing = valuation.measure, valuation.is_closing
        first_origin = valuation.year - closing - len(cells[measure]) + 1
        *patterns, model = copy.deepcopy(self.steps)
        # The package takes zero for missing, and would give that origin no ultimate.
        latest = _years_ahead(cells[measure]) == closing
        cells = {name: np.where(latest & (c == 0), 1e-100, c) for name, c in cells.items()}
        new = closing and self.needs_both
        if new:
            cells = {name: _with_average_origin(each) for name, each in cells.items()}
            premium = np.vstack([np.full_like(premium[:1], np.nan), premium])
        with quiet_chainladder() as chainladder:
            triangle = as_triangle(cells, first_origin)
            for step in patterns:
                triangle = step.fit_transform(triangle)
            if closing:
                triangle = _one_age_on(chainladder.Chainladder().validate_X(triangle))
            weight = as_exposure(triangle[measure], premium) if self.needs_premium else None
            found = model.fit(triangle, sample_weight=weight).ultimate_[measure]
            ultimates: Floats = found.set_backend("numpy").values[:, 0, ::-1, 0].T
        # The limit keeps a tail that runs away from overflowing later.
        return ultimates[int(new) : len(premium)].clip(-1e100, 1e100)


def _years_ahead(cells: Floats) -> Ints:
    """Of each cell, after the diagonal on which the last origin starts."""
    origins, ages = cells.shape[:2]
    return np.add.outer(np.arange(1 - origins, 1), np.arange(ages))[..., None]


def _with_average_origin(cells: Floats) -> Floats:
    """Munich needs an origin of age 1. An average one leaves paid over incurred as it is."""
    new = np.full_like(cells[:1], np.nan)
    new[0, 0] = np.nanmean(cells[:, 0], axis=0)
    return np.concatenate([cells, new])


def _one_age_on(triangle: Any) -> Any:
    """Move the origins at the last age on by their tail, so that the package projects them."""
    onward = triangle.values[..., -1] * triangle.ldf_.values[..., triangle.shape[3] - 1]
    onward[..., triangle.valuation[-triangle.shape[2] :] >= triangle.valuation_date] = np.nan
    triangle.values = np.concatenate([triangle.values, onward[..., None]], axis=3)
    triangle.ddims = 12 * np.arange(1, triangle.values.shape[3] + 1)
    return triangle
