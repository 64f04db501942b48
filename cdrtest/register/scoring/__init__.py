"""Scores of resolved forecasts, as feedback to forecasters and as evidence for a pack."""
