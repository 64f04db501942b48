"""One model, exported in many ways. Every way must give the numbers that were put in."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from cdrtest.data import AmbiguousInput, ReadOptions
from cdrtest.data.own_model import OwnModel, file_kind, read_own_model, review
from cdrtest.errors import InputError
from cdrtest.forecasters.external import External
from cdrtest.options.own_model import OwnModelOptions

ROOT = Path(__file__).parents[3]
LINES, YEARS, LEVELS = (
    ["Motor", "Financial loss", "Marine"],
    [2020, 2021],
    [0.005, 0.25, 0.5, 0.9, 0.995],
)
RNG = np.random.default_rng(0)
RESERVE = {line: 1000.0 * (k + 1) for k, line in enumerate(LINES)}
WIDE = pd.DataFrame({"Valuation": np.repeat(YEARS, 300), "Sim": np.tile(np.arange(1, 301), 2)})
for line in LINES:
    WIDE[line] = (RESERVE[line] * 0.05 * (RNG.gamma(4, size=600) - 4)).round(1)
LONG = WIDE.melt(["Valuation", "Sim"], var_name="LoB", value_name="CDR")
QUANTILES = LONG.groupby(["LoB", "Valuation"], sort=False).CDR.quantile(LEVELS).unstack()
ACROSS = QUANTILES.rename(columns=lambda level: f"{100 * level:g}%").reset_index()
DOWN = QUANTILES.stack().unstack(0).rename_axis(["Valuation", "Percentile"]).reset_index()
OUTCOMES = pd.DataFrame(
    [
        (line, year, RESERVE[line], 400.0, RESERVE[line] - 370 + k)
        for k, year in enumerate(YEARS)
        for line in LINES
    ],
    columns=["Class", "Opening valuation", "Opening reserve", "Paid in year", "Closing reserve"],
)
CDR = [30, 30, 30, 31, 31, 31]
MOVED = ["Paid in year", "Closing reserve"]


def read(external=None, outcomes=OUTCOMES, names=None, column=None, **options):
    options = OwnModelOptions(external=external, outcomes=outcomes, **options)
    return read_own_model(options, names, ReadOptions(column=column or {}))


def losses(external, **options):
    return read(external, external_sign="loss", **options)


def csv(folder, table, title="", name="a.csv", **how):
    (folder / name).write_text(title + table.to_csv(**{"index": False} | how), encoding="utf-8")
    return folder / name


def book(folder, sheets):
    with pd.ExcelWriter(folder / "a.xlsx", engine="xlsxwriter") as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name].write(0, 0, "Reserve risk. Losses are positive.")
    return folder / "a.xlsx"


def has_the_draws(own):
    return all(
        External(own).joint(LINES, year, "own")
        == approx(WIDE[WIDE.Valuation == year][LINES].T.values)
        for year in YEARS
    )


def has_the_quantiles(own):
    cases = pd.MultiIndex.from_frame(own.forecasts.cases[["triangle", "valuation"]])
    return (
        len(cases) == len(QUANTILES)
        and own.forecasts.levels == approx(LEVELS)
        and np.array(own.forecasts.values) == approx(QUANTILES.loc[cases].to_numpy())
    )


@pytest.mark.parametrize(
    "export",
    [
        WIDE,
        WIDE.drop(columns="Sim"),
        WIDE.rename(columns={"Sim": "#"}),
        WIDE.sample(frac=1, random_state=0),
        WIDE.set_index(["Valuation", "Sim"]),
        WIDE.rename(columns={line: f"CDR_{line.upper()}" for line in LINES}),
        WIDE.assign(Valuation=[f"31.12.{year}" for year in WIDE.Valuation]),
        WIDE.assign(Valuation=pd.to_datetime([f"{year + 1}-01-01" for year in WIDE.Valuation])),
        WIDE.assign(Valuation=WIDE.Valuation + 1).rename(
            columns={"Valuation": "Closing valuation"}
        ),
        WIDE.assign(Valuation=WIDE.Valuation.where(WIDE.Sim == 1)),
        WIDE.assign(Cyber=0.0, Aviation=np.nan, Currency="EUR"),
        pd.concat([WIDE, WIDE.groupby("Valuation", as_index=False).mean().assign(Sim="Mean")]),
        LONG.sample(frac=1, random_state=0),
        LONG.assign(LoB=LONG.LoB.mask(LONG.Sim == 5, LONG.LoB.str.upper())),
        LONG.rename(columns={"CDR": "one_yr_out", "LoB": "Book"}),
        LONG.assign(**{"LoB code": LONG.LoB.factorize()[0], "Entity": "Acme"}),
        LONG.pivot(index=["LoB", "Sim"], columns="Valuation", values="CDR").reset_index(),
    ],
)
def test_simulations_in_any_layout_stay_aligned(export):
    assert has_the_draws(losses(export))


def test_simulated_reserves_and_payments_need_no_sign():
    opening = LONG.LoB.map(RESERVE)
    moved = {"Opening": opening, "Payments": 300.0, "Closing": opening - 300 + LONG.CDR}
    assert has_the_draws(read(LONG.drop(columns="CDR").assign(**moved)))


@pytest.mark.parametrize(
    "export",
    [
        ACROSS,
        ACROSS.assign(Mean=0, SD=100),
        QUANTILES,
        DOWN,
        DOWN.assign(Percentile=100 * DOWN.Percentile),
        pd.concat([DOWN, DOWN[::5].assign(Percentile="Mean"), DOWN[::5].assign(Percentile="Max")]),
        DOWN.melt(["Valuation", "Percentile"], var_name="Line"),
    ],
)
def test_percentiles_in_any_layout(export, tmp_path):
    assert has_the_quantiles(losses(export))
    european = csv(
        tmp_path, export, "Loss positive\n", sep=";", decimal=",", index=export is QUANTILES
    )
    assert has_the_quantiles(read(european))


def test_a_workbook_may_have_a_sheet_for_each_year_or_line(tmp_path):
    years = {
        f"YE {year}": rows.drop(columns="Valuation") for year, rows in WIDE.groupby("Valuation")
    }
    own = read(book(tmp_path, years | {"Summary": ACROSS, "Experience": OUTCOMES}), None)
    assert has_the_draws(own)
    assert own.outcomes.cdr.tolist() == CDR
    assert own.readings[-1].layout == "passed over"
    assert has_the_quantiles(read(tmp_path / "a.xlsx", external_sheet="Summary"))
    lines = {line: rows.drop(columns="LoB") for line, rows in LONG.groupby("LoB")}
    assert has_the_draws(read(book(tmp_path, lines)))


def test_a_folder_may_have_a_file_for_each_valuation(tmp_path):
    for k, (year, rows) in enumerate(WIDE.groupby("Valuation")):
        title = f"Reserve risk at 31 December {year}; losses positive\n"
        csv(tmp_path, rows.drop(columns="Valuation"), title, f"{k}.csv")
    own = read(tmp_path)
    assert has_the_draws(own)
    assert len(own.files) == 2


def test_a_line_can_be_left_out():
    assert losses(LONG, column={"omit": "marine"}).keys.index.tolist() == LINES[:2]
    with pytest.raises(InputError, match="Did you mean 'Marine'"):
        losses(LONG, column={"omit": "Marin"})


def test_columns_can_be_named():
    export = LONG.set_axis(["t", "n", "book", "x"], axis=1).assign(y=1.5)
    column = {"year": "t", "simulation": "n", "line": "book", "cdr": "x", "paid_in_year": "Cash"}
    own = losses(export, outcomes=OUTCOMES.rename(columns={"Paid in year": "Cash"}), column=column)
    assert has_the_draws(own)
    assert own.notices == ("In DataFrame, columns not used: y.",)
    with pytest.raises(InputError, match=r"no column 'CRD'\. Did you mean 'CDR'"):
        losses(LONG, column={"cdr": "CRD"})


# The conventions


def negated(table):
    return table.assign(**{line: -table[line] for line in LINES})


@pytest.mark.parametrize("export", [WIDE, LONG, ACROSS])
def test_an_unlabelled_sign_is_asked_for(export):
    with pytest.raises(AmbiguousInput, match="--external-sign profit"):
        read(export)


def test_profits_are_turned_into_losses(tmp_path):
    assert has_the_draws(read(csv(tmp_path, negated(WIDE), "CDR (profit positive)\n")))
    assert has_the_draws(read(LONG.assign(Release=-LONG.CDR).drop(columns="CDR")))
    assert has_the_draws(read(negated(WIDE), external_sign="profit"))
    rising = negated(DOWN).assign(Percentile=(1 - DOWN.Percentile).round(3))
    assert has_the_quantiles(read(rising, external_sign="profit"))
    assert has_the_quantiles(read(negated(DOWN), external_sign="profit"))


def test_a_label_at_the_foot_counts(tmp_path):
    path = csv(tmp_path, negated(WIDE))
    path.write_text(path.read_text() + "\nNote: losses are shown as negative\n")
    assert has_the_draws(read(path))


def test_the_plain_layout_is_adverse_positive():
    assert has_the_draws(read(LONG.rename(columns={"LoB": "triangle"})))


def test_a_distribution_of_the_reserve_is_told_by_its_centre():
    reserves = WIDE.assign(**{line: WIDE[line] + RESERVE[line] for line in LINES})
    assert has_the_draws(read(reserves))
    closing = reserves.assign(**{line: reserves[line] - 0.4 * RESERVE[line] for line in LINES})
    with pytest.raises(AmbiguousInput, match="centred on 60% of the opening reserve"):
        losses(closing)
    ultimates = read(closing, external_of="ultimate").forecasts.values[0]
    assert ultimates == approx(WIDE.Motor[:300] - WIDE.Motor[:300].mean())


def test_the_unit_comes_from_labels_or_is_asked_for(tmp_path):
    millions = WIDE.assign(**{line: WIDE[line] / 1000 for line in LINES})
    with pytest.raises(AmbiguousInput, match="--external-scale 1000"):
        losses(millions)
    assert has_the_draws(losses(millions, external_scale=1000))
    outcomes = csv(tmp_path, OUTCOMES, "EUR thousands\n", "b.csv")
    assert has_the_draws(losses(csv(tmp_path, millions, "EUR millions\n"), outcomes=outcomes))
    with pytest.raises(AmbiguousInput, match="is in GBP and"):
        losses(csv(tmp_path, WIDE, "£000\n"), outcomes=outcomes)
    shares = WIDE.assign(**{line: WIDE[line] / RESERVE[line] for line in LINES})
    assert has_the_draws(losses(shares, external_of="share"))


def test_a_bare_year_is_asked_about():
    outcomes = OUTCOMES.rename(columns={"Opening valuation": "Year"}).eval("Year = Year + 1")
    with pytest.raises(AmbiguousInput, match="--outcomes-years closing"):
        losses(WIDE, outcomes=outcomes)
    own = losses(WIDE, outcomes=outcomes, outcomes_years="closing")
    assert own.outcomes.valuation.unique().tolist() == YEARS


def test_forecasts_that_look_a_year_late_stop_the_study():
    late, options = WIDE.assign(Valuation=WIDE.Valuation + 1), OwnModelOptions()
    own = losses(late)
    with pytest.raises(AmbiguousInput, match="may be a year out"):
        review(own, own.outcomes.dropna(), options)
    assert has_the_draws(losses(late, external_years="closing"))
    own = losses(late, external_years="opening")
    assert "not tested" in (notice := review(own, own.outcomes.dropna(), options)[-1])
    assert "valuation 2022" in notice


def test_opening_reserves_show_that_a_file_is_a_year_late():
    years = pd.DataFrame({"valuation": range(2015, 2022), "opening_reserve": range(100, 170, 10)})
    own = read(years[3:].assign(valuation=years.valuation + 1, sd=9), years.assign(actual=1))
    with pytest.raises(AmbiguousInput, match="a year before"):
        review(own, own.outcomes.dropna(subset="cdr"), OwnModelOptions())


def test_a_far_reserve_stops_the_study():
    own = losses(WIDE, outcomes=OUTCOMES.drop(columns=MOVED))
    asked = losses(WIDE).outcomes
    assert own.outcomes is None
    assert review(own, asked, OwnModelOptions()) == []
    asked.loc[asked.triangle == "Marine", "opening_reserve"] *= 1.4
    with pytest.raises(
        InputError, match="Marine averages 3,000, and the reserving method's on own 4,200"
    ):
        review(own, asked, OwnModelOptions())
    assert review(own, asked, OwnModelOptions(reserve_tolerance=0.41)) == []


# Totals


def test_a_total_is_kept_apart_whatever_it_is_called():
    total = WIDE[LINES].sum(axis=1)
    for name in ("Total", "All classes", "Acme Ltd"):
        own = losses(WIDE.assign(**{name: total}))
        assert has_the_draws(own)
        assert set(own.outcomes.triangle) == set(LINES)
        assert External(own).total(LINES, 2020, "own").draws[0] == approx(np.sort(total[:300]))
        assert External(own).total(LINES[:2], 2020, "own") is None
        assert not own.notices


def test_a_subtotal_is_not_the_total():
    own = losses(WIDE.assign(**{"Total Motor": WIDE.Motor, "Total undiversified": WIDE.Marine}))
    assert External(own).total(LINES, 2020, "own") is None


def test_a_total_that_is_not_the_sum_is_pointed_out():
    assert "not the sum" in losses(WIDE.assign(Total=WIDE.Motor + WIDE.Marine)).notices[0]
    total = OUTCOMES.groupby("Opening valuation", as_index=False).sum().assign(Class="Total")
    assert read(outcomes=pd.concat([OUTCOMES, total])).outcomes.cdr.tolist() == CDR
    with pytest.raises(
        InputError, match="row 7: the total's opening_reserve is 6,000, but the lines"
    ):
        read(outcomes=pd.concat([OUTCOMES[1:], total]))


def test_draws_that_were_not_made_together_are_not_joint():
    each_sorted = WIDE.assign(**{x: WIDE.groupby("Valuation")[x].transform(np.sort) for x in LINES})
    for export in each_sorted, LONG.drop(columns="Sim"):
        assert External(losses(export)).joint(LINES, 2020, "own") is None


# Outcomes


@pytest.mark.parametrize(
    "outcomes",
    [
        OUTCOMES.assign(**{"Paid in year": -400}),
        OUTCOMES.assign(CDR=np.negative(CDR)),
        pd.concat([OUTCOMES, OUTCOMES.sum().to_frame().T.assign(Class="Total")]),
        OUTCOMES.drop(columns=MOVED).assign(actual=CDR),
        OUTCOMES.drop(columns=MOVED).assign(**{"Release/(strengthening)": np.negative(CDR)}),
        OUTCOMES.drop(columns=MOVED).assign(**{"Opening ultimate": 0, "Closing ultimate": CDR}),
        pd.concat(
            [
                OUTCOMES.assign(
                    AY=2018, **{name: OUTCOMES[name] / 4 for name in OUTCOMES.columns[2:]}
                ),
                OUTCOMES.assign(
                    AY=2019, **{name: OUTCOMES[name] * 0.75 for name in OUTCOMES.columns[2:]}
                ),
                OUTCOMES.assign(AY=OUTCOMES["Opening valuation"] + 1, **{"Opening reserve": 0}),
                OUTCOMES.assign(AY="Total"),
            ]
        ),
    ],
)
def test_outcomes_in_any_layout(outcomes):
    assert read(outcomes=outcomes).outcomes.cdr.tolist() == approx(CDR)


def test_one_table_may_hold_forecasts_and_outcomes():
    both = LONG.rename(columns={"LoB": "triangle"})
    both = both.assign(opening_reserve=both.triangle.map(RESERVE), actual=both.Valuation - 1990)
    both.loc[both.Valuation == 2021, "actual"] = np.nan
    own = read(both, None)
    assert has_the_draws(own)
    assert own.outcomes.cdr.fillna(-1).tolist() == [30, -1] * 3
    assert set(own.outcomes.basis) == {"own"}
    assert file_kind(both) == "forecasts and outcomes"


@pytest.mark.parametrize(
    ("external", "outcomes", "message"),
    [
        (pd.concat([WIDE, WIDE]), OUTCOMES, "given twice"),
        (WIDE, pd.concat([OUTCOMES, OUTCOMES]), "row 8: this outcome is given twice"),
        (WIDE.rename(columns={"Motor": "Motr"}), OUTCOMES, "'Motr'. Did you mean 'Motor'"),
        (WIDE.assign(Motor=WIDE.Motor.mask(WIDE.index == 7)), OUTCOMES, "row 9: a draw is blank"),
        (WIDE.assign(Weight=WIDE.Sim), OUTCOMES, "equal weight"),
        (WIDE.drop(columns="Valuation"), OUTCOMES, "no valuation is given"),
        (
            WIDE.assign(Valuation=np.repeat(["2020-06-30", "2020-12-31"], 300)),
            OUTCOMES,
            "same year",
        ),
        (LONG.drop(columns="Sim").assign(View=["gross", "net"] * 900), OUTCOMES, "'View' differs"),
        (WIDE, OUTCOMES.drop(columns="Paid in year"), "an outcome needs"),
        (WIDE, OUTCOMES.assign(CDR=50), "'CDR' is 50, but the reserves and payments moved by 30"),
        (WIDE, OUTCOMES.drop(columns=MOVED).assign(CDR=CDR), "--outcomes-sign loss"),
        (WIDE, OUTCOMES.drop(columns=MOVED).eval("actual = `Opening reserve`"), "it is no CDR"),
        (OUTCOMES, OUTCOMES, "no forecasts found"),
        (WIDE, ACROSS, "need the opening reserve"),
    ],
)
def test_faults_are_named(external, outcomes, message):
    with pytest.raises(InputError, match=message):
        losses(external, outcomes=outcomes)


def test_lines_take_the_names_of_the_triangles():
    names = [f"Acme/{line.lower()}" for line in LINES]
    assert losses(WIDE, outcomes=None, names=names).keys.index.tolist() == names


@pytest.mark.parametrize("export", [WIDE.assign(Total=WIDE[LINES].sum(axis=1)), ACROSS, None])
def test_a_stored_model_comes_back_exactly(export):
    own = read(export, external_sign=None if export is None else "loss")
    back = OwnModel.restore(own.stored())
    assert back.stored() == own.stored()
    assert back.readings == own.readings
    pd.testing.assert_frame_equal(back.outcomes, own.outcomes, check_exact=True)
    pd.testing.assert_frame_equal(back.keys, own.keys)
    assert read(back, None) is back


def test_files_are_told_apart_by_their_headings():
    kinds = {path.stem: file_kind(path) for path in (ROOT / "triangles/own_model").glob("*.csv")}
    assert kinds == {
        "simulations": "forecasts",
        "percentiles": "forecasts",
        "experience": "outcomes",
    }
    triangles = [
        path for path in (ROOT / "triangles").iterdir() if path.suffix in (".csv", ".xlsx")
    ]
    assert {file_kind(path) for path in triangles} == {"triangles"}
