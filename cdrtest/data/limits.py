"""The most that is read. Each is far above a whole market's data."""

from cdrtest.errors import InputError

FILE_BYTES = 1_000_000_000
UNPACKED_BYTES = 1_000_000_000
SHEET_CELLS = 50_000_000
YEARS = 150
CELLS = 120_000_000


def check_cells(source: str, origins: int, ages: int, triangles: int) -> None:
    if origins * ages * triangles > CELLS:
        raise InputError(
            f"{source}: {origins:,} origins × {ages:,} ages × {triangles:,} triangles is past the "
            f"limit of {CELLS:,} cells. Name the columns that tell triangles apart with --key, "
            "give --transactions for claim-level rows, or split the study."
        )


def check_area(source: str, rows: int, columns: int) -> None:
    if rows * columns > SHEET_CELLS:
        raise InputError(
            f"{source}: {rows:,} rows × {columns:,} columns is past the limit of "
            f"{SHEET_CELLS:,} cells in a sheet. Delete stray cells far from the data."
        )
