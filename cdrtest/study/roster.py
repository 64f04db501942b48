"""The forecasters by name, and how each is set up for a study."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cdrtest.data import read_table
from cdrtest.errors import InputError, suggest
from cdrtest.forecasters.bootstrap import MackBootstrap, OdpBootstrap
from cdrtest.forecasters.external import COLUMNS, External
from cdrtest.forecasters.merz_wuthrich import MwLognormal, MwNormal, MwT
from cdrtest.forecasters.protocol import Forecaster
from cdrtest.forecasters.standard_formula import StandardFormula

if TYPE_CHECKING:
    from cdrtest.options.settings import Settings
    from cdrtest.study.engine.books import Book


def standard_formula(settings: Settings, books: Sequence[Book]) -> StandardFormula:
    if not settings.segments:
        raise InputError(
            "standard_formula needs each triangle's Solvency II segment, 1 to 12. "
            "Give --segment NAME=NUMBER, or a [segments] table in the config."
        )
    segments: dict[str, int] = {}
    known = {"*"}
    for book in books:
        names = book.triangles.names.to_numpy(object)
        labels = np.column_stack([book.triangles.keys.to_numpy(object), names])
        known.update(labels.ravel())
        segments.update(dict.fromkeys(names, settings.segments.get("*", 0)))
        for column in labels.T:  # the triangle's own name comes last, and so prevails
            for label, segment in settings.segments.items():
                segments.update(dict.fromkeys(names[column == label], segment))
    for label in settings.segments.keys() - known:
        raise InputError(f"segments: nothing is named '{label}'. {suggest(label, sorted(known))}")
    return StandardFormula(segments)


def _external(settings: Settings, books: Sequence[Book]) -> External:
    if settings.external is None:
        raise InputError("The external forecaster needs its file: give --external FILE.")
    names = {name for book in books for name in book.triangles.names.tolist()}
    bases = sorted({basis for book in books for basis in book.bases(settings.bases)})
    table = read_table(settings.external, expect=COLUMNS, decimal=settings.decimal)
    return External(table, settings.external_form, names, bases)


def _calibrated(settings: Settings, books: Sequence[Book]) -> Forecaster:
    from cdrtest.forecasters.learned.calibrated import Calibrated

    return Calibrated()


def _industry(settings: Settings, books: Sequence[Book]) -> Forecaster:
    from cdrtest.forecasters.industry import Industry

    return Industry()


FORECASTERS: dict[str, Callable[[Settings, Sequence[Book]], Forecaster]] = {
    "mw_normal": lambda *_: MwNormal(),
    "mw_lognormal": lambda *_: MwLognormal(),
    "mw_t": lambda *_: MwT(),
    "mack_bootstrap": lambda settings, _: MackBootstrap(settings.draws, settings.seed),
    "odp_bootstrap": lambda settings, _: OdpBootstrap(settings.draws, settings.seed),
    "standard_formula": standard_formula,
    "external": _external,
    "calibrated": _calibrated,
    "industry": _industry,
}


def set_up(settings: Settings, books: Sequence[Book]) -> dict[str, Forecaster]:
    for name in settings.forecasters:
        if name not in FORECASTERS:
            raise InputError(f"forecasters: no forecaster '{name}'. {suggest(name, FORECASTERS)}")
    return {name: FORECASTERS[name](settings, books) for name in settings.forecasters}
