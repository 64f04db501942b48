"""Next year's risk, from each triangle's latest diagonal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data import load
from cdrtest.errors import InputError
from cdrtest.forecasters.opening import Opening
from cdrtest.options.settings import Settings, settings_from
from cdrtest.reserving.chain_ladder import risk
from cdrtest.study.engine.backtest import CASE, Progress, Teacher, count_reasons
from cdrtest.study.engine.books import Book, check_links
from cdrtest.study.engine.forecasting import LEVELS, admit, describe, distributions, exceedance
from cdrtest.study.engine.rows import Labels, Rows
from cdrtest.study.roster import set_up, standard_formula

RISK = ("reserve", "mw_sd", "process_sd", "estimation_sd", "mack_se")
FORECAST_COLUMNS = (
    *(*CASE, *RISK, "mean", "sd", "threshold", "probability", *LEVELS, "usp"),
    *("probability_error", "sd_error", "q995_error"),
)


@dataclass(frozen=True, eq=False)
class Outlook:
    forecasts: pd.DataFrame
    """One row a triangle, basis, forecaster and threshold. `usp` is the Annex XVII parameter."""
    origins: pd.DataFrame
    """Reserve, Merz-Wüthrich sd and Mack's standard error by origin."""
    run_off: pd.DataFrame
    """The Merz-Wüthrich sd of the CDR in each future `year`; their squares sum to Mack's."""
    exclusions: pd.DataFrame
    caveats: list[str]

    def table(self) -> pd.DataFrame:
        """Each forecast's origins, then its total, with one probability column a threshold."""
        first, *others = self.forecasts["threshold"].unique()
        at = dict(iter(self.forecasts.groupby("threshold")))
        totals = at[first].assign(
            origin="total",
            **{f"probability_{t:g}": at[t]["probability"].to_numpy() for t in others},
        )
        totals["order"] = np.arange(len(totals))
        origins = totals[[*CASE, "order"]].merge(self.origins).astype({"origin": str})
        # Only the Merz-Wüthrich forecasters have an sd for a single origin.
        origins["sd"] = origins["mw_sd"].where(origins["forecaster"].str.startswith("mw_"))
        table = pd.concat([origins, totals]).sort_values("order", kind="stable", ignore_index=True)
        lead = ["triangle", "basis", "origin", "reserve", "sd", "mack_se"]
        return table[[*lead, *totals.columns.drop([*lead, "order"])]]

    def require_forecasts(self, source: str) -> "Outlook":
        if self.forecasts.empty:
            raise InputError(
                f"{source}: nothing can be forecast ({count_reasons(self.exclusions)}). See how "
                "the data were read with `cdrtest inspect`; --as-at picks an earlier diagonal."
            )
        return self


def cdr(triangles: Any, **options: Any) -> Outlook:
    """Next year's risk for anything that `load` takes. The options are those of `backtest`."""
    book = Book(load(triangles))
    return run_outlook([book], settings_from(options)).require_forecasts(book.source)


def run_outlook(
    books: Sequence[Book], settings: Settings, progress: Progress = lambda _: None
) -> Outlook:
    if settings.threshold_on != "own":
        raise InputError("threshold_on applies to a back-test only; leave it out for a forecast.")
    check_links(books, settings.method)
    forecasters = set_up(settings, books)
    teacher = Teacher(books, settings, list(forecasters.values()))
    formula = standard_formula(settings, books) if settings.segments else None
    labels = Labels(books, (*FORECAST_COLUMNS, "origin", "year", "reason"))
    forecasts = Rows(FORECAST_COLUMNS, ["basis", "forecaster"])
    origins = Rows((*CASE[:3], "origin", *RISK), ["basis"])
    run_off = Rows((*CASE[:3], "year", "mw_sd"), ["basis"])
    ledger = Rows((*CASE, "reason", "reserve"), ["basis", "forecaster", "reason"])
    for places, opening in _latest_openings(books, settings, labels):
        teacher.teach_before(opening.valuation)
        case = {"valuation": opening.valuation, "basis": opening.basis}
        sound, by_origin = opening.fault < 0, _by_origin(opening)
        for age in reversed(range(len(opening.fit.latest))):
            held = sound & opening.fit.in_reserve[age]
            figures = {name: values[age, held] for name, values in by_origin.items()}
            origins.add(None, places[held], case | figures | {"origin": opening.valuation - age})
        for year, variance in enumerate(risk.yearly(opening.fit)):
            held = sound & (opening.fit.horizon > year)
            sd = (np.sqrt(variance) * opening.tail)[held]
            run_off.add(
                None, places[held], case | {"year": opening.valuation + 1 + year, "mw_sd": sd}
            )
        for name, forecaster in forecasters.items():
            progress(f"Next year, {opening.basis}, {name}")
            admitted, refusals = admit(forecaster, opening)
            for reason, refused in refusals:
                entry = {"forecaster": name, "reason": reason, "reserve": opening.reserve[refused]}
                ledger.add(None, places[refused], case | entry)
            for batch, distribution in distributions(forecaster, opening, admitted):
                part = opening.select(batch)
                usp = formula.specific_parameter(part) if formula else np.nan
                row = (
                    case | _totals(part) | describe(distribution) | {"forecaster": name, "usp": usp}
                )
                for threshold in settings.thresholds:
                    event = exceedance(distribution, threshold * part.reserve)
                    forecasts.add(None, places[batch], row | event | {"threshold": threshold})
    return Outlook(
        forecasts=forecasts.frame(labels, by_triangle=True),
        origins=origins.frame(labels, by_triangle=True),
        run_off=run_off.frame(labels, by_triangle=True),
        exclusions=ledger.frame(labels, by_triangle=True),
        caveats=[caveat for each in forecasters.values() for caveat in each.caveats()],
    )


def _latest_openings(
    books: Sequence[Book], settings: Settings, labels: Labels
) -> Iterator[tuple[Ints, Opening]]:
    """In order of valuation, each with its triangles' places in the study."""
    latest = [book.latest_valuations() for book in books]
    for year, k in sorted({(year, k) for k, years in enumerate(latest) for year in set(years)}):
        for block in books[k].blocks(int(year), settings.bases, settings.method):
            due = np.flatnonzero(latest[k][block.start + block.opening.chosen] == year)
            if len(due):
                opening = block.opening.select(due)
                yield labels.starts[k] + block.start + opening.chosen, opening


def _totals(opening: Opening) -> dict[str, Floats]:
    return {
        "reserve": opening.reserve,
        "mw_sd": opening.sd,
        "mack_se": opening.mack_se,
        **opening.sd_split,
    }


def _by_origin(opening: Opening) -> dict[str, Floats]:
    one_year = risk.one_year_by_origin(opening.fit)
    variances = {
        "mw_sd": one_year.total,
        "process_sd": one_year.process,
        "estimation_sd": one_year.estimation,
        "mack_se": risk.mack_by_origin(opening.fit),
    }
    errors = {name: np.sqrt(variance) * opening.tail for name, variance in variances.items()}
    return {"reserve": opening.reserve_by_origin, **errors}
