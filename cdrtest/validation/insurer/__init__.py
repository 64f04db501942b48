"""One insurer's lines: their total, the tests of the model, and the loading that it needs.

The hypothesis is that the model is right, with the dependence between lines that it states.
Years are then independent, since each forecast knew the years before, and the distribution of any
statistic can be simulated.
"""
