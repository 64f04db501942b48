"""Time a large capital model's export from file to verdict.

python benchmarks/own_model.py [--long]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

LINES, YEARS = [f"Line {chr(65 + k % 26)}{k // 26 + 1}" for k in range(30)], range(2014, 2024)
SIMULATIONS = 100_000
STUDY = "import cdrtest, sys; cdrtest.validate(external=sys.argv[1], outcomes=sys.argv[2]).verdict"


def write(folder: Path, long: bool) -> None:
    rng, reserve, outcomes = np.random.default_rng(0), np.linspace(2e4, 3e5, len(LINES)), []
    with (folder / "simulations.csv").open("w", encoding="utf-8") as file:
        header = "Class,CDR" if long else ",".join([*LINES, "Total"])
        file.write(f"Reserve risk (loss positive)\nValuation,Simulation,{header}\n")
        for year in YEARS:
            shocks = rng.normal(size=(SIMULATIONS + 1, len(LINES) + 1))
            cdr = (0.1 * reserve * (0.5 * shocks[:, :1] + 0.75**0.5 * shocks[:, 1:])).round(2)
            if long:
                for line, draws in zip(LINES, cdr[1:].T.tolist(), strict=True):
                    file.writelines(f"{year},{k},{line},{x}\n" for k, x in enumerate(draws, 1))
            else:
                labels = np.full(SIMULATIONS, year), np.arange(SIMULATIONS) + 1
                rows = np.column_stack([*labels, cdr[1:], cdr[1:].sum(axis=1)])
                np.savetxt(file, rows, ["%d"] * 2 + ["%.2f"] * (len(LINES) + 1), ",")
            moved = {"opening_reserve": reserve, "actual": cdr[0]}
            outcomes.append(pd.DataFrame({"triangle": LINES, "valuation": year, **moved}))
    pd.concat(outcomes).to_csv(folder / "outcomes.csv", index=False)


def main(long: bool) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, long)
        files = folder / "simulations.csv", folder / "outcomes.csv"
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", STUDY, *files], check=True)
        elapsed, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{SIMULATIONS:,} simulations x {len(LINES)} lines x {len(YEARS)} years, "
            f"{files[0].stat().st_size / 1e6:.0f} MB: {elapsed:.1f} s, "
            f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1e6:.2f} GB"
        )


if __name__ == "__main__":
    main("--long" in sys.argv)
