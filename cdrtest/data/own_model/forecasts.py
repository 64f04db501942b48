"""Which layout a table of forecasts has."""

import numpy as np

from cdrtest.data.own_model.columns import (
    Found,
)
from cdrtest.data.own_model.draws import read_draws
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.own_model.statistics import (
    read_statistics_across,
    read_statistics_down,
    which_form,
)
from cdrtest.data.questions import AmbiguousInput, Choice
from cdrtest.errors import InputError
from cdrtest.options.own_model import Form


def read_forecasts(sheet: Sheet, form: Form | None, several_sheets: bool) -> Found:
    header = sheet.header
    for weights in sheet.numbers(header.all("weight")):
        if np.ptp(weights):
            raise InputError(f"{sheet.source}: export simulations of equal weight, not weighted.")
    summarised = bool(header.all("sd") or len(header.levels) > 1)
    if summarised and header.all("cdr") and not (form or header.has_outcomes):
        doubt = which_form(sheet, "normal" if header.all("sd") else "quantiles", "draws")
        cdr = header.all("cdr")[0]
        outcome = Choice(f"if '{cdr}' is what happened", {"column": {"actual": cdr}})
        raise AmbiguousInput(doubt.question, *doubt.choices, outcome)
    if form == "draws" or (header.all("simulation") and not summarised):
        return read_draws(sheet, several_sheets)
    if not summarised and (level := header.one("level")):
        return read_statistics_down(sheet, level, form, several_sheets)
    if summarised or header.levels or form:
        return read_statistics_across(sheet, form, several_sheets)
    return read_draws(sheet, several_sheets)
