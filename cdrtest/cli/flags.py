"""Groups of flags that several commands share, each declared once."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]
Flag = tuple[Any, str | None, str]
"""The type, the placeholder and the help."""
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Data files, a folder, or a study's config.")
]


def flag_group(
    argument: str, flags: Mapping[str, Flag], tidy: Callable[[dict[str, Any]], None]
) -> Callable[[Command], Command]:
    """A decorator that adds the flags to a command, which gets those given as one `argument`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in flags}
            given = {name: x for name, x in values.items() if x is not None and x is not False}
            tidy(given)
            command(**arguments, **{argument: given})

        own = [p for p in signature(command).parameters.values() if p.name != argument]
        for name, (kind, metavar, text) in flags.items():
            flag = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
            hint = Annotated[kind | None, flag]  # type: ignore[valid-type]
            own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint))
        run.__signature__ = signature(command).replace(parameters=own)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in own}
        return run

    return decorate


def _tidy_model(given: dict[str, Any]) -> None:
    if "segment" in given:
        pairs = (text.rpartition("=") for text in given.pop("segment"))
        given["segments"] = {name or "*": number for name, _, number in pairs}
    if "external" in given and "external" not in given.setdefault("forecaster", []):
        given["forecaster"].insert(0, "external")


with_model_options = flag_group(
    "model",
    {
        "threshold": (
            list[str],
            "SHARE",
            "Of the opening reserve; 0.1 by default. May be repeated.",
        ),
        "forecaster": (
            list[str],
            "NAME",
            "mw_normal (the default), mw_lognormal, mw_t, mack_bootstrap, odp_bootstrap, "
            "standard_formula, external, calibrated or industry. May be repeated.",
        ),
        "basis": (list[str], "NAME", "paid, incurred or booked. By default the first two."),
        "sigma_rule": (str, "mack|log_linear", "For a step that has a single link."),
        "window": (int, "N", "Estimate from the last N diagonals only."),
        "exclude": (list[str], "[TRIANGLE:]ORIGIN:AGE", "Leave out the link from this age."),
        "tail": (str, "FACTOR|implied", "A tail factor; none by default."),
        "segment": (list[str], "[NAME=]1..12", "The Solvency II segment of a triangle, or of all."),
        "external": (Path, "FILE", "Test your own model's forecasts."),
        "external_form": (str, "normal|quantiles|draws", "Where that file holds more than one."),
        "draws": (int, "N", "For the bootstraps; 10,000 by default."),
        "seed": (int, "N", "For the bootstraps; 0 by default."),
    },
    _tidy_model,
)
