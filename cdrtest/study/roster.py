"""The forecasters by name. Each is imported when it is used, which keeps `--help` quick."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from cdrtest.errors import InputError, suggest

if TYPE_CHECKING:
    from cdrtest.forecasters.protocol import Forecaster
    from cdrtest.options.settings import Settings
    from cdrtest.study.engine.inputs import Books

    SetUp = Callable[[Settings, Books], Forecaster]


def built_in(place: str) -> SetUp:
    def set_up(settings: Settings, books: Books) -> Forecaster:
        kind = resolve_name(f"cdrtest.forecasters.{place}")
        made: Forecaster = kind.for_study(settings, books) if hasattr(kind, "for_study") else kind()
        return made

    return set_up


def _standard_formula(settings: Settings, books: Books) -> Forecaster:
    from cdrtest.study.segments import standard_formula

    return standard_formula(settings, books.all)


def _external(settings: Settings, books: Books) -> Forecaster:
    from cdrtest.forecasters.external import External

    return External(books.own)


def _recalibrated(settings: Settings, books: Books) -> Forecaster:
    from cdrtest.study.capital.remedy import recalibrated

    return recalibrated(settings, books)


FORECASTERS: dict[str, SetUp] = {
    "mw_normal": built_in("merz_wuthrich:MwNormal"),
    "mw_lognormal": built_in("merz_wuthrich:MwLognormal"),
    "mw_t": built_in("merz_wuthrich:MwT"),
    "mack_bootstrap": built_in("bootstrap:MackBootstrap"),
    "odp_bootstrap": built_in("bootstrap:OdpBootstrap"),
    "standard_formula": _standard_formula,
    "external": _external,
    "recalibrated": _recalibrated,
    "calibrated": built_in("learned.calibrated:Calibrated"),
    "industry": built_in("industry:Industry"),
}


def set_up(name: str, settings: Settings, books: Books) -> Forecaster:
    """A fresh forecaster, which has learned nothing from any other run."""
    if name in settings.instances:
        if name in FORECASTERS:
            raise InputError(f"forecasters: '{name}' is taken. Give yours another name.")
        instance: Forecaster = deepcopy(settings.instances[name])
        return instance
    if name not in FORECASTERS:
        raise InputError(f"forecasters: no forecaster '{name}'. {suggest(name, FORECASTERS)}")
    return FORECASTERS[name](settings, books)
