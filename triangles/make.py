"""Write the synthetic examples in this folder: python triangles/make.py"""

import csv
from datetime import datetime
from pathlib import Path

import numpy as np
import xlsxwriter

HERE = Path(__file__).parent
LAST = 2023
# Premium (thousands), loss ratio, mean years to payment, shape of that delay, volatility.
SEGMENTS = {
    "Motor liability": (180_000, 0.78, 2.6, 0.9, 0.06),
    "Motor damage": (120_000, 0.66, 0.55, 1.0, 0.04),
    "Household": (140_000, 0.58, 0.8, 0.9, 0.08),
    "Commercial property": (95_000, 0.61, 1.3, 1.1, 0.16),
    "Public liability": (60_000, 0.69, 4.0, 1.5, 0.13),
    "Employers liability": (45_000, 0.76, 4.6, 1.8, 0.11),
    "Professional indemnity": (38_000, 0.72, 4.8, 1.9, 0.20),
    "Marine cargo": (22_000, 0.64, 1.6, 1.2, 0.19),
    "Credit and surety": (14_000, 0.52, 1.9, 1.2, 0.28),
    "Legal expenses": (17_000, 0.57, 2.7, 1.5, 0.07),
    "Medical expenses": (70_000, 0.81, 0.5, 1.1, 0.03),
    "Personal accident": (26_000, 0.47, 2.0, 1.2, 0.10),
}


def simulate(rng, size, volume, loss_ratio, delay, shape, volatility):
    """Premium, paid and incurred as squares, with a market cycle and inflation from 2021."""
    origin, age = np.indices((size, size))
    cycle = 1 + 0.06 * np.sin(origin[:, 0] / 1.5 + rng.uniform(0, 6))
    premium = volume * np.cumprod(rng.normal(1.035, 0.03, size)) / 1.035**size * cycle
    expected = premium * loss_ratio / cycle * rng.lognormal(0, volatility, size)
    unpaid = np.exp(-((np.arange(size + 1) / delay) ** shape))
    due = expected[:, None] * -np.diff(unpaid)
    dispersion = expected.mean() * volatility**2 / 6
    inflation = 1.03 ** np.clip(origin + age + LAST - size + 1 - 2020, 0, 3)
    payments = rng.gamma(due / dispersion, dispersion) * inflation
    paid = payments.cumsum(axis=1)
    # Handlers see part of what is really to come, and their errors persist.
    to_come = 0.5 * (paid[:, -1:] - paid) + expected[:, None] * (unpaid[1:] + unpaid[-1]) / 2
    notified = 1 - 0.5 * np.exp(-age / (0.5 * delay))
    error = np.exp(rng.normal(0, 0.7 * volatility, paid.shape).cumsum(axis=1))
    squares = premium, paid, paid + to_come * notified * error
    return [np.rint(square).astype(int) for square in squares]


def rows_of(square):
    """Each origin year with its observed amounts."""
    size = len(square)
    return [(LAST - size + 1 + i, square[i, : size - i].tolist()) for i in range(size)]


def block(title, square, premium):
    size = len(square)
    rows = [[year, int(premium[i]), *cells] for i, (year, cells) in enumerate(rows_of(square))]
    links = [square[: size - j, j].sum() / square[: size - j, j - 1].sum() for j in range(1, size)]
    header = ["Accident year", "Earned premium", *range(12, 12 * size + 1, 12)]
    return [[title], header, *rows, ["Factor", "", *np.round(links, 3).tolist()], []]


