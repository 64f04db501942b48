"""Triangles and forecasters to cases: the one forecast loop, and every re-run of it."""
