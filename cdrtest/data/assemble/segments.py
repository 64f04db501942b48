"""Which tables and blocks are the same segment, and what it is called."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd

from cdrtest.data.assemble.annual import Annual
from cdrtest.data.layouts.extracts import named
from cdrtest.data.parse.vocabulary import describe, fold
from cdrtest.options.reading import ReadOptions

_LAYERS = ("sheet", "title", "file")


def segment_keys(parts: list[Annual], options: ReadOptions) -> pd.DataFrame:
    """One row for each triangle of each part: its keys, after what file, sheet and title add."""
    if len(parts) == 1:
        return pd.DataFrame(parts[0].keys, index=range(parts[0].count), dtype=object)
    names = {layer: _names(parts, layer, options) for layer in _LAYERS}
    own = [list(zip(*part.keys.values(), strict=True)) or [()] for part in parts]

    def outer(layers: tuple[str, ...], i: int) -> str:
        return " ".join(
            filter(None, (names[x][i] for x in ("file", "sheet", "title") if x in layers))
        )

    def clashes(layers: tuple[str, ...]) -> int:
        held: Counter[object] = Counter()
        groups: dict[str, list[int]] = {}
        for i, part in enumerate(parts):
            name = fold(outer(layers, i))
            if not part.keys:
                groups.setdefault(name, []).append(i)
            for content, _ in part.amounts:
                if content.measure != "premium":
                    kind = (name, content.role, content.form, content.ratio)
                    held.update((kind, "/".join(keys).casefold()) for keys in own[i])
        strangers = sum(_strangers(group, parts, names) for group in groups.values())
        return held.total() - len(held) + strangers

    # As few layers as will keep different triangles apart.
    spoken = [layer for layer in _LAYERS if any(names[layer])]
    # Words name a segment better than a tab's number does.
    spoken.sort(key=lambda layer: all(map(str.isdigit, names[layer])))
    layers = min((c for size in range(4) for c in combinations(spoken, size)), key=clashes)
    column = "file" if layers == ("file",) and any(p.keys for p in parts) else "segment"
    column = f"{column} group" if any(column in p.keys for p in parts) else column
    rows = [
        ({column: outer(layers, i)} if layers else {}) | dict(zip(part.keys, keys, strict=True))
        for i, part in enumerate(parts)
        for keys in own[i]
    ]
    return pd.DataFrame(rows, index=range(len(rows)), dtype=object).fillna("")


def _names(parts: list[Annual], layer: str, options: ReadOptions) -> list[str]:
    """What each part's lines say in this layer, beyond what all the parts say."""
    lines = [[n for line in p.context[layer] if (n := named(line, options).name)] for p in parts]
    if layer == "sheet":  # A tab may be called Accident.
        for names, part in zip(lines, parts, strict=True):
            tab = part.context[layer][0]
            if not names and tab.isalpha() and describe(tab).tags <= {"origin", "underwriting"}:
                names.append(tab)
    shared = set.intersection(*map(set, lines))
    words = [" ".join(n for n in names if n not in shared).split() for names in lines]
    # A word in every paid title and no incurred title, or the reverse, names no segment.
    paid = np.array([any(c.measure == "paid" for c, _ in p.amounts) for p in parts])
    for side in (paid, ~paid):
        these = [set(map(fold, w)) for w, inside in zip(words, side, strict=True) if inside]
        others = {fold(x) for w, inside in zip(words, side, strict=True) if not inside for x in w}
        if len({frozenset(w) for w in these}) > 1 and not side.all():
            noise = set.intersection(*these) - others
            words = [
                [x for x in w if fold(x) not in noise or describe(x).tags & {"gross", "net"}]
                for w in words
            ]
    return [" ".join(w) for w in words]


def _strangers(group: list[int], parts: list[Annual], names: dict[str, list[str]]) -> int:
    """Whether parts that would be paired are named as different things, as gross and net are."""
    for layer in _LAYERS:
        spoken = {
            frozenset(
                fold(word)
                for word in names[layer][i].split()
                if not word.isdigit() and "key" not in describe(word).tags
            )
            for i in group
            if layer != "file" or any(describe(line).measure for line in parts[i].context[layer])
        } - {frozenset()}
        for a, b in combinations(list(spoken)[:20], 2):
            bases = [describe(" ".join(words)).tags & {"gross", "net"} for words in (a, b)]
            if not a & b or (all(bases) and bases[0] != bases[1]):
                return 1
    return 0
