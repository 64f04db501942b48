"""What is known of a block of triangles at one valuation: all that a forecaster is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.forecasters import choices
from cdrtest.options.method import Method
from cdrtest.reserving.cells import Cells
from cdrtest.reserving.chain_ladder import fit as chain_ladder
from cdrtest.reserving.chain_ladder import reprojection, risk
from cdrtest.reserving.outcome import Movement, Outcome
from cdrtest.reserving.projection import NO_ULTIMATE, NextYear, PlainChainLadder, Projection
from cdrtest.reserving.replay import Replay

MIN_ORIGINS = 5
# Below this share of the ultimate, a reserve, sd or CDR is rounding error.
ROUNDING = 1e-11
ZERO_VARIANCE = "zero variance"
RESERVE_NOT_POSITIVE = "reserve not positive"
EXCLUSION_REASONS = (
    "fewer than five origins",
    "no cell on the opening diagonal",
    "a needed factor with no usable link",
    "a negative latest cell",
    *NO_ULTIMATE,
    "paid is unknown on the opening diagonal",
    RESERVE_NOT_POSITIVE,
    "too few links to estimate a variance",
    "the reserving method fails on a likely next diagonal",
    ZERO_VARIANCE,
)
FAULTS = EXCLUSION_REASONS


@dataclass(frozen=True, eq=False)
class Opening:
    """Arrays have one entry a triangle, or are shaped (age, triangle). No later cell is held."""

    basis: str
    """paid, incurred, incurred_ibnr or booked."""
    valuation: int
    method: Method
    known: Mapping[str, Cells]
    """By measure, for the whole block; `cells` narrows it to these triangles."""
    block_names: pd.Index
    chosen: Ints
    """The positions of these triangles in the block."""
    block_keys: pd.DataFrame | None = None
    """The block's key columns, by whose values a method may be set for many triangles."""

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def measure(self) -> str:
        return self.basis.removesuffix("_ibnr")

    @property
    def names(self) -> pd.Index:
        return self.block_names.take(self.chosen)

    def cells(self, measure: str) -> Cells:
        return self._narrow(self.known[measure])

    def _narrow(self, cells: Cells) -> Cells:
        return cells if len(self) == len(self.block_names) else cells.select(self.chosen)

    def on(self, basis: str) -> "Opening":
        """The same triangles on another basis, whose measure must be in `known`."""
        return replace(self, basis=basis)

    def year_before(self) -> "Opening":
        """Its outcome is `year_before.outcome(self.known)`."""
        known = {measure: cells.year_before() for measure, cells in self.known.items()}
        return replace(self, valuation=self.valuation - 1, known=known)

    def select(self, triangles: Ints) -> "Opening":
        """The triangles at these ascending positions."""
        if len(triangles) == len(self):
            return self
        part = replace(self, chosen=self.chosen[triangles])
        # Carried over, so that a forecaster that needs no more than these causes no refit.
        worked_out = vars(self).keys() & {"reserve", "sd", "weights"}
        vars(part).update({name: vars(self)[name][..., triangles] for name in worked_out})
        return part

    @cached_property
    def left_out(self) -> Bools | None:
        """The named links, marked by their start, shaped (origin, age, triangle)."""
        if not self.method.exclude:
            return None
        cells = self.known[self.measure]
        mask = np.zeros((len(cells.columns[0]), len(cells.columns), len(self)), bool)
        for link in self.method.exclude:
            origin = link.origin - self.valuation + cells.diagonal
            if link.basis in (None, self.measure) and origin >= 0:
                named = True if link.triangle is None else self.names == link.triangle
                mask[origin : origin + 1, link.age - 1 : link.age] |= named
        return mask

    @cached_property
    def fit(self) -> chain_ladder.Fit:
        """Mack's model: the plain chain ladder and its sigmas, whatever the reserving method."""
        return chain_ladder.fit(
            self.cells(self.measure),
            sigma_rule=self.method.sigma_rule,
            window=self.method.window,
            left_out=self.left_out,
            develop=self.basis != "booked",
        )

    @cached_property
    def _scope(self) -> choices.Scope:
        keys = None if self.block_keys is None else self.block_keys.iloc[self.chosen]
        return choices.Scope(self.names, keys, self.measure)

    @cached_property
    def projections(self) -> list[tuple[Ints | slice, Projection]]:
        """The reserving method at work, for each group of triangles that share one."""
        if self.basis == "booked":
            return [(slice(None), PlainChainLadder(self.fit, "booked", np.ones(len(self))))]
        if not self.method.by_segment:
            return [(slice(None), self._projection(self.method))]
        groups = self._scope.groups(self.method)
        return [(which, self.select(which)._projection(method)) for which, method in groups]

    def _projection(self, method: Method) -> Projection:
        tail = self._fixed_tail(method)
        if method.reserving == "chain_ladder" and not method.selects and method.factors is None:
            return PlainChainLadder(self.fit, self.measure, tail)
        origins = self.valuation - np.arange(len(self.fit.latest))
        return Replay(
            method=choices.reserving_method(method.reserving),
            choices=method,
            year=self.valuation,
            measure=self.measure,
            known={measure: self.cells(measure) for measure in self.known},
            fit=self.fit,
            left_out=self.left_out,
            fixed_tail=tail,
            loss_ratio=self._scope.loss_ratios(method, origins),
            own_factors=self._scope.own_factors(method, self.valuation, self.fit),
        )

    def _fixed_tail(self, method: Method) -> Floats:
        tail = method.tail
        if tail == "implied" and self.basis == "paid" and "incurred" in self.known:
            oldest = self.fit.horizon, np.arange(len(self))
            paid, incurred = self.fit.latest[oldest], self.cells("incurred").latest[oldest]
            return np.where((paid > 0) & (incurred > 0), incurred * risk.inverse(paid), 1)
        if isinstance(tail, dict):
            tail = tail.get("paid" if self.basis == "paid" else "incurred", 1.0)
        return np.full(len(self), 1.0 if isinstance(tail, str) else tail)

    def _gather(self, figure: Callable[[Projection], NDArray[Any]]) -> NDArray[Any]:
        return self._joined([figure(projection) for _, projection in self.projections])

    def _joined(self, parts: list[NDArray[Any]]) -> NDArray[Any]:
        """The figures of each of `projections`, with the triangles back in their order."""
        if len(parts) == 1:
            return parts[0]
        whole = np.empty((*parts[0].shape[:-1], len(self)), parts[0].dtype)
        for (which, _), part in zip(self.projections, parts, strict=True):
            whole[..., which] = part
        return whole

    @cached_property
    def tail(self) -> Floats:
        return self._gather(lambda projection: projection.tail)

    @property
    def settled(self) -> str:
        """The measure that the ultimate is set against to give the reserve."""
        return "incurred" if self.basis == "incurred_ibnr" else "paid"

    @cached_property
    def ultimate(self) -> Floats:
        """By origin, with the tail."""
        return self._gather(lambda projection: projection.ultimate)

    @property
    def expected(self) -> Floats:
        """The chain ladder's expected next cell of each origin; 0 where none develops."""
        return risk.expected(self.fit)

    @property
    def next_cell(self) -> Floats:
        """The same as the reserving method itself expects it."""
        return self._gather(lambda projection: projection.next_cell)

    @cached_property
    def weights(self) -> Floats:
        """The change in the total closing ultimate for a unit more in each origin's next cell."""
        return self._gather(lambda projection: projection.weights)

    @property
    def drift(self) -> Floats:
        """The CDR that the expected next diagonal would give."""
        return self._gather(lambda projection: projection.drift)

    @cached_property
    def reserve_by_origin(self) -> Floats:
        paid = np.where(self.fit.in_reserve, self.cells(self.settled).latest, 0)
        return self.ultimate - paid

    @cached_property
    def reserve(self) -> Floats:
        """NaN where there is none to state."""
        stated = self.fit.in_reserve.any(axis=0) & ~self.fit.lacks_factor
        return np.where(stated, self.reserve_by_origin.sum(axis=0), np.nan)

    @cached_property
    def variance_by_step(self) -> risk.Variance:
        """Each next cell's part in the variance of the CDR. They are independent, so they add."""
        cell, squared = risk.next_cell_variance(self.fit), self.weights**2
        return risk.Variance(cell.process * squared, cell.estimation * squared)

    @cached_property
    def sd(self) -> Floats:
        """Of next year's CDR. For the plain chain ladder it is Merz and Wüthrich's."""
        sd: Floats = np.sqrt(self.variance_by_step.total.sum(axis=0))
        return sd

    @property
    def mack_se(self) -> Floats:
        """Mack's standard error of the whole run-off, which is the plain chain ladder's."""
        return np.sqrt(risk.mack_total(self.fit)) * self.tail

    @property
    def sd_split(self) -> dict[str, Floats]:
        """process_sd and estimation_sd, whose squares sum to that of `sd`."""
        parts = vars(self.variance_by_step).items()
        return {f"{name}_sd": np.sqrt(part.sum(axis=0)) for name, part in parts}

    @property
    def risk_by_origin(self) -> dict[str, Floats]:
        """mw_sd, process_sd, estimation_sd and mack_se of each origin."""
        process, estimation = self._gather(
            lambda projection: np.array([*vars(projection.variance_by_origin).values()])
        )
        return {
            "mw_sd": np.sqrt(process + estimation),
            "process_sd": np.sqrt(process),
            "estimation_sd": np.sqrt(estimation),
            "mack_se": np.sqrt(risk.mack_by_origin(self.fit)) * self.tail,
        }

    @property
    def run_off_sd(self) -> Floats:
        """The sd of each future year's CDR, shaped (year, triangle).

        After the first year it is known for the plain chain ladder alone, and is otherwise NaN.
        """
        plain = self._gather(lambda p: np.full(len(p.tail), isinstance(p, PlainChainLadder)))
        sd = np.where(plain, np.sqrt(risk.yearly(self.fit)) * self.tail, np.nan)
        sd[0] = self.sd
        return sd

    @cached_property
    def _ultimate(self) -> Floats:
        ultimate: Floats = self.ultimate.sum(axis=0)
        return ultimate

    def exclusion_reason(self, needs_mack_variance: bool = True) -> Ints:
        """The position in `EXCLUSION_REASONS` of the first that holds, or -1."""
        fit, rounding = self.fit, ROUNDING * np.abs(self._ultimate)
        never = np.zeros(len(self), bool)
        holds = np.array(
            [
                fit.origins < MIN_ORIGINS if needs_mack_variance else never,
                ~fit.in_reserve.any(axis=0),
                fit.lacks_factor,
                (fit.latest < 0).any(axis=0) if needs_mack_variance else never,
                *self._gather(lambda projection: projection.no_ultimate),
                np.isnan(self.reserve),
                self.reserve <= rounding,
                fit.lacks_sigma if needs_mack_variance else never,
                np.isnan(self.sd) if needs_mack_variance else never,
                self.sd <= rounding if needs_mack_variance else never,
            ]
        )
        first = np.full(len(self), -1)
        excluded = np.flatnonzero(holds.any(axis=0))
        first[excluded] = holds[:, excluded].argmax(axis=0)
        return first

    @cached_property
    def fault(self) -> Ints:
        return self.exclusion_reason()

    def following(self, closing: Mapping[str, Cells], measure: str) -> Floats:
        """Each origin's next cell, given the whole block's cells a year later."""
        following = self.known[measure].following(closing[measure])
        return following if len(self) == len(self.block_names) else following[:, self.chosen]

    def scorable(
        self, closing: Mapping[str, Cells], needs_mack_variance: bool = True
    ) -> tuple["Opening", Floats]:
        """The triangles that can be forecast and have an outcome, and their CDRs."""
        cdr = self.outcome(closing).cdr
        kept = np.flatnonzero((self.exclusion_reason(needs_mack_variance) < 0) & ~np.isnan(cdr))
        return self.select(kept), cdr[kept]

    judged = scorable

    def outcome(self, closing: Mapping[str, Cells]) -> Outcome:
        fit, following = self.fit, self.following(closing, self.measure)
        if self.basis == "booked":
            # A booked ultimate has no horizon, so the oldest origin's move counts if it is known.
            counted = fit.developing | (fit.in_reserve & (following == following))
            change = np.where(counted, following - fit.latest, 0)
            moved = Movement(change, np.zeros_like(change))
            return Outcome(change.sum(axis=0), moved, np.zeros(len(self)), counted)
        moves = [
            projection.movement(self.next_year(closing, which, projection))
            for which, projection in self.projections
        ]
        moved = Movement(
            self._joined([move.actual_vs_expected for move in moves]),
            self._joined([move.re_estimation for move in moves]),
        )
        cdr = moved.cdr.sum(axis=0)
        cdr[np.abs(cdr) <= ROUNDING * np.abs(self._ultimate)] = 0
        beyond = reprojection.beyond_horizon(fit, following, self._ultimate + cdr)
        return Outcome(cdr + beyond * self.method.extend_horizon, moved, beyond, fit.developing)

    def next_year(
        self, closing: Mapping[str, Cells], which: Ints | slice, projection: Projection
    ) -> NextYear:
        """What one of `projections` needs of the closing valuation."""
        if not isinstance(projection, Replay):
            return NextYear({self.measure: self.following(closing, self.measure)[:, which]})
        own = self._scope.own_factors(self.method, self.valuation + 1, self.fit)
        return NextYear(
            {measure: self.following(closing, measure)[:, which] for measure in self.known},
            None if own is None else own[:, which],
        )
