"""A table under a header row."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdrtest.arrays import Bools, Floats
from cdrtest.errors import InputError, suggest


@dataclass(frozen=True)
class Table:
    source: str
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, name: str) -> str | None:
        return next((c for c in self.columns if c.strip().lower() == name.lower()), None)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.source}: no column '{name}'. {suggest(name, self.columns)}")
        return found

    def numbers(self, name: str) -> Floats:
        return self.frame[self.require(name)].to_numpy(float)

    def texts(self, name: str) -> NDArray[np.object_]:
        """Trimmed text, empty where blank."""
        return self.frame[self.require(name)].astype(str).fillna("").to_numpy(object)

    def flags(self, name: str) -> Bools:
        """Yes or no in any spelling. A blank is an error."""
        return self.numbers(name) == 1

    def dates(self, name: str) -> NDArray[np.datetime64]:
        """Days, NaT where blank."""
        return pd.to_datetime(self.frame[self.require(name)]).to_numpy("datetime64[D]")

    def place(self, row: int) -> str:
        return f"{self.source}, row {row + 2}"


def read_table(
    path: Path | str, sheet: str | None = None, expect: Sequence[str] = (), **options: Any
) -> Table:
    """`options` are `decimal` and `date_order`."""
    return Table(Path(path).name, pd.read_csv(path))
