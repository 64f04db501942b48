"""What every section is written from, and where each topic stands in the report."""

from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

import pandas as pd

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Columns, Format, text_format
from cdrtest.evidence.integrity.manifest import Manifest
from cdrtest.register import Evidence
from cdrtest.study.analyses.adequacy import adequacy, deciding_basis, standing
from cdrtest.study.analyses.changes import Changes
from cdrtest.study.study import Study

REPORT = {
    "scope": "What was tested",
    "misses": "Where it missed",
    "comparison": "Paid against incurred",
    "surprises": "The worst year",
    "outlook": "Next year",
    "changes": "Since last year",
    "limits": "Limits, findings and sign-off",
}
ANNEX = {
    "tests": "Tests and the loading",
    "results": "Scores and diagrams",
    "method": "Method and formulas",
    "data": "Data",
    "assumptions": "The chain ladder’s assumptions",
    "sensitivity": "Sensitivity",
    "challengers": "Challengers",
    "register": "Forecasts locked in advance",
    "recomputation": "Independent recomputation",
    "rules": "Articles and standards",
    "lines": "Tables in full",
    "checking": "Checking this pack",
}
MOST_LISTED = 15
FEWEST_FOR_SKILL = 30
"""On fewer cases, a skill score is mostly chance."""
YEAR: Columns = {"valuation": ("Year", text_format(lambda valuation: w.year(valuation)))}


@dataclass(frozen=True, eq=False)
class Context:
    study: Study
    manifest: Manifest | None = None
    register: Evidence | None = None
    changes: Changes | None = None

    @cached_property
    def basis(self) -> str:
        """The one that decides the verdict."""
        return deciding_basis(self.study)

    @cached_property
    def bases(self) -> list[str]:
        """Those with a scored case, the deciding one first."""
        return list(dict.fromkeys([self.basis, *self.study.bases]))

    @cached_property
    def standing(self) -> pd.DataFrame:
        return standing(self.study).set_index("basis")

    @cached_property
    def adequacy(self) -> pd.DataFrame:
        return adequacy(self.study)

    @property
    def market(self) -> bool:
        return self.study.capital.market

    @cached_property
    def lines(self) -> int:
        return int(self.study.cases["triangle"].nunique())

    @cached_property
    def money(self) -> Format:
        return w.money(self.study.cases["opening_reserve"])

    def in_currency(self, value: float) -> str:
        return w.in_currency(value, self.study.config.report.unit)

    @property
    def unit(self) -> str:
        """A sentence for the note under a table of amounts."""
        unit = self.study.config.report.unit
        return f"Amounts are in {unit}. " if unit else ""

    @property
    def event(self) -> str:
        config = self.study.config
        base = "incurred-basis reserve" if config.threshold_on == "incurred" else "reserve"
        return f"a loss above {w.level(config.thresholds[0])} of the {base}"

    def on(self, basis: str) -> str:
        """Names the basis, if there is more than one."""
        return f" on {w.basis(basis)}" if len(self.bases) > 1 else ""

    @property
    def line_column(self) -> Columns:
        return (
            {"triangle": ("Triangle" if self.market else "Line", w.line)} if self.lines > 1 else {}
        )

    @property
    def basis_column(self) -> Columns:
        return {"basis": ("Basis", w.basis)} if len(self.bases) > 1 else {}

    @cached_property
    def projected(self) -> bool:
        """Whether any outcome comes from projecting a triangle."""
        cases = self.study.cases
        return bool(((cases["basis"] != "booked") & (cases["origins"] > 0)).any())

    def applies(self, topic: str) -> bool:
        """Whether this study has anything to say on it."""
        study, options = self.study, self.study.config.report
        match topic:
            case "comparison":
                return len(study.comparison) > 0 or len(study.recommendations) > 0
            case "changes":
                return options.previous_pack is not None
            case "register":
                return options.register_file is not None
            case "assumptions":
                return not study.assumptions.summary.empty
            case "sensitivity":
                return bool((study.sensitivity["setting"] != "none").any())
            case "challengers":
                return len(study.config.forecasters) > 1 or bool(study.backtest.caveats)
            case "recomputation":
                return not study.crosscheck.empty
        return True

    @cached_property
    def numbers(self) -> dict[str, str]:
        """Of the sections that this report has. Page one is section 1."""
        said = self.study.config.report.commentary
        main, annex = (
            [k for k in each if k in said or self.applies(k)] for each in (REPORT, ANNEX)
        )
        numbered = {topic: str(k) for k, topic in enumerate(main, 2)}
        return numbered | dict(zip(annex, ascii_uppercase, strict=False))

    def place(self, topic: str) -> str:
        return f"{'section' if topic in REPORT else 'annex'} {self.numbers[topic]}"
