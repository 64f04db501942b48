"""The command line. Commands import their work when called, which keeps `--help` quick."""

import sys

import typer

from cdrtest.cli import backtest, cdr, pack, reading, register, score, select, serve
from cdrtest.errors import InputError

app = typer.Typer(
    help="Back-test forecasts of the one-year claims development result (CDR).",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (backtest, cdr, pack, reading, score, select, register, serve):
    app.add_typer(module.app)


def main() -> None:
    try:
        app(prog_name="cdrtest")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
