"""Read the forecasts and the outcomes, and bring them to the same lines, years and unit."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.data.own_model import conventions
from cdrtest.data.own_model.converting import as_cdr
from cdrtest.data.own_model.forecasts import NO_FORECASTS, TWICE, Found, read_forecasts
from cdrtest.data.own_model.labels import year_heading
from cdrtest.data.own_model.model import ANY_BASIS, CASE, MOVEMENT, Forecasts, OwnModel
from cdrtest.data.own_model.names import Line, match_names, totals_among
from cdrtest.data.own_model.outcomes import Outcomes, read_outcomes
from cdrtest.data.own_model.sheets import Header, Sheet, headers, named_columns, open_sheet
from cdrtest.data.own_model.totals import check_outcome_totals, check_simulations
from cdrtest.data.parse.vocabulary import fold
from cdrtest.data.triangles import Reading
from cdrtest.errors import InputError, suggest
from cdrtest.options.own_model import OWN_ROLES, OwnModelOptions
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
    of_forecasts, of_outcomes, unread = _find_sheets(options, reading)
    sheets = list(dict.fromkeys(of_forecasts + of_outcomes))
    _refuse_stray_columns(sheets, reading)
    found = [read_forecasts(s, options.external_form, len(of_forecasts) > 1) for s in of_forecasts]
    results = [read_outcomes(s, options, len(of_outcomes) > 1) for s in of_outcomes]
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
        (*(_reading(sheet, found, results) for sheet in sheets), *unread),
        tuple(notices),
        tuple(dict.fromkeys(x for x in (external, options.outcomes) if isinstance(x, Path))),
    )


def _refuse_idle_options(options: OwnModelOptions) -> None:
    for name in OwnModelOptions.model_fields:
        file, _, setting = name.partition("_")
        given = setting and file in ("external", "outcomes") and getattr(options, name) is not None
        if given and options.external is None and getattr(options, file) is None:
            raise InputError(f"--{file}-{setting} applies to a file that you give with --{file}.")


def _refuse_stray_columns(sheets: Sequence[Sheet], reading: ReadOptions) -> None:
    headings = [heading for sheet in sheets for heading in sheet.header.roles]
    for role, name in named_columns(reading):
        if role in OWN_ROLES and fold(name) not in map(fold, headings):
            hint = suggest(name, dict.fromkeys(headings))
            raise InputError(f"{sheets[0].source}: there is no column '{name}'. {hint}")


def _find_sheets(
    options: OwnModelOptions, reading: ReadOptions
) -> tuple[list[Sheet], list[Sheet], list[Reading]]:
    """The tables of forecasts, those of outcomes, and the rest. A table may be in both lists."""

    def search(source: Any, sheet: str | None) -> list[Header]:
        if source is None:
            return []
        found = headers(
            source, reading.model_copy(update={"sheet": (sheet,)}) if sheet else reading
        )
        if not found:
            raise InputError(f"{getattr(source, 'name', 'DataFrame')}: there is no table in it.")
        return found

    first = search(options.external, options.external_sheet)
    second = search(options.outcomes, options.outcomes_sheet)
    if options.outcomes is None and options.outcomes_sheet:
        second = search(options.external, options.outcomes_sheet)
    forecasts = [header for header in first if header.has_forecasts]
    if first and not forecasts:
        if all(header.has_outcomes for header in first) or len(first) > 1:
            raise InputError(f"{first[0].grid.source}: {NO_FORECASTS}")
        forecasts = first
    # An export may hold its simulations and a summary of them. The simulations say more.
    if options.external_form in (None, "draws"):
        forecasts = [header for header in forecasts if header.all("simulation")] or forecasts
    else:
        forecasts = [header for header in forecasts if not header.all("simulation")] or forecasts
    outcomes = [header for header in second or first if header.has_outcomes] or second[:1]
    sheets = {header: open_sheet(header, reading) for header in dict.fromkeys(forecasts + outcomes)}
    read = {header.grid.source for header in sheets}
    unread = dict.fromkeys(h.grid.source for h in first + second if h.grid.source not in read)
    return (
        [sheets[header] for header in forecasts],
        [sheets[header] for header in outcomes],
        [Reading(source, "passed over") for source in unread],
    )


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
    ignored = {fold(name) for role, name in named_columns(reading) if role == "ignore"}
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
        twice = TWICE if isinstance(parts[0], Found) else "this outcome is given twice. Remove one."
        raise InputError(f"{place}: {twice}")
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


def _reading(sheet: Sheet, found: list[Found], results: list[Outcomes]) -> Reading:
    forecasts = [part for part in found if part.sheet is sheet]
    outcomes = [part for part in results if part.sheet is sheet]
    held = [f"forecasts ({part.form})" for part in forecasts] + ["outcomes" for _ in outcomes]
    years = (forecasts[0] if forecasts else outcomes[0]).cases["valuation"]
    notes = list(dict.fromkeys(sheet.notes))
    if unused := [heading for heading in sheet.table.columns if heading not in sheet.used]:
        notes.append("columns not used: " + ", ".join(unused))
    return Reading(
        sheet.source,
        forecasts[0].layout if forecasts else "a row for each line and valuation",
        " and ".join(held),
        time_axis=f"opening valuations {years.min()} to {years.max()}",
        notes=tuple(notes),
    )
