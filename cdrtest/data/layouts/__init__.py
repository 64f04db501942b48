"""Grids to records: long tables, wide triangles and transactions."""
