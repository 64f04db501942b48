"""The user's own model: a capital model's export, and the outcomes that judge it.

`headers` finds the tables, `tidying` makes each plain, and `forecasts` and `outcomes` read them.
`names` and `years` match the two, `converting` brings the forecasts to the CDR, and `review` holds
them against the study. `reading` runs those steps.
"""

from cdrtest.data.own_model.kinds import file_kind
from cdrtest.data.own_model.model import Forecasts, OwnModel
from cdrtest.data.own_model.reading import read_own_model
from cdrtest.data.own_model.review import refuse_other_amounts, review

__all__ = ["Forecasts", "OwnModel", "file_kind", "read_own_model", "refuse_other_amounts", "review"]
