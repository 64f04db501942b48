"""Which tables and blocks are the same segment, and what it is called."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd

from cdrtest.data.annual import Annual
from cdrtest.data.extracts import named
from cdrtest.data.options import ReadOptions
from cdrtest.data.triangles import names_of
from cdrtest.data.vocabulary import describe, fold

_LAYERS = ("sheet", "title", "file")


def segment_keys(parts: list[Annual], options: ReadOptions) -> list[pd.DataFrame]:
    """Each part's keys: its own, after as few of file, sheet and title as will do."""
    own = [
        pd.DataFrame(p.keys, index=range(p.amounts[0][1].shape[2]), dtype=object)
        if p.keys
        else None
        for p in parts
    ]
    if len(parts) == 1:
        return [pd.DataFrame(index=range(1)) if own[0] is None else own[0]]
    names = {layer: _names(parts, layer, options) for layer in _LAYERS}
    inner = [[""] if keys is None else [n.casefold() for n in names_of(keys)] for keys in own]
    choices = [c for size in range(4) for c in combinations(_LAYERS, size)]

    def clashes(layers: tuple[str, ...]) -> int:
        held: Counter[object] = Counter()
        groups: dict[object, list[int]] = {}
        for i, part in enumerate(parts):
            outer = " ".join(filter(None, (fold(names[layer][i]) for layer in layers)))
            if not part.keys:
                groups.setdefault(outer, []).append(i)
            for content, _ in part.amounts:
                if content.measure != "premium":
                    kind = (outer, content.role, content.form, content.ratio)
                    held.update((kind, name) for name in inner[i])
        strangers = sum(_strangers(group, parts, names) for group in groups.values())
        return held.total() - len(held) + strangers

    layers = min(choices, key=clashes)
    order = [layer for layer in ("file", "sheet", "title") if layer in layers]
    frames = []
    for i in range(len(parts)):
        name = " ".join(filter(None, (names[layer][i] for layer in order)))
        column = "file" if order == ["file"] and any(p.keys for p in parts) else "segment"
        column = f"{column} group" if any(column in p.keys for p in parts) else column
        outer = {column: name} if order else {}
        frames.append(pd.DataFrame(outer | parts[i].keys, index=range(len(inner[i])), dtype=object))
    return frames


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
            frozenset(fold(word) for word in names[layer][i].split() if not word.isdigit())
            for i in group
            if layer != "file" or any(describe(line).measure for line in parts[i].context[layer])
        } - {frozenset()}
        for a, b in combinations(list(spoken)[:20], 2):
            bases = [describe(" ".join(words)).tags & {"gross", "net"} for words in (a, b)]
            if not a & b or (all(bases) and bases[0] != bases[1]):
                return 1
    return 0