def save_csv(name, rows):
    with (HERE / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def save_workbook(name, sheets):
    with xlsxwriter.Workbook(HERE / name) as book:
        book.set_properties({"created": datetime(2024, 1, 1)})
        bold = book.add_format({"bold": True})
        header = book.add_format({"bold": True, "bottom": 1, "align": "right"})
        money, factor = (book.add_format({"num_format": f}) for f in ("#,##0", "0.000"))
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.hide_gridlines(2)
            sheet.set_column(0, 1, 16)
            for r, row in enumerate(rows):
                heading = row[:1] in (["Accident year"], ["Year"])
                for c, cell in enumerate(row):
                    number = factor if isinstance(cell, float) else money
                    sheet.write(r, c, cell, header if heading else number if c else bold)


def insurer():
    rng = np.random.default_rng(2023)
    sheets = {"About": [["Example Insurance Ltd"], ["Synthetic data: no real insurer's figures."]]}
    for name, character in SEGMENTS.items():
        premium, paid, incurred = simulate(rng, 14, *character)
        sheets[name] = [
            [name],
            [f"EUR thousands, as at 31 December {LAST}"],
            [],
            *block("Cumulative paid claims", paid, premium),
            *block("Incurred claims", incurred, premium),
        ]
    save_workbook("insurer.xlsx", sheets)


def layouts():
    size = 8
    premium, paid, incurred = simulate(np.random.default_rng(7), size, 30_000, 0.75, 2.4, 1.1, 0.08)
    years, ages = list(range(LAST - size + 1, LAST + 1)), list(range(1, size + 1))
    moved = np.diff(paid, prepend=0)
    cells = [(years[i], j + 1, (i, j)) for i in range(size) for j in range(size - i)]
    wide = [[year, *amounts] for year, amounts in rows_of(paid)]
    tables = {
        "long.csv": [
            ["origin", "age", "paid", "incurred", "premium"],
            *([o, a, paid[at], incurred[at], premium[at[0]]] for o, a, at in cells),
        ],
        "long_fiscal.csv": [
            ["Underwriting year", "As at", "Paid in year", "Case reserves"],
            *(
                [f"{o}/{o % 100 + 1}", f"30/06/{o + a}", moved[at], incurred[at] - paid[at]]
                for o, a, at in cells
            ),
        ],
        "long_quarterly.csv": [
            ["Accident year", "Valuation", "Paid"],
            *(
                [o, f"{o + a - 1}Q{q}", paid[at] - moved[at] * (4 - q) // 4]
                for o, a, at in cells
                for q in (1, 2, 3, 4)
            ),
        ],
        "schedule_p.csv": [
            ["GRCODE", "AccidentYear", "DevelopmentLag", "IncurLoss", "CumPaidLoss", "BulkLoss"],
            *([1, o, a, incurred[at] + 4000 // a, paid[at], 4000 // a] for o, a, at in cells),
        ],
        "transactions.csv": [
            ["Claim no", "Accident date", "Payment date", "Paid"],
            *(
                [f"{o}-{k}", f"{o}-0{k + 2}-14", f"{o + a - 1}-{k + 10}-20", (moved[at] + k) // 3]
                for o, a, at in cells
                for k in range(3)
            ),
        ],
        "wide.csv": [["Cumulative paid", *ages], *wide],
        "wide_transposed.csv": [
            ["Paid claims"],
            ["Age in months", *years],
            *([12 * a, *paid[: size - a + 1, a - 1]] for a in ages),
        ],
        "wide_calendar.csv": [
            ["Paid claims"],
            ["Accident year", *years],
            *([row[0], *[""] * i, *row[1:]] for i, row in enumerate(wide)),
        ],
        "loss_ratios.csv": [
            ["Paid loss ratios"],
            ["Treaty year", "Earned premium", *(12 * a for a in ages)],
            *(
                [row[0], earned, *(f"{x / earned:.3%}" for x in row[1:])]
                for row, earned in zip(wide, premium, strict=True)
            ),
        ],
    }
    for name, rows in tables.items():
        save_csv(name, rows)
    both = block("Cumulative paid", paid, premium) + block("Incurred", incurred, premium)
    save_workbook("stacked.xlsx", {"Motor": both})
    form = [
        ["Gross Claims Paid (non-cumulative)"],
        ["Year", "", *range(size)],
        ["", "", *(f"C{10 * a:04}" for a in ages)],
        *(
            [f"N-{LAST - year}".removesuffix("-0"), f"R0{250 - 10 * (LAST - year)}", *amounts]
            for year, amounts in rows_of(moved)
        ),
    ]
    save_workbook("s19.xlsx", {"S.19.01.21": form})


if __name__ == "__main__":
    insurer()
    layouts()
