"""Files, frames and `chainladder.Triangle`s as one `TriangleSet`. Only this reads user files."""

from cdrtest.data.exchange import sample_path
from cdrtest.data.layouts.table import Table, read_table
from cdrtest.data.loading import load
from cdrtest.data.triangles import Reading, TriangleSet
from cdrtest.options.reading import AmbiguousInput, ReadOptions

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
