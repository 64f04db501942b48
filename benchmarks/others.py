"""Work that has no peer, as whole processes: python -m benchmarks.others."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.peers import CDRTEST, ROOT, process, race
from tests.synthetic import market


def main(folder):
    short, long = market(2_000).to_frame(), market(20, size=40).to_frame()
    long["segment"] = "long " + long["segment"]
    long[["origin", "valuation"]] -= 30
    pd.concat([short, long]).to_csv(folder / "mixed.csv", index=False)
    market(20_000).to_frame().to_csv(folder / "large.csv", index=False)
    losses = np.random.default_rng(0).lognormal(8, 1.5, 100_000).round(2)
    pd.DataFrame({"loss": losses}).to_csv(folder / "losses.csv", index=False)
    book, pack, out = ROOT / "triangles/insurer.xlsx", folder / "pack", ("--out", folder / "out")
    process(*CDRTEST, "run", ROOT / "configs/insurer.toml", "--out", pack)()
    for name, command in {
        "backtest, twelve segments": ("backtest", book, *out),
        "backtest, 2,000 of 10 x 10 with 20 of 40 x 40": ("backtest", folder / "mixed.csv", *out),
        "backtest, 20,000 triangles": ("backtest", folder / "large.csv", *out),
        "cdr, twelve segments": ("cdr", book),
        "compare, twelve segments": ("compare", book),
        "diff, twelve segments": ("diff", pack, pack),
        "verify --hashes-only": ("verify", pack, "--hashes-only"),
        "select, 100,000 losses": ("select", folder / "losses.csv", *out),
    }.items():
        print(f"{name:<50}{race(process(*CDRTEST, *command))[0]:6.1f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
