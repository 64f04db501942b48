"""Files, frames and `chainladder.Triangle`s as one `TriangleSet`. Only this reads user files."""

from cdrtest.data.exchange import sample_path
from cdrtest.data.loading import load
from cdrtest.data.options import AmbiguousInput, ReadOptions
from cdrtest.data.table import Table, read_table
from cdrtest.data.triangles import Reading, TriangleSet

__all__ = [
    "AmbiguousInput",
    "ReadOptions",
    "Reading",
    "Table",
    "TriangleSet",
    "load",
    "read_table",
    "sample_path",
]
