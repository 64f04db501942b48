"""`inspect` and `init`, and the reading options that every command shares."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from cdrtest.errors import InputError

app = typer.Typer()

_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "measure": (str, "paid|incurred", "What amounts are when the file does not say."),
    "incremental": (bool, None, "Amounts are the movements in each period."),
    "cumulative": (bool, None, "Amounts are totals to date."),
    "transactions": (bool, None, "Rows are dated movements on claims, to be summed."),
    "as_at": (str, "YEAR|DATE", "The latest valuation. Later cells are left out."),
    "sheet": (list[str], "NAME", "Read only this sheet. May be repeated."),
    "range": (str, "B4:L14", "Read only these cells, labels included."),
    "column": (list[str], "ROLE=NAME", "What a column or block holds, as in paid=Zahlungen."),
    "key": (list[str], "NAME", "A column that tells triangles apart. May be repeated."),
    "decimal": (str, ".|,", "The decimal mark, where 1.234 could be either."),
    "date_order": (str, "dmy|mdy", "The order of day and month, where 01/02 could be either."),
    "year_end": (int, "MONTH", "The month, 1 to 12, in which the financial year ends."),
    "age_unit": (str, "years|quarters|months", "What ages count, where the file does not say."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading flags to a command, which gets those given as `reading`, fit for `load`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _FLAGS}
        reading = {name: value for name, value in given.items() if value or value == ""}
        if "column" in reading:
            reading["column"] = dict(map(_role_and_name, reading["column"]))
        command(**arguments, reading=reading)

    own = [p for p in signature(command, eval_str=True).parameters.values() if p.name != "reading"]
    for name, (kind, metavar, text) in _FLAGS.items():
        flag = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        hint = Annotated[kind | None, flag]  # type: ignore[valid-type]
        own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint))
    run.__signature__ = signature(command).replace(parameters=own)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in own}
    return run


def _role_and_name(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise InputError(f"--column takes ROLE=NAME, as in --column paid='{text}'.")
    return role.strip().lower(), name
