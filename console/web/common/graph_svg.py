"""Lay out a graph of memories in columns, for an SVG."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import east_asian_width

_WIDTH, _HEIGHT = 200, 32
_COLUMN, _ROW, _MARGIN, _LABEL_CELLS = 270, 44, 12, 23


class Node(NamedTuple):
    key: int
    path: str
    column: int
    url: str
    css_class: str = ""


class Box(NamedTuple):
    node: Node
    x: int
    y: int
    label: str


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    curves: list[tuple[str, str]]
    """The kind and the SVG path of each edge."""
    width: int
    height: int


def draw(nodes: Sequence[Node], edges: Iterable[tuple[int, int, str]]) -> Drawing:
    """Place the nodes, and connect them. An edge is (source's key, derived memory's key, kind)."""
    columns = defaultdict(list)
    for node in nodes:
        columns[node.column].append(node)
    rows, boxes = max(map(len, columns.values()), default=0), dict[int, Box]()
    for column, (_, members) in enumerate(sorted(columns.items())):
        top = _MARGIN + (rows - len(members)) * _ROW // 2
        boxes |= {
            n.key: Box(n, _MARGIN + column * _COLUMN, top + row * _ROW, _label(n.path)) for row, n in enumerate(members)
        }
    curves = [
        (kind, _curve(boxes[source], boxes[derived]))
        for source, derived, kind in edges
        if {source, derived} <= boxes.keys()
    ]
    return Drawing(list(boxes.values()), curves, len(columns) * _COLUMN - 10, rows * _ROW + _MARGIN)


def _curve(source: Box, derived: Box) -> str:
    """Return an edge's SVG path. It ends on the left of `derived` if it leads forward, and otherwise on the right."""
    forward = derived.x > source.x
    start = source.x if derived.x < source.x else source.x + _WIDTH
    end, bend = (derived.x, -35) if forward else (derived.x + _WIDTH, 35)
    top, bottom = (box.y + _HEIGHT // 2 + (0 if forward else 8) for box in (source, derived))
    return f"M{start} {top}C{start + (-35 if derived.x < source.x else 35)} {top} {end + bend} {bottom} {end} {bottom}"


def _label(path: str) -> str:
    """Return as much of the path's end as fits into a box."""
    cells = 0
    for index in reversed(range(len(path))):
        cells += 2 if east_asian_width(path[index]) in "WF" else 1
        if cells > _LABEL_CELLS:
            return f"…{path[index + 2 :]}"
    return path
