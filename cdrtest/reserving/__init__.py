"""Reserving methods, their outcome and their risk, on arrays.

Triangles, or one triangle's draws, are the last axis. `valuation` has the contract of a method.
"""
