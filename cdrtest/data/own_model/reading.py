"""Read the forecasts and the outcomes, and bring them to the same lines, years and unit."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.data.own_model import conventions
from cdrtest.data.own_model.columns import Found
from cdrtest.data.own_model.converting import as_cdr
from cdrtest.data.own_model.forecasts import read_forecasts
from cdrtest.data.own_model.inventory import (
    find_sheets,
    reading_of,
    refuse_stray_columns,
    unused_parts,
)
from cdrtest.data.own_model.labels import year_heading
from cdrtest.data.own_model.model import ANY_BASIS, CASE, MOVEMENT, Forecasts, OwnModel
from cdrtest.data.own_model.names import Line, match_names, totals_among
from cdrtest.data.own_model.outcomes import Outcomes, read_outcomes
from cdrtest.data.own_model.sheets import (
    Sheet,
    files_of,
    named_columns,
)
from cdrtest.data.own_model.totals import check_outcome_totals, check_simulations
from cdrtest.data.parse.vocabulary import fold
from cdrtest.errors import InputError, suggest
from cdrtest.options.own_model import OwnModelOptions
from cdrtest.options.reading import ReadOptions

BASES = ("paid", "incurred", "incurred_ibnr", "booked")
OWN_BASIS = "own"


def read_own_model(
    options: OwnModelOptions,
    names: Collection[str] | None = None,
    reading: ReadOptions | None = None,
) -> OwnModel | None:
    """The user's forecasts and outcomes, or None if `options` names neither.

    Parameters
    ----------
    options
        `external` and `outcomes`, each a path or a DataFrame, and their conventions.
    names
        The study's triangles, if it has any. Lines take these names.
    reading
        Gives `column`, `key` and `decimal`; and `sheet`, where there are no triangles.

    Examples
    --------
    >>> table = pd.DataFrame({"valuation": [2021], "sd": [8], "opening_reserve": 90, "actual": 5})
    >>> read_own_model(OwnModelOptions(external=table)).outcomes["cdr"].tolist()
    [5.0]
    """
    external: Any = options.external
    if isinstance(external, OwnModel):
        return external
    _refuse_idle_options(options)
    if external is None and options.outcomes is None:
        return None
    reading = reading or ReadOptions()
    if names is not None:
        reading = reading.model_copy(update={"sheet": ()})
    of_forecasts, of_outcomes, unread = find_sheets(options, reading)
    sheets = list(dict.fromkeys(of_forecasts + of_outcomes))
    found = [read_forecasts(s, options.external_form, len(of_forecasts) > 1) for s in of_forecasts]
    results = [read_outcomes(s, options, len(of_outcomes) > 1) for s in of_outcomes]
    refuse_stray_columns([*found, *results], reading, names is not None)
    _date_by_opening(found, results, options, names is not None)

    notices: list[str] = []
    keys: dict[str, dict[str, str]] = {}
    outcomes = forecasts = None
    if results:
        outcomes = _named(results, names, "triangle", reading, keys)
        outcomes = check_outcome_totals(outcomes, notices)
    if found:
        known = names if names is not None or outcomes is None else set(outcomes["triangle"])
        what = "line in the outcomes is called" if names is None else "triangle"
        forecasts = _joined(found, _named(found, known, what, reading, keys), options)
        forecasts = as_cdr(
            forecasts, found, outcomes, results[0].sheet if results else None, options
        )
        forecasts = check_simulations(forecasts, notices)
    if outcomes is not None:
        outcomes = _on_bases(outcomes, forecasts) if outcomes["cdr"].notna().any() else None
    if forecasts:
        _refuse_stray_bases(forecasts, outcomes)
        columns = [*CASE, "opening_reserve", "total", "covers", "run"]
        forecasts = replace(forecasts, cases=forecasts.cases[columns])
    elif outcomes is None:
        raise InputError(f"{sheets[0].source}: there are opening reserves, but no outcomes.")
    return OwnModel(
        forecasts,
        outcomes,
        pd.DataFrame(list(keys.values()), pd.Index(keys, dtype=str), dtype=str).fillna(""),
        (*(reading_of(sheet, found, results) for sheet in sheets), *unread),
        (*notices, *unused_parts(sheets, unread)),
        tuple(dict.fromkeys(files_of(external) + files_of(options.outcomes))),
    )


def _refuse_idle_options(options: OwnModelOptions) -> None:
    for name in OwnModelOptions.model_fields:
        file, _, setting = name.partition("_")
        given = setting and file in ("external", "outcomes") and getattr(options, name) is not None
        if given and options.external is None and getattr(options, file) is None:
            raise InputError(f"--{file}-{setting} applies to a file that you give with --{file}.")


def _date_by_opening(
    found: list[Found], results: list[Outcomes], options: OwnModelOptions, triangles: bool
) -> None:
    """A bare year is taken as the opening one only where nothing could then be out of step."""
    together = {part.sheet for part in found} & {part.sheet for part in results}
    for outcome in results:
        shared = outcome.sheet in together and not options.outcomes_years
        option = "external_years" if shared else "outcomes_years"
        back = conventions.years_back(outcome.sheet, options, option)
        if back is None and (triangles or (found and outcome.sheet not in together)):
            raise _which_years(outcome.sheet, option)
        outcome.cases["valuation"] -= back or 0
    years = {year for outcome in results for year in outcome.cases["valuation"]}
    for part in found:
        shared = part.sheet in together and not options.external_years
        option = "outcomes_years" if shared else "external_years"
        back = conventions.years_back(part.sheet, options, option)
        if back is None and not (years and years <= set(part.cases["valuation"])):
            raise _which_years(part.sheet, "external_years")
        part.cases["valuation"] -= back or 0


def _which_years(sheet: Sheet, option: str) -> InputError:
    doubt = f"{sheet.source}: '{year_heading(sheet)}' could be the opening or the closing year."
    return conventions.which_years(doubt, option)


def _named(
    parts: Sequence[Found | Outcomes],
    known: Collection[str] | None,
    what: str,
    reading: ReadOptions,
    keys: dict[str, dict[str, str]],
) -> pd.DataFrame:
    """The cases of all the sheets, with each one's name and place. `keys` gains their labels."""
    ignored = {fold(name) for role, name in named_columns(reading) if role in ("omit", "ignore")}
    frames = []
    headings: dict[Line, list[str]] = {}
    for part in parts:
        places = [part.sheet.table.place(row) for row in part.cases["row"]]
        frames.append(part.cases.assign(place=places))
        headings |= dict.fromkeys(part.cases["line"], part.keys or ["line"])
    cases = pd.concat(frames, ignore_index=True)
    left_out = {line for line in headings if ignored.intersection(map(fold, line))}
    if left_out:
        parts[0].sheet.notes.append("left out: " + ", ".join(sorted(map("/".join, left_out))))
        cases = cases[[line not in left_out for line in cases["line"]]]
    if cases.empty:
        raise InputError(f"{parts[0].sheet.source}: there are no figures to read.")
    lines = cases.drop_duplicates("line")
    names = match_names(dict(zip(lines["line"], lines["place"], strict=True)), known, what)
    totals = totals_among(names)
    for line, name in names.items():
        if name not in keys:
            columns = list(next(iter(keys.values()), ()))
            columns = columns if len(columns) == len(line) else headings[line]
            keys[name] = dict(zip(columns, line, strict=False))
    cases["triangle"] = pd.array([names[line] for line in cases["line"]], dtype=str)
    cases["total"] = [line in totals for line in cases["line"]]
    for place in cases["place"][cases.duplicated(CASE)][:1]:
        forecasts = isinstance(parts[0], Found)
        kind = "forecast" if forecasts else "outcome"
        sheet = "--external-sheet" if forecasts else "--outcomes-sheet"
        raise InputError(
            f"{place}: this {kind} is given twice. Remove one, or choose a sheet with {sheet}."
        )
    return cases


