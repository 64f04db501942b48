"""A user's table as a sample, or as log-likelihoods that were fitted elsewhere."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from cdrtest.arrays import Bools, Floats
from cdrtest.errors import InputError, suggest
from cdrtest.selection.observations import Observations, Weights
from cdrtest.selection.record import Basis, Fit

# Each role, and the other headers that it goes by.
SAMPLE = {
    "value": ("loss", "losses", "amount", "claims", "count", "severity", "x", "z"),
    "censored": ("right_censored", "is_censored", "censoring", "censor", "cens"),
    "uncensored": (),
    "limit": ("policy_limit",),
    "lower": (),
    "upper": (),
    "truncation": ("deductible", "truncated_below", "left_truncation", "truncated_at"),
    "truncated_above": ("right_truncation",),
    "weight": ("weights", "frequency"),
    "exposure": (),
}
FITTED = {
    "log_likelihood": ("loglik", "log_lik", "loglikelihood", "logl", "ll"),
    "model": ("name", "candidate"),
    "k": ("parameters",),
    "n": (),
    "data": ("observations", "basis", "data_basis", "dataset", "data_hash"),
    "censoring": ("treatment",),
    "converged": (),
    "tail_ok": (),
}
ROLES = SAMPLE | FITTED
HEADERS = tuple(name for role, others in ROLES.items() for name in (role, *others))


class Table(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def columns(self) -> list[str]: ...
    def __len__(self) -> int: ...
    def find(self, name: str) -> str | None: ...
    def require(self, name: str) -> str: ...
    def numbers(self, name: str) -> Floats: ...
    def texts(self, name: str) -> Any: ...
    def flags(self, name: str) -> Bools: ...
    def place(self, row: int) -> str: ...


def roles(table: Table, named: Mapping[str, str]) -> dict[str, str]:
    """The column that plays each role. A log-likelihood column makes it a table of fits."""
    for role in named.keys() - ROLES.keys():
        raise InputError(f"--column: there is no role '{role}'. {suggest(role, ROLES)}")
    found = {role: table.require(name) for role, name in named.items()}

    def matches(role: str) -> list[str]:
        columns = dict.fromkeys(map(table.find, (role, *ROLES[role])))
        return [column for column in columns if column and column not in found.values()]

    fitted = "log_likelihood" in found or matches("log_likelihood")
    for role in FITTED if fitted else SAMPLE:
        columns = [] if role in found else matches(role)
        if len(columns) > 1:
            raise InputError(
                f"{table.source}: the {role} could be {' or '.join(columns)}."
                f" Say which with --column {role}=NAME."
                + " If one counts repeats, add --column weight=NAME."
                * (role == "value")
            )
        if columns:
            found[role] = columns[0]
    if not found and len(table.columns) == 1:
        found["value"] = table.columns[0]
    grouped = found.keys() & {"lower", "upper"}
    if grouped and "value" in found:
        raise InputError(
            f"{table.source}: give a value column, or lower and upper, not both. If"
            f" '{found['value']}' counts the values in a band, use --column weight=NAME."
        )
    for role in ("model", "k") if fitted else ("lower", "upper") if grouped else ("value",):
        if role not in found:
            raise InputError(
                f"{table.source}: no {role} column among {', '.join(table.columns[:20])}."
                f" Name it with --column {role}=NAME."
            )
    return found


def sample(
    table: Table, columns: Mapping[str, str], weights: Weights | None, description: str
) -> Observations:
    def numbers(role: str, blank: float) -> Floats:
        values = table.numbers(columns[role]) if role in columns else np.full(len(table), np.nan)
        return np.where(np.isnan(values), blank, values)

    if "value" in columns:
        lower = upper = numbers("value", np.nan)
    else:
        lower, upper = numbers("lower", -np.inf), numbers("upper", np.inf)
    limit = numbers("limit", np.inf)
    for row in np.flatnonzero(lower > limit)[:1].tolist():
        raise InputError(f"{table.place(row)}: the value is above its limit. Cap it at the limit.")
    censored = lower == limit
    if "censored" in columns:
        censored = table.flags(columns["censored"])
    elif "uncensored" in columns:
        censored = ~table.flags(columns["uncensored"])
    return Observations.of(
        lower,
        np.where(censored, np.inf, upper),
        truncated_below=numbers("truncation", -np.inf),
        truncated_above=numbers("truncated_above", np.inf),
        exposure=numbers("exposure", np.nan if "exposure" in columns else 1),
        weight=numbers("weight", np.nan if "weight" in columns else 1),
        weights=weights,
        description=description,
        place=table.place,
    )


def fitted(
    table: Table, columns: Mapping[str, str], n: float | None, n_counts: str, description: str
) -> list[Fit]:
    def cells(role: str, read: Callable[[str], Any], absent: Any) -> list[Any]:
        return list(read(columns[role]).tolist()) if role in columns else [absent] * len(table)

    if (n is None) == ("n" not in columns):
        raise InputError(f"{table.source}: give the BIC's n once, as a column n or with --n.")
    fits = []
    for row, (name, log_likelihood, k, size, data, censoring, converged, tail_ok) in enumerate(
        zip(
            cells("model", table.texts, ""),
            cells("log_likelihood", table.numbers, None),
            cells("k", table.numbers, None),
            cells("n", table.numbers, n),
            cells("data", table.texts, description),
            cells("censoring", table.texts, "not stated"),
            cells("converged", table.flags, True),
            cells("tail_ok", table.flags, None),
            strict=True,
        )
    ):
        shown = log_likelihood if np.isfinite(log_likelihood) else None
        for fine, fault in (
            (name, "the model has no name"),
            (k >= 0 and k % 1 == 0, "k must be a whole number of free parameters"),
            (1 < size < np.inf, "n must be a number above 1"),
            (shown is not None or not converged, "give the log-likelihood, or converged = no"),
        ):
            if not fine:
                raise InputError(f"{table.place(row)}: {fault}.")
        failure = "" if converged else "it did not converge"
        fits.append(
            Fit(name, Basis(data, censoring, size, n_counts), shown, int(k), failure, tail_ok)
        )
    return fits
