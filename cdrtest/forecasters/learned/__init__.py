"""Forecasters that are fitted to past outcomes."""
