"""What a reviewer needs: the recomputation, limits, findings, sign-off and the rules."""

from collections.abc import Iterator

from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    VERDICT_TINTS,
    Block,
    Bullets,
    Paragraph,
    Table,
    listing,
    table,
)
from cdrtest.evidence.sections.summary import fault
from cdrtest.options.report import Finding
from cdrtest.study.analyses.crosscheck import AGREEMENT
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import FEW_YEARS

OPEN = "to be agreed"
BEARING = (
    ("Directive, Art. 123", "A yearly attribution of profit and loss", "surprises"),
    (
        "Directive, Art. 124",
        "A statistical test of the forecast distribution against experience",
        "tests results comparison register",
    ),
    (
        "Directive, Art. 124",
        "Stability, and sensitivity to key assumptions",
        "sensitivity challengers",
    ),
    ("Directive, Art. 124", "The quality of the data", "data"),
    (
        "Regulation, Art. 241",
        "Independence, methods, owners and a procedure for problems",
        "scope method findings sign_off",
    ),
    (
        "Regulation, Art. 242",
        "Yearly tests of results and key assumptions; reasons for large divergences",
        "tests results surprises assumptions",
    ),
    (
        "Regulation, Art. 245, 246",
        "Where the model does not work; a log of changes, for which “cdrtest diff” compares packs",
        "data limits",
    ),
    (
        "Regulation, Annex XVII",
        "Data and assumptions for an undertaking-specific parameter by Merz-Wüthrich",
        "data assumptions outlook",
    ),
)


def recomputation(dossier: Dossier) -> Iterator[Block]:
    cases = dossier.crosscheck
    done, differing = cases[cases["reason"] == ""], cases[cases["disagrees"]]
    if done.empty:
        yield Paragraph("The chainladder package could recompute none of this study’s cases.")
    else:
        yield Paragraph(
            "The chainladder package, which shares no reserving code with cdrtest, worked out the "
            f"reserve and Mack’s standard error again for {len(done):,} of the "
            f"{w.some(len(cases), 'case')} at the tested valuations and the latest. This checks "
            "the factors and variances on which Merz-Wüthrich rests, not the one-year formula."
        )
        reserve, error = (done[f"{name}_difference"].max() for name in ("reserve", "mack_se"))
        yield Paragraph(
            f"As a share of the reserve, the largest difference is {_gap(reserve)} in a reserve "
            f"and {_gap(error)} in a standard error. Anything below {AGREEMENT:.6f} counts as "
            "rounding. tables/recomputation.csv has every case.",
            f"The two differ in {w.some(len(differing), 'case')}."
            if len(differing)
            else "The two agree.",
        )
    if len(done) < len(cases):
        reasons = cases.groupby("reason", as_index=False).agg(
            cases=("reserve", "size"), share=("reserve", "sum")
        )
        reasons["share"] /= cases["reserve"].sum()
        yield table(
            "Cases that chainladder was not given, and why.",
            reasons[reasons["reason"] != ""].assign(reason=lambda t: t["reason"].map(w.capital)),
            {"reason": ("Reason", str), "cases": ("Cases", w.count)}
            | {"share": ("Share of reserve", w.portion)},
        )


def _gap(share: float) -> str:
    """The last bits differ from machine to machine, and the report should not."""
    return "under one billionth" if share < 1e-9 else f"{share:.9f}"


