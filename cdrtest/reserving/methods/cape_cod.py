"""Cape Cod (Bühlmann, 1983): Bornhuetter-Ferguson with the triangle's own loss ratio."""

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.reserving.methods.bornhuetter_ferguson import BornhuetterFerguson
from cdrtest.reserving.valuation import Valuation


class CapeCod(BornhuetterFerguson):
    needs_loss_ratio = False

    def loss_ratio(self, valuation: Valuation) -> Floats:
        """Claims to date over premium used up, for the origins where that is known."""
        used = np.where(valuation.premium == 0, 0, valuation.premium * valuation.developed)
        claims, used_up = (valuation.latest * ~np.isnan(used)).sum(axis=0), np.nansum(used, axis=0)
        ratio: Floats = claims / np.where(used_up > 0, used_up, np.nan)
        return ratio
