"""Models' forecasts of the CDR: locked this year, and resolved the next."""