def _joined(found: list[Found], cases: pd.DataFrame, options: OwnModelOptions) -> Forecasts:
    first = found[0]
    for part in found[1:]:
        if part.form != first.form or not np.array_equal(part.levels, first.levels):
            raise InputError(
                f"{first.sheet.source} and {part.sheet.source} give forecasts in different forms. "
                "Make them alike, or choose one with --external-sheet."
            )
    values = [each for part in found for each in part.values]
    role = first.sheet.header.roles.get(year_heading(first.sheet) or "")
    dated = bool(options.external_years) or role in ("opening_valuation", "closing_valuation")
    kept = [values[row] for row in cases.index]
    return Forecasts(first.form, cases.reset_index(drop=True), kept, first.levels, dated)


def _on_bases(outcomes: pd.DataFrame, forecasts: Forecasts | None) -> pd.DataFrame:
    """Outcomes with no basis judge the forecasts on each of theirs. Later forecasts get a row."""
    if (outcomes["basis"] == ANY_BASIS).all():
        bases = sorted(set(forecasts.cases["basis"])) if forecasts else [ANY_BASIS]
        outcomes = pd.concat(outcomes.assign(basis=basis or OWN_BASIS) for basis in bases)
    if forecasts:
        cases = forecasts.cases
        ahead = cases["valuation"] > outcomes["valuation"].max()
        ahead &= cases["triangle"].isin(outcomes["triangle"])
        later = cases.loc[ahead, [*CASE, "opening_reserve"]]
        if (later["basis"] == ANY_BASIS).all():
            later = later.drop(columns="basis").merge(
                outcomes[["triangle", "basis"]].drop_duplicates()
            )
        outcomes = pd.concat([outcomes, later])
    return outcomes[CASE + MOVEMENT].reset_index(drop=True)


def _refuse_stray_bases(forecasts: Forecasts, outcomes: pd.DataFrame | None) -> None:
    """A file may cover bases that the study does not test, but a stray name is a slip."""
    known = [*BASES, *(() if outcomes is None else outcomes["basis"].unique())]
    cases = forecasts.cases
    stray = cases[~cases["basis"].isin([ANY_BASIS, *known])]
    for place, basis in stray[["place", "basis"]].head(1).to_numpy():
        raise InputError(f"{place}: no basis '{basis}'. {suggest(basis, known)}")
