"""What is known of a block of triangles at one valuation: all that a forecaster is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.forecasters.choices.applying import Applied
from cdrtest.forecasters.choices.scope import Scope
from cdrtest.options.method import Method
from cdrtest.reserving.cells import Cells
from cdrtest.reserving.chain_ladder import fit as chain_ladder
from cdrtest.reserving.chain_ladder import reprojection, risk
from cdrtest.reserving.outcome import Movement, Outcome
from cdrtest.reserving.projection import NO_ULTIMATE, NextYear, Projection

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
        return self._cells[measure]

    @cached_property
    def _cells(self) -> Mapping[str, Cells]:
        if len(self) == len(self.block_names):
            return self.known
        return {measure: cells.select(self.chosen) for measure, cells in self.known.items()}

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
    def _applied(self) -> Applied:
        scope = Scope(self.measure, self.block_names, self.block_keys, self.chosen)
        return Applied(self.method, self.valuation, scope, self._cells, self.fit, self.left_out)

    @cached_property
    def projection(self) -> Projection:
        """The reserving method at work."""
        return self._applied.projection()

    @property
    def tail(self) -> Floats:
        return self.projection.tail

    @property
    def settled(self) -> str:
        """The measure that the ultimate is set against to give the reserve."""
        return "incurred" if self.basis == "incurred_ibnr" else "paid"

    @cached_property
    def ultimate(self) -> Floats:
        """By origin, with the tail."""
        return self.projection.ultimate

    @property
    def expected(self) -> Floats:
        """The chain ladder's expected next cell of each origin; 0 where none develops."""
        return risk.expected(self.fit)

    @property
    def next_cell(self) -> Floats:
        """The same as the reserving method itself expects it."""
        return self.projection.next_cell

    @cached_property
    def weights(self) -> Floats:
        """The change in the total closing ultimate for a unit more in each origin's next cell."""
        return self.projection.weights

    @property
    def drift(self) -> Floats:
        """The CDR that the expected next diagonal would give."""
        return self.projection.drift

    def cdr_by_origin(self, following: Floats) -> Floats:
        """If the next diagonal were `following`, which is 0 where no origin develops."""
        return self.projection.cdr_by_origin(following)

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
        variance = self.projection.variance_by_origin
        return {
            "mw_sd": np.sqrt(variance.total),
            "process_sd": np.sqrt(variance.process),
            "estimation_sd": np.sqrt(variance.estimation),
            "mack_se": np.sqrt(risk.mack_by_origin(self.fit)) * self.tail,
        }

    @property
    def run_off_sd(self) -> Floats:
        """The sd of each future year's CDR, shaped (year, triangle).

        It is known for the plain chain ladder alone, and is otherwise NaN.
        """
        return np.sqrt(self.projection.yearly_variance)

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
                *self.projection.no_ultimate,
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

    def outcome(self, closing: Mapping[str, Cells]) -> Outcome:
        fit, following = self.fit, self.following(closing, self.measure)
        if self.basis == "booked":
            # A booked ultimate has no horizon, so the oldest origin's move counts if it is known.
            counted = fit.developing | (fit.in_reserve & ~np.isnan(following))
            change = np.where(counted, following - fit.latest, 0)
            moved = Movement(change, np.zeros_like(change))
            return Outcome(change.sum(axis=0), moved, np.zeros(len(self)), counted)
        moved = self.projection.movement(self.next_year(closing))
        cdr = moved.cdr.sum(axis=0)
        cdr[np.abs(cdr) <= ROUNDING * np.abs(self._ultimate)] = 0
        beyond = reprojection.beyond_horizon(fit, following, self._ultimate + cdr)
        return Outcome(cdr + beyond * self.method.extend_horizon, moved, beyond, fit.developing)

    def next_year(self, closing: Mapping[str, Cells]) -> NextYear:
        """What the reserving method needs of the closing valuation."""
        measures = [self.measure] if self.method.is_plain else self.known
        return self._applied.next_year({each: self.following(closing, each) for each in measures})
