"""Write boxes and arrows, whose words are already chosen, in Graphviz's DOT language."""

from dataclasses import dataclass, field
from typing import Literal

from microbp.viz import escape
from microbp.viz.colours import ALARM, FAINT, FONT, INK, LINE, MUTED, PAPER, ink_on

Kind = Literal["input", "constant", "operation", "output", "omitted", "repeat"]

_LOOKS: dict[Kind, dict[str, str]] = {
    "input": {"style": "filled", "penwidth": "1.6", "color": INK},
    "constant": {"style": "filled,dashed", "color": MUTED},
    "operation": {"style": "filled,rounded", "color": MUTED},
    "output": {"style": "filled,rounded", "penwidth": "1.6", "color": INK, "peripheries": "2"},
    "omitted": {"shape": "plaintext"},
    "repeat": {"shape": "box3d", "style": "filled", "color": MUTED, "margin": "0.16,0.12"},
}
_KEY: dict[Kind, str] = {  # the same looks, for a table inside the legend
    "input": f'BORDER="2" COLOR="{INK}"',
    "constant": f'BORDER="1" COLOR="{MUTED}" STYLE="dashed"',
    "operation": f'BORDER="1" COLOR="{MUTED}" STYLE="rounded"',
}
_TIGHT, _ROOMY = 'CELLPADDING="1"', 'CELLPADDING="4"'
_LONGEST_HEADING = 12  # characters of a label and an operation that share a line
_MANY_EDGES = 200  # past this, dot is told to spend less on a tidy layout


@dataclass
class Box:
    """A node of the picture."""

    id: str
    kind: Kind
    label: str = ""
    operation: str = ""
    lines: list[str] = field(default_factory=list)
    fill: str = PAPER
    shape: tuple[int, ...] = ()


@dataclass
class Arrow:
    """An edge of the picture. An alarming one has a derivative that is not finite."""

    id: str
    tail: str
    head: str
    lines: list[str] = field(default_factory=list)
    faint: bool = False
    alarming: bool = False
    span: int = 1  # the fewest ranks from its tail to its head


@dataclass
class Drawing:
    """Boxes and arrows, and under them the legend: the fills, what an edge shows, and notes."""

    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    fills: list[tuple[str, str]] = field(default_factory=list)
    on_edges: str = "local derivative"
    notes: list[str] = field(default_factory=list)


def source(drawing: Drawing, rankdir: str, bare: bool = False) -> str:
    """The DOT text. A bare picture is set closer, and has no legend."""
    import graphviz

    layout = {"rankdir": rankdir, "ranksep": "0.2", "nodesep": "0.15", "pad": "0.06"}
    if not bare:
        layout |= {"ranksep": "0.3", "nodesep": "0.34", "pad": "0.15"}
        layout["label"] = _legend(drawing, rankdir == "TB")
    if len(drawing.arrows) > _MANY_EDGES:
        layout |= {"nslimit": "0.01", "mclimit": "0.01", "remincross": "false", "splines": "line"}
    text = {"fontname": FONT, "fontcolor": INK, "fontsize": "14"}
    graph = graphviz.Digraph(
        graph_attr={**layout, **text},
        node_attr={**text, "shape": "box", "margin": "0.09,0.05", "width": "0.4", "height": "0.4"},
        edge_attr={**text, "color": LINE, "arrowsize": "0.8", "penwidth": "1.3"},
    )
    for box in drawing.boxes:
        graph.node(box.id, _box_label(box), id=box.id, fillcolor=box.fill, **_LOOKS[box.kind])
    for arrow in drawing.arrows:
        look, paper = {"style": "dashed"} if arrow.faint else {}, ""
        if arrow.span > 1:
            look["minlen"] = str(arrow.span)
        if arrow.alarming:
            look |= {"color": ALARM, "penwidth": "3.5", "fontcolor": ink_on(ALARM)}
            paper = f'BGCOLOR="{ALARM}" '
        rows = [f"<TD>{escape.dot(line)}</TD>" for line in arrow.lines]
        label = f"<{_table(rows, paper + _ROOMY * (len(rows) == 1))}>" if rows else None
        graph.edge(arrow.tail, arrow.head, label, id=arrow.id, **look)
    return str(graph.source)


def _font(text: str, colour: str, bold: bool = False, size: int = 14) -> str:
    escaped = f"<B>{escape.dot(text)}</B>" if bold else escape.dot(text)
    return f'<FONT COLOR="{colour}" POINT-SIZE="{size}">{escaped}</FONT>'


def _table(rows: list[str], attributes: str = "") -> str:
    border = "" if "BORDER" in attributes else 'BORDER="0" '
    body = "".join(f"<TR>{row}</TR>" for row in rows)
    return f'<TABLE {border}CELLBORDER="0" CELLSPACING="0" {attributes}>{body}</TABLE>'


def _box_label(box: Box) -> str:
    ink = MUTED if box.kind == "omitted" else ink_on(box.fill)
    label = _font(box.label, ink, bold=True, size=17) if box.label else ""
    if label and box.operation and len(box.label + box.operation) <= _LONGEST_HEADING:
        heads = [label + _font(f": {box.operation}", ink, size=17)]
    else:
        heads = [label, _font(box.operation, ink, size=17) if box.operation else ""]
    # A line such as "value:" heads the lines of an array.
    shape = [f"shape {box.shape}"] if box.shape else []
    body = (_font(line, ink, bold=line.endswith(":")) for line in [*shape, *box.lines])
    lines = [*filter(None, heads), *body]
    return f"<{_table([f'<TD>{line}</TD>' for line in lines], _TIGHT)}>"


def _legend(drawing: Drawing, narrow: bool) -> str:
    def chip(text: str, look: str) -> str:
        return _table([f"<TD>{_font(text, MUTED, size=13)}</TD>"], f'{look} CELLPADDING="3"')

    kinds = {box.kind for box in drawing.boxes}
    chips = [chip(kind, look) for kind, look in _KEY.items() if kind in kinds]
    rounded = f'BORDER="1" COLOR="{INK}" STYLE="rounded"'
    chips.append(_table([f"<TD>{chip('output', rounded)}</TD>"], f"{rounded} {_TIGHT}"))
    gap = '<TD WIDTH="8"></TD>'
    parts = [gap.join(f"<TD>{chip}</TD>" for chip in chips)]
    if any(arrow.lines for arrow in drawing.arrows):
        edges = f"<TD>{_font(f'on an edge: {drawing.on_edges}', MUTED, size=13)}</TD>"
        parts = [*parts, edges] if narrow else [parts[0] + gap + edges]
    if drawing.fills:
        swatches = (
            f'<TD BGCOLOR="{fill}" BORDER="1" COLOR="{FAINT}" CELLPADDING="4">'
            f"{_font(caption, ink_on(fill), size=13)}</TD>"
            for caption, fill in drawing.fills
        )
        title = f'<TD ALIGN="RIGHT" CELLPADDING="4">{_font("gradient", MUTED, size=13)}</TD>'
        parts.append(title + "".join(swatches))
    parts += [f"<TD>{_font(note, INK, size=13)}</TD>" for note in drawing.notes]
    rows = ['<TD HEIGHT="8"></TD>', *(f"<TD>{_table([part], _TIGHT)}</TD>" for part in parts)]
    return f"<{_table(rows)}>"
