"""How results are analysed, and what makes a verdict."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from cdrtest.options.base import Options

Share = Annotated[float, Field(gt=0, lt=1)]
Multiple = Annotated[float, Field(gt=1)]


class Criteria(Options):
    """A fail needs a fault that is both significant and at least as large as stated here."""

    significance: float = Field(
        0.05, gt=0, lt=0.5, description="The chance of failing a right model on one basis."
    )
    power: float = Field(
        0.8, ge=0.5, lt=1, description="A pass needs this chance of finding a material fault."
    )
    tail_ratio: Multiple = Field(
        2.0, description="Breaches of the 99.5th percentile over those due: 2 makes it 1 in 100."
    )
    spread_ratio: Multiple = Field(
        1.5, description="Outcomes outside the central 80% over those due: 1.5 is an sd 19% short."
    )
    event_ratio: Multiple = Field(
        1.5, description="Events over those forecast, or the reverse: 1.5 is half as many again."
    )
    calibration_gap: Share = Field(
        0.1, description="Root mean square gap of forecast and observed rates: reliability of 0.01."
    )
    skill_shortfall: float = Field(
        0.1, gt=0, description="Skill below zero: 0.1 is a QPS a tenth worse than the baseline's."
    )
    bias: Share = Field(
        0.07, description="Mean percentile's distance from 0.5: 0.07 is a quarter of an sd."
    )
    uniformity_gap: Share = Field(
        0.1, description="Largest gap in the p-p plot: 0.1 is what a quarter-sd bias opens."
    )
    false_discovery_rate: Share = Field(
        0.05, description="The expected share of false alarms among triangles flagged."
    )


class Analysis(Options):
    bins: int | tuple[float, ...] | None = Field(
        None, description="A number of equal-count bins, or edges from 0 to 1. Default: by size."
    )
    represent: Literal["mean", "midpoint"] = Field(
        "mean", description="What stands for a bin's forecasts."
    )
    company: str | None = Field(
        None,
        description="The key that names the company, for clustering and totals. Default: a key "
        "with a name such as company or GRCODE; without one each triangle is its own cluster.",
    )
    confidence: float = Field(0.95, ge=0.5, lt=1, description="The level of every interval.")
    sensitivity: bool = Field(True, description="Repeat the verdicts under other conventions.")

    @field_validator("bins")
    @classmethod
    def _valid_bins(cls, bins: int | tuple[float, ...] | None) -> int | tuple[float, ...] | None:
        from cdrtest.validation.decomposition import check_bins

        check_bins(bins)
        return bins
