"""How an insurer's lines are joined into its total."""

from cdrtest.options.base import Options


class TotalOptions(Options):
    pass
