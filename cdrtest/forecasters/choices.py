"""Which of the user's reserving choices apply to which triangles."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data import TriangleSet
from cdrtest.errors import InputError, suggest
from cdrtest.forecasters.selections import with_tables_read
from cdrtest.options.method import Choices, Link, LossRatio, Method, OwnFactor, Scoped, as_text
from cdrtest.reserving.chain_ladder.fit import Fit
from cdrtest.reserving.methods import METHODS
from cdrtest.reserving.methods.estimator import Estimator, rebuild
from cdrtest.reserving.valuation import ReservingMethod

Row = TypeVar("Row", bound=Scoped)


def reserving_method(given: Any) -> ReservingMethod:
    """From a name, an estimator, the text of one, or a method itself."""
    if isinstance(given, ReservingMethod):
        return given
    if not isinstance(given, str):
        return Estimator(given)
    if "(" in given:
        return Estimator(rebuild(given))
    if given not in METHODS:
        raise InputError(f"--reserving: there is no method '{given}'. {suggest(given, METHODS)}")
    return METHODS[given]


@dataclass(frozen=True, eq=False)
class Scope:
    """Some triangles on one basis."""

    names: pd.Index
    keys: pd.DataFrame | None
    measure: str

    @cached_property
    def positions(self) -> dict[str | None, list[int]]:
        """The triangles that each name or key value stands for."""
        columns = [] if self.keys is None else self.keys.to_numpy(object).T.tolist()
        found: dict[str | None, list[int]] = defaultdict(list)
        for k, labels in enumerate(zip(self.names.tolist(), *columns, strict=True)):
            for label in {None, *labels}:
                found[label].append(k)
        return dict(found)

    def applying(self, rows: Iterable[Row]) -> list[tuple[list[int], list[Row]]]:
        """The rows of each segment and basis with their triangles, the most specific last."""
        groups: dict[tuple[str | None, bool], list[Row]] = defaultdict(list)
        for row in rows:
            if row.basis in (None, self.measure) and row.segment in self.positions:
                groups[row.segment, row.basis is not None].append(row)
        order = sorted(groups, key=lambda g: (g[0] is not None, g[0] in self.names, g[1]))
        return [(self.positions[group[0]], groups[group]) for group in order]

    def groups(self, method: Method) -> list[tuple[Ints, Method]]:
        """The triangles that share their choices, and the method with those choices made."""
        applying = self.applying(method.by_segment)
        own: list[tuple[int, ...]] = [()] * len(self.names)
        for number, (triangles, _) in enumerate(applying):
            for k in triangles:
                own[k] += (number,)
        alike = defaultdict(list)
        for k, numbers in enumerate(own):
            alike[numbers].append(k)
        return [
            (
                np.array(which, np.intp),
                method.with_changes(*(r for n in ns for r in applying[n][1])),
            )
            for ns, which in (alike or {(): []}).items()
        ]

    def loss_ratios(self, method: Method, origins: Ints) -> Floats:
        """Shaped (origin, triangle); NaN where none is given."""
        ratios = np.full((len(origins), len(self.names)), np.nan)
        for triangles, rows in self.applying(_loss_ratio_rows(method)):
            for row in sorted(rows, key=lambda row: row.origin is not None):
                ages = np.flatnonzero((origins == row.origin) | (row.origin is None))
                ratios[ages[:, None], triangles] = row.loss_ratio
        return ratios

    def own_factors(self, method: Method, year: int, fit: Fit) -> Floats | None:
        """Shaped (age, triangle); NaN where the factor is estimated.

        The row of the last age holds the product of all the factors from there on, with the tail.
        A valuation's selection stands until a later one replaces it.
        """
        if method.factors is None:
            return None
        factors, ages = np.full(fit.factor.shape, np.nan), np.arange(len(fit.factor))[:, None]
        for triangles, rows in self.applying(_factor_rows(method)):
            made = max((r.valuation or 0 for r in rows if (r.valuation or 0) <= year), default=None)
            if made is None:
                continue
            own, last = np.full((len(ages), len(triangles)), np.nan), fit.horizon[triangles]
            for row in (row for row in rows if (row.valuation or 0) == made):
                start = last if row.age == "tail" else int(str(row.age).removesuffix("-ult")) - 1
                at = ages == np.minimum(start, last)
                own = np.where(at, np.nan_to_num(own, nan=1) * row.factor, own)
                if str(row.age).endswith("-ult"):
                    own = np.where((ages > start) & np.isnan(own), 1, own)
            factors[:, triangles] = np.where(np.isnan(own), factors[:, triangles], own)
        return factors


def _factor_rows(method: Method) -> Sequence[OwnFactor]:
    rows = with_tables_read(method).factors
    return rows if isinstance(rows, tuple) else ()


def _loss_ratio_rows(method: Method) -> list[LossRatio]:
    given = with_tables_read(method).loss_ratio
    rows = [LossRatio(loss_ratio=given)] if isinstance(given, float) else []
    rows += given if isinstance(given, tuple) else ()
    return rows + [
        LossRatio(segment=rule.segment, basis=rule.basis, loss_ratio=rule.loss_ratio)
        for rule in method.by_segment
        if rule.loss_ratio is not None
    ]


def prepare(method: Method, sets: Sequence[TriangleSet], bases: Sequence[str] = ()) -> Method:
    """The method with its tables read in, or an `InputError` for a choice that cannot be obeyed.

    `bases` are those that the study asks for; by default, all that the data hold.
    """
    for link in method.exclude:
        _check_link(link, sets)
    if method.is_plain and method.loss_ratio is None and method.youngest is None:
        return method
    method = with_tables_read(method)
    _check_names(method, sets)
    used = [
        (choices, _check_data(choices, triangles, scope, which))
        for triangles in sets
        for measure in ("paid", "incurred")
        if measure in triangles.amounts and (not bases or measure in bases)
        for scope in [Scope(triangles.names, triangles.keys, measure)]
        for which, choices in scope.groups(method)
    ]
    if not used:
        raise InputError(
            "A reserving method applies to the paid and incurred bases, and neither is tested. "
            "Leave out its options, or add one of them with --basis."
        )
    if _loss_ratio_rows(method) and not any(each.needs_loss_ratio for _, each in used):
        raise InputError("--loss-ratio is not used without --reserving bornhuetter_ferguson.")
    limited = [choices for choices, _ in used if choices.youngest]
    if limited and all(choices.reserving == "chain_ladder" for choices in limited):
        raise InputError("--youngest needs a method for those origins: add --reserving cape_cod.")
    return method


def _check_names(method: Method, sets: Sequence[TriangleSet]) -> None:
    labels = {label for each in sets for label in Scope(each.names, each.keys, "").positions}
    tables: dict[str, Sequence[Scoped]] = {
        "--by-segment": method.by_segment,
        "--factors": _factor_rows(method),
        "--loss-ratio": _loss_ratio_rows(method),
    }
    for flag, rows in tables.items():
        for row in rows:
            if row.segment not in labels:
                hint = suggest(str(row.segment), sorted(filter(None, labels)))
                raise InputError(f"{flag}: nothing is named '{row.segment}'. {hint}")
    first, last = min(s.first_origin for s in sets), max(s.last_valuation for s in sets)
    for flag, name in (("--factors", "valuation"), ("--loss-ratio", "origin")):
        years = {getattr(row, name) for row in tables[flag]}
        if years and None not in years and (min(years) > last or max(years) < first - 50):
            raise InputError(f"{flag}: no {name} is in the data, which run from {first} to {last}.")


def _check_data(
    choices: Method, triangles: TriangleSet, scope: Scope, which: Ints
) -> ReservingMethod:
    """The method of these triangles, once they are seen to hold what it needs."""
    method, name = reserving_method(choices.reserving), as_text(choices.reserving)
    if method.needs_premium and "premium" not in triangles.amounts:
        raise InputError(f"--reserving {name} needs premium. Name it with --column premium=NAME.")
    if method.needs_loss_ratio:
        given = {k for held, _ in scope.applying(_loss_ratio_rows(choices)) for k in held}
        if lacking := [k for k in which.tolist() if k not in given]:
            raise InputError(
                f"--reserving {name} needs a prior for '{scope.names[lacking[0]]}'. "
                "Give --loss-ratio, as one number or by segment and origin."
            )
    if isinstance(method, Estimator):
        if method.needs_both and not {"paid", "incurred"} <= triangles.amounts.keys():
            raise InputError(f"--reserving {name} needs both paid and incurred amounts.")
        if _picks_factors(choices) or choices.window or choices.exclude or choices.factors:
            raise InputError(
                "--reserving: an estimator selects its own factors. Make those choices in its "
                "Development and TailCurve steps, and leave out cdrtest's."
            )
    return method


def _picks_factors(choices: Choices) -> bool:
    return choices.selects or choices.youngest is not None


def _check_link(link: Link, sets: Sequence[TriangleSet]) -> None:
    """An exclusion that matches nothing is a slip, and would otherwise pass unnoticed."""
    for each in sets:
        origin = link.origin - each.first_origin
        named = slice(None) if link.triangle is None else each.names == link.triangle
        ends = (
            a[origin : origin + 1, link.age : link.age + 1, named] for a in each.amounts.values()
        )
        if origin >= 0 and any(np.isfinite(end).any() for end in ends):
            return
    names = [name for each in sets for name in each.names.tolist()]
    if link.triangle not in (None, *names):
        hint = suggest(str(link.triangle), names)
        raise InputError(f"exclude: there is no triangle '{link.triangle}'. {hint}")
    raise InputError(
        f"exclude: origin {link.origin} has no link from age {link.age}. "
        "Give the age at which the link starts, in years from 1."
    )
