import pytest

from cdrtest.data.files import grids
from cdrtest.options.reading import ReadOptions


@pytest.mark.parametrize("late", ["7", "7.5", "", "n/a"])
def test_a_file_in_chunks_gives_the_cells_of_the_whole(tmp_path, monkeypatch, late):
    rows = [f"line {k // 100},{k},{k if k < 700 else late}\n" for k in range(900)]
    (path := tmp_path / "a.csv").write_text("line,sim,cdr\n" + "".join(rows), encoding="utf-8")

    def cells():
        (grid,) = grids.read_grids(path, ReadOptions())
        return [list(map(str, column)) for column in grid.columns(1, None)]

    whole = cells()
    monkeypatch.setattr(grids, "WHOLE_BYTES", 0)
    monkeypatch.setattr(grids, "CHUNK_CELLS", 600)
    assert cells() == whole
