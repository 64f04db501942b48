"""The user's own model: a capital model's export, and the outcomes that judge it."""

from cdrtest.data.own_model.kinds import file_kind
from cdrtest.data.own_model.model import Forecasts, OwnModel
from cdrtest.data.own_model.reading import read_own_model
from cdrtest.data.own_model.review import refuse_other_amounts, review

__all__ = ["Forecasts", "OwnModel", "file_kind", "read_own_model", "refuse_other_amounts", "review"]
