"""Why the results are as they are: surprises, assumptions and sensitivity."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    Block,
    Figure,
    Heading,
    Paragraph,
    Table,
    cell,
    table,
    verdict,
)
from cdrtest.evidence.sections.basis import MOST_LISTED
from cdrtest.evidence.sections.results import BASIS, Columns, with_basis
from cdrtest.study.analyses.market import VALUATIONS, Position
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import Study

HEAT_STEPS = (0.5, 1, 2, 3)
HEAT = ("#5fa8d8", "#8fc2e4", "#bcdaef", "#e3eff8", "", "#fceadb", "#f8d0ad", "#f2af78", "#e98c47")
YEAR: Columns = {"valuation": ("Opening", str)}


def names(study: Study) -> Columns:
    """A column of triangles, unless the study has only one."""
    several = sum(len(book.triangles) for book in study.backtest.books) > 1
    return {"triangle": ("Triangle", str)} if several else {}


def surprises(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    money = w.money(study.cases["opening_reserve"])
    yield Paragraph(
        "Each CDR has two causes in the chain ladder: the year’s claims differed from those "
        "expected (experience), and the new diagonal changed the factors (re-estimation). "
        + "Booked ultimates have no factors, so all their movement is shown as experience. "
        * ("booked" in study.bases)
        + "The pack shows where a surprise arose. Why it arose is for the preparer to say."
    )
    beyond = "in" if study.config.method.extend_horizon else "not in"
    yield table(
        "The CDR of all scored cases, by opening valuation and cause. The last column is what "
        f"projecting one age past the horizon would add; it is {beyond} the CDR.",
        with_basis(dossier.movement),
        BASIS
        | YEAR
        | {"opening_reserve": ("Reserve", money)}
        | {"actual_vs_expected": ("Experience", money), "re_estimation": ("Re-estimation", money)}
        | {"cdr": ("CDR", money), "cdr_share": ("Share of reserve", w.signed_percent)}
        | {"beyond_horizon": ("Beyond the horizon", money)},
    )
    smooth = (
        " A figure beyond 100 sds means that the forecast sd was next to nothing beside the "
        "outcome, as after a history with almost no movement. The miss may be small in money."
    )
    captions = {
        "sd": "The cases furthest from their forecasts, in sds. The main origin added most to the "
        "CDR; tables/surprises_by_origin.csv gives every origin."
        + smooth
        * bool(study.cases["standardised"].abs().max() > 100),
        "amount": "The cases furthest from their forecasts, in money.",
    }
    for ranked_by, rows in study.surprises.largest.groupby("ranked_by", sort=False):
        yield table(
            captions[str(ranked_by)],
            with_basis(rows),
            names(study)
            | YEAR
            | BASIS
            | {"opening_reserve": ("Reserve", money), "cdr": ("CDR", money)}
            | {"standardised": ("In sds", w.signed), "actual_vs_expected": ("Experience", money)}
            | {"re_estimation": ("Re-estimation", money), "main_origin": ("Main origin", w.right)}
            | {"main_origin_cdr": ("Its CDR", money)},
        )
    yield Heading("By segment and year")
    yield from _heat_maps(study)
    if dossier.market:
        yield Heading("Against the market")
        yield from _market(dossier.market)


def _heat_maps(study: Study) -> Iterator[Table]:
    for name in study.bases:
        cells = study.surprises.heat_map.query("basis == @name")
        grid = cells.pivot(index="segment", columns="valuation", values="standardised")
        grid = grid.loc[cells["segment"].unique()]
        median = ", the median of each cell’s cases" if cells["cases"].max() > 1 else ""
        for part in by_columns(grid, 16):
            shown = part.fillna(0).round(1).to_numpy()
            depth = np.searchsorted(HEAT_STEPS, np.abs(shown), side="right")
            shade = len(HEAT_STEPS) + np.where(shown < 0, -depth, depth)
            yield Table(
                f"CDR less its forecast on {w.basis(name)}, in sds{median}. Orange is adverse and "
                "blue favourable, deepening at 0.5, 1, 2 and 3. A column of one colour suggests a "
                "calendar-year effect, and a row of one colour a biased segment.",
                [w.capital(study.surprises.segmented_by), *map(str, part.columns)],
                [
                    [str(k) or "none", *(cell(z, w.signed) for z in row)]
                    for k, row in part.iterrows()
                ],
                [False, *[True] * part.shape[1]],
                [["", *(HEAT[k] for k in row)] for row in shade],
            )


def by_columns(grid: pd.DataFrame, most: int) -> Iterator[pd.DataFrame]:
    """In parts that are narrow enough for a page."""
    for columns in np.array_split(np.arange(grid.shape[1]), -(-grid.shape[1] // most)):
        yield grid.iloc[:, columns].dropna(how="all")


def _market(position: Position) -> Iterator[Block]:
    yield Paragraph(
        "The same measure for US insurers shows what is usual: the CAS loss reserving database "
        f"(Meyers and Shi, from NAIC Schedule P), valuations {w.years(VALUATIONS)}, on the default "
        "method. Its lines, years and sizes are not this study’s, so it is context and not a test."
    )
    yield Figure(
        "Surprises here and in the market. A steeper curve means smaller surprises, and one "
        "further right means more adverse ones. Merz-Wüthrich with a normal distribution expects "
        "the dashed curve.",
        charts.market(position.curves),
    )
    books = {"own": "This study", "market": "Schedule P market"}
    yield table(
        "CDR in Merz-Wüthrich sds, whichever model is under test. A normal distribution has a "
        "median of 0, a spread of 1 (taken from the quartiles) and 0.5% beyond each limit.",
        with_basis(position.summary).replace({"book": books}),
        BASIS
        | {"book": ("Book", str), "cases": ("Cases", w.count), "median": ("Median", w.two_places)}
        | {"spread": ("Spread", w.two_places), "far_below": ("Below −2.58", w.percent)}
        | {"far_above": ("Above +2.58", w.percent)},
    )


def assumptions(dossier: Dossier) -> Iterator[Block]:
    found = dossier.study.assumptions
    if found.summary.empty:
        yield Paragraph("Booked ultimates are not projected, so there is no chain ladder to test.")
        return
    rate = w.level(dossier.study.config.criteria.false_discovery_rate)
    flagged = found.triangles[found.triangles["flagged"]]
    yield Paragraph(
        "Merz-Wüthrich rests on Mack’s assumptions. Each was tested on every whole triangle with "
        f"enough data. That made {w.some(found.summary['tested'].sum(), 'test')}, of which "
        f"{len(flagged) or 'none'} raised a flag. One triangle gives these tests little "
        "power, so the lack of a flag does not show that an assumption holds."
    )
    yield table(
        f"About {rate} of the triangles tested would be significant by chance. Flags are set so "
        f"that at most {rate} of them are expected to be false. tables/assumptions.csv has all.",
        with_basis(found.summary),
        BASIS
        | {"assumption": ("Assumption", str), "tested": ("Triangles tested", w.count)}
        | {"significant": ("Significant alone", w.count), "flagged": ("Flagged", w.count)},
    )
    if 0 < len(flagged) <= MOST_LISTED:
        yield table(
            "The flags. The statistic is standard normal if the assumption holds.",
            with_basis(flagged),
            names(dossier.study)
            | BASIS
            | {"assumption": ("Assumption in doubt", str)}
            | {"statistic": ("Statistic", w.signed), "q_value": ("Adjusted p-value", w.p_value)},
        )


def sensitivity(dossier: Dossier) -> Iterator[Block]:
    variants = dossier.study.sensitivity
    others = variants[variants["setting"] != "none"]
    if others.empty:
        yield Paragraph("Sensitivity tests were switched off in this study’s config.")
        return
    changed = others["verdict_changed"].sum()
    yield Paragraph(
        "The back-test was repeated with one convention changed at a time. "
        + (
            f"The verdict on a basis changed in {changed} of {len(others)} repeats."
            if changed
            else f"The verdict on each basis held in all {len(others)} repeats."
        )
        + " Moving the horizon changes what the outcome covers, but not the forecast."
        * (others["setting"] == "horizon").any().item()
    )
    variants = variants.assign(
        variant=[w.capital(w.variant(row)) for row in w.rows(variants)],
        changes=variants["changes"].replace("", "none"),
    )
    for name, rows in variants.groupby("basis", sort=False):
        yield table(
            f"Sensitivity on {w.basis(name)}.",
            rows,
            {"variant": ("Convention", str), "cases": ("Cases", w.count)}
            | {"events": ("Events", w.count), "skill": ("Skill", w.percent)}
            | {"tail": ("Breach rate", w.percent), "verdict": ("Verdict", verdict)}
            | {"changes": ("Tests that change", str)},
        )
