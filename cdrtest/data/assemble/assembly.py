"""Tables and blocks put together as one `TriangleSet`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.data import limits
from cdrtest.data.assemble.annual import Annual
from cdrtest.data.assemble.segments import segment_keys
from cdrtest.data.layouts.extracts import FLOWS, Content
from cdrtest.data.questions import AmbiguousInput
from cdrtest.data.triangles import Reading, TriangleSet, names_of
from cdrtest.errors import InputError
from cdrtest.options.reading import ReadOptions


def assemble(parts: list[Annual], options: ReadOptions) -> TriangleSet:
    source = parts[0].reading.source
    keys = segment_keys(parts, options)
    names = names_of(keys)
    positions = [np.arange(len(names))]
    if len(parts) > 1:
        same = pd.factorize(names.str.casefold())[0]
        positions = np.split(same, np.cumsum([part.count for part in parts])[:-1])
        kept = np.unique(same, return_index=True)[1]
        keys, names = keys.iloc[kept].reset_index(drop=True), names[kept]
    if not names.is_unique or any(np.bincount(at).max() > 1 for at in positions):
        raise InputError(f"{source}: two triangles have the same name once keys are joined by '/'.")

    first = min(part.first_origin for part in parts)
    pieces = [(c, v, p, at) for p, at in zip(parts, positions, strict=True) for c, v in p.amounts]
    origins = max(part.first_origin + len(values) for _, values, part, _ in pieces) - first
    if origins > limits.YEARS + 1:
        raise InputError(
            f"{source}: origins run from {first} to {first + origins - 1}, past the limit of "
            f"{limits.YEARS} years. Label them in the same way in every table."
        )
    shape = (origins, max(values.shape[1] for _, values, _, _ in pieces), len(names))
    limits.check_cells(source, *shape)
    _check_terms(pieces, names)
    amounts: dict[str, Floats] = {}
    # Ratios need the premium, and give way to amounts, as increments do to totals.
    pieces.sort(key=lambda piece: (piece[0].ratio, piece[0].form == "incremental"))
    for content, values, part, at in pieces:
        if (
            len(parts) == 1
            and values.shape == shape
            and content.measure not in amounts
            and not content.ratio
        ):
            amounts[str(content.measure)] = values
        else:
            _place(amounts, shape, content, values, part, first, at, names)
        if content.measure == "premium":
            _carry_forward(amounts["premium"])
    notes: list[str] = []
    amounts = _claims(amounts, source, notes)
    readings = [
        replace(part.reading, triangles=names[at[0]] if len(at) == 1 else f"{len(at):,} triangles")
        for part, at in zip(parts, positions, strict=True)
    ]
    readings[0] = replace(readings[0], notes=(*readings[0].notes, *notes))
    return _trimmed(TriangleSet(amounts, first, first, names, keys.astype(str), tuple(readings)))


def _check_terms(pieces: list[tuple[Content, Floats, Annual, Ints]], names: pd.Index) -> None:
    """The measures of a triangle must be valued in the same month, and be in the same money."""
    stated: dict[str, dict[str, Ints]] = {}
    for number, (content, _, part, at) in enumerate(pieces):
        for term, value in content.terms.items() if content.measure != "premium" else ():
            values = stated.setdefault(term, {})
            for other, piece in values.items():
                if other != value and (clash := at[piece[at] >= 0]).size:
                    rival, _, elsewhere, _ = pieces[piece[clash[0]]]
                    raise InputError(
                        f"{part.reading.source}: for {names[clash[0]]}, the {term} is {value} in "
                        f"{content.role} but {other} in {rival.role} ({elsewhere.reading.source}). "
                        "Restate one, or read them apart."
                    )
            if value not in values:
                values[value] = np.full(len(names), -1)
            values[value][at] = number


def _place(
    amounts: dict[str, Floats],
    shape: tuple[int, int, int],
    content: Content,
    values: Floats,
    part: Annual,
    first: int,
    at: Ints,
    names: pd.Index,
) -> None:
    source, measure = part.reading.source, str(content.measure)
    top = part.first_origin - first
    where = (slice(top, top + len(values)), slice(values.shape[1]), at)
    if measure not in amounts:
        amounts[measure] = np.full(shape, np.nan)
    there = amounts[measure][where]
    if content.ratio:
        values = np.where(np.isnan(there).all(axis=(0, 1)), values, np.nan)
        premium = amounts["premium"][where] if "premium" in amounts else np.full_like(there, np.nan)
        if (~np.isnan(values).all(axis=(0, 1)) & np.isnan(premium).all(axis=(0, 1))).any():
            raise AmbiguousInput(
                f"{source}: these are loss ratios, and there is no premium to turn them into "
                "amounts. Name its column with --column premium=NAME.",
                "column",
            )
        sizes = np.abs(values[np.nan_to_num(values) != 0])
        values = values * premium / (100 if len(sizes) and np.median(sizes) > 3 else 1)
    elif measure != "premium":
        # The same triangle may be shown twice, as totals and as rounded increments.
        scale = np.abs(np.nan_to_num(values)).max(axis=(0, 1))
        if (
            differs := np.abs(there - values)
            > 1e-3 * scale * (content.form == "incremental") + 1e-9 * scale
        ).any():
            origin, age, triangle = np.argwhere(differs)[0]
            raise AmbiguousInput(
                f"{source}: {content.role} for {names[at[triangle]]} is given twice, and "
                f"origin {part.first_origin + origin} at age {age + 1} is both "
                f"{there[origin, age, triangle]:,.10g} and {values[origin, age, triangle]:,.10g}. "
                "Title each triangle with its segment, or choose with --sheet or --range.",
                "sheet",
                "range",
            )
    amounts[measure][where] = np.where(np.isnan(there), values, there)


def _carry_forward(premium: Floats) -> None:
    """A premium stands until it is revised."""
    for age in range(1, premium.shape[1]):
        np.copyto(premium[:, age], premium[:, age - 1], where=np.isnan(premium[:, age]))


def _claims(given: dict[str, Floats], source: str, notes: list[str]) -> dict[str, Floats]:
    """Paid, case incurred and booked ultimate from whichever measures each triangle has."""
    amounts: dict[str, Floats] = {m: given[m] for m in ("paid", "booked", "premium") if m in given}

    def supply(measure: str, values: Floats, why: str = "") -> None:
        lacks = np.isnan(amounts[measure]).all(axis=(0, 1)) if measure in amounts else np.True_
        amounts[measure] = values if lacks.all() else np.where(lacks, values, amounts[measure])
        if why and (lacks & ~np.isnan(values).all(axis=(0, 1))).any():
            notes.append(f"{measure} is {why}")

    if "reported" in given:
        supply("incurred", given["reported"])
    if "incurred" in given:
        stated = given["incurred"]
        for reserve in {"bulk", "ibnr"} & given.keys():
            inside = _holds_reserve(given, reserve, source)
            if inside.any():
                supply("booked", np.where(inside, stated, np.nan), "incurred as stated")
                stated = np.where(inside, stated - given[reserve], stated)
                notes.append(f"incurred is taken less {reserve.replace('ibnr', 'IBNR')} reserves")
        supply("incurred", stated)
    for measure, a, sign, b, why in (
        ("incurred", "paid", 1, "case", "paid plus case reserves"),
        ("incurred", "booked", -1, "ibnr", "booked less IBNR"),
        ("incurred", "booked", -1, "bulk", "booked less bulk reserves"),
        ("paid", "incurred", -1, "case", "incurred less case reserves"),
        ("booked", "incurred", 1, "ibnr", "incurred plus IBNR"),
        ("booked", "incurred", 1, "bulk", "incurred plus bulk reserves"),
        ("booked", "paid", 1, "provision", "paid plus the provision"),
    ):
        if a in amounts and b in given:
            supply(measure, amounts[a] + sign * given[b], why)
    order = ("paid", "incurred", "booked", "premium")
    amounts = {m: amounts[m] for m in order if m in amounts and not np.isnan(amounts[m]).all()}
    if not amounts.keys() & set(FLOWS):
        raise AmbiguousInput(
            f"{source}: there are no paid or incurred amounts at a year end, only "
            f"{', '.join(given)}. Name them, as in --column paid=NAME.",
            "column",
        )
    return amounts


def _holds_reserve(given: dict[str, Floats], reserve: str, source: str) -> Bools:
    """For each triangle, whether what is called incurred includes this reserve."""
    stated, amount = given["incurred"], given[reserve]
    both: Bools = np.logical_or.reduce(~np.isnan(stated + amount), axis=(0, 1))
    telling = (np.abs(amount) > 0.01 * np.abs(stated)) & both
    if not telling.any():
        return both & (reserve == "bulk")

    def mostly(condition: Bools, share: float = 0.8) -> bool:
        return bool(condition[telling].mean() > share)

    reported = given.get("reported")
    if "paid" in given and "case" in given:
        reported = given["paid"] + given["case"]
    close = np.abs(amount) / 10
    for other, offset, inside in (
        (reported, 0, False),
        (reported, -1, True),
        (given.get("booked"), 1, False),
        (given.get("booked"), 0, True),
    ):
        if other is not None and mostly(np.abs(stated + offset * amount - other) < close):
            return both & inside
    if reserve == "bulk":  # Schedule P's word, and its convention
        return both
    if "paid" in given and mostly(stated - amount < given["paid"], 0.25):
        return both & False
    raise AmbiguousInput(
        f"{source}: incurred may or may not include the IBNR beside it. Give --column "
        "incurred=NAME if it does not, or --column booked=NAME if it does.",
        "column",
    )


def _trimmed(triangles: TriangleSet) -> TriangleSet:
    """Without the origins, ages and triangles at the edges that hold no claims."""
    seen = triangles.observed()
    if "premium" in triangles.amounts:
        triangles.amounts["premium"][~seen] = np.nan
    trimmed = triangles.trimmed()
    present = np.logical_or.reduce(seen, axis=(0, 1))
    if present.all():
        return trimmed
    empty = Reading(
        ", ".join(triangles.names[~present][:8]),
        "passed over",
        notes=("no paid, incurred or booked amounts",),
    )
    return replace(trimmed.select(present), readings=(*trimmed.readings, empty))
