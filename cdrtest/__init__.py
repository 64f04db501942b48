"""Back-test forecasts of the one-year claims development result (CDR)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cdrtest.errors import InputError

if TYPE_CHECKING:
    from cdrtest.data import TriangleSet, load
    from cdrtest.study.engine.backtest import backtest
    from cdrtest.study.engine.outlook import cdr
    from cdrtest.validation import score

__all__ = ["InputError", "TriangleSet", "backtest", "cdr", "load", "score"]
_HOMES = {
    "TriangleSet": "data",
    "load": "data",
    "backtest": "study.engine.backtest",
    "cdr": "study.engine.outlook",
    "score": "validation",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `cdrtest --help` does not wait for pandas.
    if name not in _HOMES:
        raise AttributeError(f"module 'cdrtest' has no attribute {name!r}")
    return getattr(import_module(f"cdrtest.{_HOMES[name]}"), name)
