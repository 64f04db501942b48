"""`inspect` and `init`, and the reading options that every command shares."""

import json
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cdrtest.cli.flags import Flag, flag_group
from cdrtest.cli.terminal import note, say, show
from cdrtest.errors import InputError, suggest

if TYPE_CHECKING:
    from cdrtest.data import TriangleSet

app = typer.Typer()
DataFiles = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or a folder.")]
MOST_SHOWN = 12
"""Names, readings and findings listed in the terminal."""

_FLAGS: dict[str, Flag] = {
    "measure": (str, "paid|incurred", "What amounts are when the file does not say."),
    "incremental": (bool, None, "Amounts are the movements in each period."),
    "cumulative": (bool, None, "Amounts are totals to date."),
    "transactions": (bool, None, "Rows are dated movements on claims, to be summed."),
    "as_at": (str, "YEAR|DATE", "The latest valuation. Later cells are left out."),
    "sheet": (list[str], "NAME", "Read only this sheet. May be repeated."),
    "range": (list[str], "B4:L14", "Read only these cells, labels included."),
    "select": (list[str], "[KEY=]VALUE", "Keep only these triangles."),
    "column": (list[str], "ROLE=NAME", "What a column or block holds, as in paid=Zahlungen."),
    "key": (list[str], "NAME", "A column that tells triangles apart. May be repeated."),
    "decimal": (str, ".|,", "The decimal mark, where 1.234 could be either."),
    "date_order": (str, "dmy|mdy", "The order of day and month, where 01/02 could be either."),
    "year_end": (int, "MONTH", "The month, 1 to 12, in which the financial year ends."),
    "age_unit": (str, "years|quarters|months", "What ages count, where the file does not say."),
}


def _tidy(given: dict[str, Any]) -> None:
    names: dict[str, list[str]] = {}
    for pair in given.get("column", ()):
        role, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, as in --column paid='{pair}'.")
        names.setdefault(role.strip().lower(), []).append(name)
    if names:
        given["column"] = {role: "|".join(several) for role, several in names.items()}


with_reading_options = flag_group("reading", _FLAGS, _tidy)