def limits(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    years = study.cases["valuation"].nunique()
    found = [
        f"The outcomes come from {w.some(years, 'calendar year')}. A shock of a kind that "
        f"{'it' if years == 1 else 'they'} did not hold is untested"
        + ("; with so few, that is a real limit." if years < FEW_YEARS else "."),
        "Each triangle is tested alone. Dependence between segments, and so the diversified "
        "capital figure, is not tested.",
        "Amounts are taken as given, with no discounting or adjustment for inflation, currency, "
        "reinsurance or changes in claims handling. The pack does not reconcile them to the "
        "accounts.",
        "The back-test uses the history as it stands today. Where that was restated, the forecasts "
        "are not those that would have been made at the time.",
    ]
    if set(study.bases) != {"booked"}:
        found.append(
            "The chain ladder’s outcome is a mechanical re-projection. Booked "
            "reserves carry judgement, and may have moved differently."
        )
    if not study.config.method.extend_horizon:
        found.append("Development past the greatest age seen at opening is not tested.")
    if "external" in study.config.forecasters:
        found.append(
            "The pack cannot show that the external forecasts were made before their outcomes."
        )
    found.append(
        "The criteria and conventions could be chosen with the outcomes in view. Only forecasts "
        f"locked beforehand rule that out ({w.section('register')})."
    )
    yield Bullets(found)


def findings(dossier: Dossier) -> Iterator[Block]:
    rows = [
        (str(number), text, status, each.owner or OPEN, each.action or OPEN, each.due or OPEN)
        for number, (text, status, each) in enumerate(_findings(dossier), 1)
    ]
    if not rows:
        yield Paragraph("The tests raise no finding, and the preparer has added none.")
        return
    yield Paragraph(
        "Each test that did not pass raises a finding, as does a flagged assumption or a "
        "difference in the recomputation. Owners, actions and dates are the preparer’s, as is any "
        "finding that is marked so."
    )
    tints = [["", "", VERDICT_TINTS.get(row[2], ""), "", "", ""] for row in rows]
    yield Table(
        "", ["No.", "Finding", "Status", "Owner", "Action", "Due"], rows, [False] * 6, tints
    )


def _findings(dossier: Dossier) -> Iterator[tuple[str, str, Finding]]:
    study = dossier.study
    given, tests, raised = study.config.report.findings, study.tests, set()
    for status in ("fail", "amber"):
        for name, rows in tests[tests["verdict"] == status].groupby("test", sort=False):
            raised.add(name)
            faults = rows.assign(fault=list(map(fault, w.rows(rows)))).groupby("fault", sort=False)
            signs = "there are signs that " * (status == "amber")
            text = "; ".join(f"on {w.bases(on['basis'])} {signs}{what}" for what, on in faults)
            answers = [each for each in given if each.test == name] or [Finding(finding="")]
            for each in answers:
                added = each.finding and f" Preparer: {each.finding}"
                yield f"{w.capital(str(name))} test: {text}.{added}", status, each
    blind = tests[tests["verdict"] == "inconclusive"].groupby("basis", sort=False)["test"]
    for names, on in blind.agg(w.joined).reset_index().groupby("test", sort=False):
        text = f"Too little data on {w.bases(on['basis'])} to test {names}."
        yield text, "inconclusive", Finding(finding="")
    checks = {
        "assumptions": ("Flags on Mack’s assumptions", study.assumptions.triangles["flagged"]),
        "recomputation": ("Cases where chainladder differs", dossier.crosscheck["disagrees"]),
    }
    for topic, (what, flags) in checks.items():
        if flags.any():
            yield f"{what}: {flags.sum():,} ({w.section(topic)}).", "flagged", Finding(finding="")
    for each in given:
        if each.test not in raised:
            yield each.finding, "preparer’s", each


def sign_off(dossier: Dossier) -> Iterator[Block]:
    report = dossier.study.config.report
    yield Paragraph("This pack was generated unsigned. A name below is not a signature.")
    roles = {"Prepared by": report.preparer, "Reviewed by": report.reviewer, "Approved by": ""}
    rows = [(role, name, "", "") for role, name in roles.items()]
    yield Table("", ["Role", "Name", "Signature", "Date"], rows, [False] * 4, form=True)


def rules(dossier: Dossier) -> Iterator[Block]:
    yield Paragraph(
        "This is a guide to Directive 2009/138/EC and Delegated Regulation (EU) 2015/35. It shows "
        "which evidence bears on a rule. It does not say that the undertaking complies."
    )
    rows = [
        (text, asks, ", ".join(w.section(topic).split()[1] for topic in topics.split()))
        for text, asks, topics in BEARING
    ]
    yield listing("", ["Text", "Asks for", "Sections"], rows)
