"""Cases to findings: breakdowns, comparisons, rankings and sensitivities."""