@app.command()
@with_reading_options
def inspect(
    files: DataFiles,
    csv: Annotated[bool, typer.Option("--csv", help="Every observed cell, cumulative.")] = False,
    triangle: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this one.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how files are read: the triangles, each reading chosen, and the data checks."""
    from cdrtest.data import load
    from cdrtest.output import csv_text

    triangles = load(files, **reading)
    if triangle is not None:
        if triangle not in triangles.names:
            hint = suggest(triangle, triangles.names)
            raise InputError(f"There is no triangle '{triangle}'. {hint}")
        triangles = triangles.select(triangles.names == triangle)
    if csv:
        columns = ["triangle", "origin", "age", "paid", "incurred", "booked"]
        typer.echo(csv_text(triangles.cells().reindex(columns=columns)).encode(), nl=False)
        return
    _show_first(triangles)
    _show_readings(triangles)
    _show_checks(triangles)


def _some(names: list[str], most: int = MOST_SHOWN, mark: str = ", ") -> str:
    return mark.join(names[:most]) + f"{mark}and {len(names) - most:,} more" * (len(names) > most)


def _show_first(triangles: "TriangleSet") -> None:
    cells = triangles.select([0]).cells()
    origins = triangles.valuations()[:, 0]
    say(
        f"{len(triangles):,} triangle{'s' * (len(triangles) > 1)}, origins {origins[0]} to "
        f"{origins[-1]}, as at {triangles.last_valuation}: {_some(triangles.names.tolist())}\n"
    )
    for measure in triangles.amounts:
        if measure == "premium" or cells[measure].isna().all():
            continue
        table = cells.pivot(index="origin", columns="age", values=measure).rename(columns=str)
        if "premium" in cells:
            table.insert(0, "premium", cells.groupby("origin")["premium"].last())
        money = ",.0f" if cells[measure].abs().max() >= 1000 else ",.4g"
        title = f"{triangles.names[0]}: {measure}, cumulative, by age in years"
        show(table.reset_index(), title, dict.fromkeys(table.columns, money))
    if len(triangles) > 1:
        say("Show another with --triangle NAME, or all with --csv.\n")


def _show_readings(triangles: "TriangleSet") -> None:
    alike: dict[tuple[str, ...], list[str]] = {}
    for each in triangles.readings:
        facts = {
            "layout": each.layout,
            "measures": each.measures,
            "amounts": each.amounts,
            "time axis": each.time_axis,
            "as at": each.as_at,
        }
        lines = [f"{name}: {text}" for name, text in facts.items() if text]
        place = each.source + f" ({each.triangles})" * (len(triangles) > 1 and bool(each.triangles))
        alike.setdefault((*lines, *each.notes), []).append(place)
    for how, places in alike.items():
        say(_some(places, 3, "\n"))
        say("".join(f"  {line}\n" for line in how))


def _show_checks(triangles: "TriangleSet") -> None:
    from cdrtest.data.checks import check

    findings = check(triangles)
    if findings.empty:
        say("The data checks found nothing.")
        return
    counts = findings["check"].value_counts()
    say("Data checks: " + ", ".join(f"{name} ({count:,})" for name, count in counts.items()))
    # The rarest kinds come first, so that a slip is not lost among salvage receipts.
    rare = findings.sort_values("check", key=lambda kinds: kinds.map(counts), kind="stable")
    show(rare.head(MOST_SHOWN), formats={"origin": "d", "age": "d", "value": ",.8g"})


_STUDY = """\
# A cdrtest study. Run it with: cdrtest run {config}
# The files hold {count} of {measures}, as at {as_at}:
#   {names}

# Opening years to back-test: "all", "latest", or years such as "{recent}".
valuations = "all"
# The event is a CDR above this share of opening reserves. The first is the headline.
thresholds = [0.1]
# The first is the model under test, and any others are challengers. Choose from:
#   {forecasters}
forecasters = ["mw_normal"]

[[source]]
# Paths are relative to this file. Every reading option of `cdrtest inspect` can stand here.
{source}

[method]
# The variance of a step with one link: "mack" or "log_linear".
sigma_rule = "mack"
# Estimate factors from the latest diagonals only.
# window = 5
# Leave out the link from this age to the next.
# exclude = [{{ triangle = {first}, origin = {origin}, age = 1 }}]
# A fixed factor beyond the last age.
# tail = 1.02

[report]
# entity = "Example Insurance Ltd"
# unit = "EUR thousands"
# preparer = "A. Actuary"
# reviewer = "B. Validator"
"""


@app.command()
@with_reading_options
def init(
    files: DataFiles,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The config.")] = Path("study.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace the config.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a commented config for these files."""
    from cdrtest.data import load
    from cdrtest.output import write_files
    from cdrtest.study.roster import FORECASTERS

    if out.suffix.lower() != ".toml":
        raise InputError(f"--out {out} must end in .toml.")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Name another with --out, or replace it with --force.")
    triangles = load(files, **reading)
    source = {"files": [_path_from(out.parent, file) for file in files], **reading}
    text = _STUDY.format(
        config=_toml(out.name),
        count=f"{len(triangles):,} triangle{'s' * (len(triangles) > 1)}",
        measures=", ".join(triangles.amounts),
        as_at=triangles.last_valuation,
        names=_some([_toml(name) for name in triangles.names], 5),
        recent=f"{triangles.last_valuation - 3}-{triangles.last_valuation - 1}",
        forecasters=", ".join(FORECASTERS),
        source="\n".join(f"{name} = {_toml(value)}" for name, value in source.items()),
        first=_toml(triangles.names[0]),
        origin=triangles.first_origin,
    )
    write_files(out.parent, {out.name: text})
    note(f"Wrote {out}. Run it with: cdrtest run {out}")


def _path_from(folder: Path, file: Path) -> str:
    folder, file = folder.resolve(), file.absolute()
    # On Windows there is no relative path to another drive.
    return (Path(relpath(file, folder)) if file.drive == folder.drive else file).as_posix()


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
