"""Is the one-in-200 figure adequate, by line and in total, and if not, by how much?"""

from cdrtest.study.capital.answer import Capital, NextYear
from cdrtest.study.capital.totals import outlook_totals

__all__ = ["Capital", "NextYear", "outlook_totals"]
