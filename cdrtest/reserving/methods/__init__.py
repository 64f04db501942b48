"""The reserving methods, by the name that `reserving` takes."""

from cdrtest.reserving.methods.bornhuetter_ferguson import BornhuetterFerguson
from cdrtest.reserving.methods.cape_cod import CapeCod
from cdrtest.reserving.methods.chain_ladder import ChainLadder
from cdrtest.reserving.valuation import ReservingMethod

METHODS: dict[str, ReservingMethod] = {
    "chain_ladder": ChainLadder(),
    "bornhuetter_ferguson": BornhuetterFerguson(),
    "cape_cod": CapeCod(),
}
