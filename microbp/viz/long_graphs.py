"""Keep a long graph to a size that can be read: fold what repeats, and wrap the rest into bands."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from microbp.viz.dot import Arrow, Box, Drawing
from microbp.viz.numerals import counted

LONGEST_PATH = 24  # edges; a graph with no longer path is drawn as it is
_BAND = 12  # boxes along a band of a wrapped graph
_FEWEST_REPEATS, _FEWEST_FOLDED, _LONGEST_PERIOD = 4, 6, 250
_MOST_LISTED = 4  # operations named in a fold


def is_long(drawing: Drawing) -> bool:
    """Whether the picture would be a strip too long to read."""
    return max(_depths(drawing).values()) > LONGEST_PATH


def fold(drawing: Drawing) -> None:
    """Of each stretch of operations that repeats, keep the first and the last time."""
    heads = {arrow.head for arrow in drawing.arrows}
    made = [box for box in drawing.boxes if box.id in heads]
    codes: dict[object, int] = {}
    # An output in mid-stretch must stay in sight, so it is like no other box.
    kinds = [
        box.id if box.kind == "output" and box is not made[-1] else (box.operation, box.shape)
        for box in made
    ]
    sequence = np.array([codes.setdefault(kind, len(codes)) for kind in kinds])
    for start, period, times in _repeats(sequence, 0):
        inside = made[start + period : start + period * (times - 1)]
        operations = [box.operation for box in inside[:period]]
        listed = ", ".join(operations[:_MOST_LISTED]) + ", …" * (period > _MOST_LISTED)
        _replace(drawing, inside, f"{times - 2:,} more times", listed)
        drawing.notes.append(
            f"Folded: a stretch of {counted(period, 'operation')} runs {times:,} times. "
            "The first and the last are drawn."
        )


def wrap(drawing: Drawing, rankdir: str) -> None:
    """Cut the graph into bands. An edge from an earlier band starts at a tag with a name."""
    band = {box: max(depth - 1, 0) // _BAND for box, depth in _depths(drawing).items()}
    boxes, heads = {box.id: box for box in drawing.boxes}, {a.head for a in drawing.arrows}
    for arrow in reversed(drawing.arrows):  # an input stands in the band of its first use
        if arrow.tail not in heads:
            band[arrow.tail] = band[arrow.head]
    names: dict[str, str] = {}
    tags: dict[str, Box] = {}
    for arrow in drawing.arrows:
        if band[arrow.tail] != band[arrow.head]:
            source = boxes[arrow.tail]
            if source.id not in names:
                names[source.id] = f"({len(names) + 1})"
                source.label = f"{source.label} {names[source.id]}".strip()
            arrow.tail = f"{source.id}in{band[arrow.head]}"
            tags[arrow.tail] = Box(arrow.tail, "omitted", source.label)
            band[arrow.tail] = band[arrow.head]
    sign = -1 if rankdir == "LR" else 1  # Graphviz stacks rows from the bottom up
    drawing.boxes = sorted([*tags.values(), *drawing.boxes], key=lambda box: sign * band[box.id])
    drawing.notes.append(
        "Wrapped: an edge from a tag such as (1) comes from the node with that tag."
    )


def _depths(drawing: Drawing) -> dict[str, int]:
    """The longest path into each box. The boxes stand in the order of computing."""
    depths = {box.id: 0 for box in drawing.boxes}
    order = {box: i for i, box in enumerate(depths)}
    for arrow in sorted(drawing.arrows, key=lambda arrow: order[arrow.head]):
        depths[arrow.head] = max(depths[arrow.head], depths[arrow.tail] + 1)
    return depths


def _repeats(sequence: np.ndarray, offset: int) -> Iterator[tuple[int, int, int]]:
    """The start, the period and the count of each stretch, taking first those that save most."""
    saved, best = _FEWEST_FOLDED - 1, None
    for period in range(1, min(len(sequence) // _FEWEST_REPEATS, _LONGEST_PERIOD) + 1):
        breaks = np.flatnonzero([True, *(sequence[period:] != sequence[:-period]), True])
        longest = np.diff(breaks).argmax()
        times = int(breaks[longest + 1] - breaks[longest] - 1) // period + 1
        if times >= _FEWEST_REPEATS and (times - 2) * period > saved:
            saved, best = (times - 2) * period, (int(breaks[longest]), period, times)
    if best:
        start, period, times = best
        end = start + period * times
        yield from _repeats(sequence[:start], offset)
        yield offset + start, period, times
        yield from _repeats(sequence[end:], offset + end)


def _replace(drawing: Drawing, inside: list[Box], label: str, listed: str) -> None:
    """Put one box in place of these, and of the inputs and constants that only they use."""
    gone = {box.id for box in inside}
    needed = {a.head for a in drawing.arrows} | {
        a.tail for a in drawing.arrows if a.head not in gone
    }
    needed |= {box.id for box in drawing.boxes if box.kind == "output"}
    own = [box for box in drawing.boxes if box.id not in needed]
    gone |= {box.id for box in own}
    inputs = sum(box.kind == "input" for box in own)
    lines = [listed, *[f"with {counted(inputs, 'input')}"] * bool(inputs)]
    box = Box(f"{inside[0].id}fold", "repeat", label, lines=lines)
    drawing.boxes = [
        box if other is inside[-1] else other
        for other in drawing.boxes
        if other is inside[-1] or other.id not in gone
    ]
    arrows, merged = [], Counter[tuple[str, str]]()
    for arrow in drawing.arrows:
        if arrow.head in gone:
            merged[arrow.tail, box.id] += arrow.tail not in gone
        elif arrow.tail in gone and arrow.head.endswith("fold"):
            merged[box.id, arrow.head] += 1
        else:
            arrows.append(replace(arrow, tail=box.id) if arrow.tail in gone else arrow)
    for (tail, head), count in (+merged).items():
        arrows.append(Arrow(f"{tail}to{head}", tail, head, [f"{count:,} uses"] * (count > 1)))
    drawing.arrows = arrows
