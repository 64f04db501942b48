"""Scores, decompositions and tests for any forecasts and outcomes."""

from cdrtest.validation.decomposition import Murphy, murphy
from cdrtest.validation.scoring import Score, score

__all__ = ["Murphy", "Score", "murphy", "score"]
