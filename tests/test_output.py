import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cdrtest.output import csv_text, write_files


def test_numbers_come_back_exactly():
    bits = np.random.default_rng(0).integers(0, 2**63 - 2**52, 500).view(float)
    table = pd.DataFrame({"x": [*bits, np.nan, np.inf, -np.inf, -1.0], "name": "a"})
    text = csv_text(table)
    read = [float(line.split(",")[0] or "nan") for line in text.splitlines()[1:]]
    np.testing.assert_array_equal(read, table.x)
    assert pd.read_csv(io.StringIO(text)).x.dtype == float
    assert csv_text(table[:0]) == "x,name\n"


def test_a_failed_write_leaves_every_earlier_file(tmp_path):
    write_files(tmp_path, {"a": "old", "b": "old"})
    with pytest.raises(UnicodeEncodeError):
        write_files(tmp_path, {"a": "new", "b": "\ud800"})
    assert list(map(Path.read_text, tmp_path.iterdir())) == ["old", "old"]


def test_a_long_table_is_written_whole():
    table = pd.DataFrame({"x": np.arange(25_001) / 7, "name": "a,b"})
    read = pd.read_csv(io.StringIO(csv_text(table)))
    pd.testing.assert_frame_equal(read, table)
