"""The forecasters in order of QPS, on the cases that all of them scored."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.options.criteria import Criteria
from cdrtest.study.analyses.breakdowns import with_interval
from cdrtest.study.analyses.comparison import skill_difference
from cdrtest.study.analyses.sample import Sample, on_common_cases
from cdrtest.study.analyses.verdicts import TAIL, judge, overall
from cdrtest.validation.paired import difference


def ranking(everyone: Sample, names: tuple[str, ...], criteria: Criteria) -> pd.DataFrame:
    """`names` starts with the model under test, against which the gains are measured."""
    rows = []
    for basis, sample in everyone.by("basis"):
        scored = dict(sample.by("forecaster"))
        if names[0] not in scored:
            continue
        common = _common(scored, names[0])
        ranked = {row["forecaster"]: row for row in _ranked(common, names[0], criteria)}
        unranked = {name: {"forecaster": name, "cases": 0} for name in names if name not in ranked}
        for name, row in (ranked | unranked).items():
            rows.append({"basis": basis, **row, "own_cases": len(scored.get(name, ()))})
    return pd.DataFrame(rows)


def _common(scored: Mapping[str, Sample], model: str) -> dict[str, Sample]:
    """A challenger that would leave no case in common is left unranked, the narrowest first."""
    names = sorted(scored, key=lambda name: (name != model, -len(scored[name])))
    while not len((common := on_common_cases(*(scored[name] for name in names)))[0]):
        names.pop()
    return dict(zip(names, common, strict=True))


def _ranked(
    common: Mapping[str, Sample], model: str, criteria: Criteria
) -> Iterator[dict[str, Any]]:
    order = sorted(common, key=lambda name: common[name].score.qps)
    tested, best = common[model], common[order[0]]
    reserve, confidence = tested["opening_reserve"], tested.analysis.confidence
    design = tested.dependence, confidence
    for name in order:
        sample = common[name]
        score, tail = sample.score, sample.percentiles.above[TAIL]
        gain = skill_difference(sample, tested)
        crps = difference(
            np.positive, [sample["crps"] / reserve], [tested["crps"] / reserve], *design
        )
        behind = difference(np.positive, [sample.squared_error], [best.squared_error], *design)
        verdicts = judge(score, sample.percentiles, criteria).set_index("test")["verdict"]
        yield {
            "rank": 1 + sum(other.score.qps < score.qps for other in common.values()),
            "forecaster": name,
            "cases": len(sample),
            "qps": score.qps,
            **with_interval("skill", score.skill, score.skill_interval),
            **with_interval("skill_gain", gain.difference, (gain.low, gain.high)),
            "behind_best": behind.clear,
            "crps": crps.first,
            **with_interval("crps_change", crps.difference, (crps.low, crps.high)),
            "crps_median": np.median(sample["crps"] / reserve),
            "crps_by_reserve": sample["crps"].sum() / reserve.sum(),
            **with_interval("tail", tail.observed, tail.interval(confidence)),
            "tail_verdict": verdicts["tail"],
            "verdict": overall(verdicts),
        }
