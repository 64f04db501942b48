"""Which tables of the files are read, and an account of what was and was not used."""

from collections.abc import Sequence
from typing import Any

from cdrtest.data.own_model.columns import NO_FORECASTS, Found
from cdrtest.data.own_model.outcomes import Outcomes
from cdrtest.data.own_model.sheets import (
    Header,
    Sheet,
    headers,
    named_columns,
    open_sheet,
)
from cdrtest.data.parse.vocabulary import fold
from cdrtest.data.triangles import Reading
from cdrtest.errors import InputError, suggest
from cdrtest.options.own_model import OWN_ROLES, SHARED_ROLES, OwnModelOptions
from cdrtest.options.reading import ReadOptions


def find_sheets(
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


def refuse_stray_columns(
    parts: Sequence[Found | Outcomes], reading: ReadOptions, triangles: bool
) -> None:
    """Beside triangles, a name in one of their roles may be meant for them alone."""
    headings = [heading for part in parts for heading in part.sheet.header.roles]
    lines = {label for part in parts for line in set(part.cases["line"]) for label in line}
    for role, name in [*named_columns(reading), *(("key", name) for name in reading.key)]:
        if triangles and role not in OWN_ROLES:
            continue
        if role not in (*OWN_ROLES, *SHARED_ROLES, "key"):
            hint = suggest(role, OWN_ROLES)
            raise InputError(f"--column {role} applies to triangles, and none are given. {hint}")
        known = [*headings, *lines] if role in ("omit", "ignore") else headings
        if fold(name) not in map(fold, known):
            hint = suggest(name, dict.fromkeys(known))
            raise InputError(f"{parts[0].sheet.source}: there is no column '{name}'. {hint}")


def unused_parts(sheets: Sequence[Sheet], unread: Sequence[Reading]) -> list[str]:
    """A sentence for each thing not used, naming all the sheets that it was on."""
    places: dict[str, list[str]] = {}
    for sheet in sheets:
        omitted = sheet.header.all("ignore")
        columns = [h for h in sheet.table.columns if h not in sheet.used and h not in omitted]
        unused = ["columns not used: " + ", ".join(columns)] if columns else []
        for notice in [*sheet.notices, *unused]:
            places.setdefault(notice, []).append(sheet.source)
    passed = [f"Not read: {'; '.join(each.source for each in unread)}."] if unread else []
    return [f"In {'; '.join(where)}, {notice}." for notice, where in places.items()] + passed


def reading_of(sheet: Sheet, found: list[Found], results: list[Outcomes]) -> Reading:
    forecasts = [part for part in found if part.sheet is sheet]
    outcomes = [part for part in results if part.sheet is sheet]
    held = [f"forecasts ({part.form})" for part in forecasts] + ["outcomes" for _ in outcomes]
    years = (forecasts[0] if forecasts else outcomes[0]).cases["valuation"]
    return Reading(
        sheet.source,
        forecasts[0].layout if forecasts else "a row for each line and valuation",
        " and ".join(held),
        time_axis=f"opening valuations {years.min()} to {years.max()}",
        notes=tuple(dict.fromkeys(sheet.notes)),
    )
