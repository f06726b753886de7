"""Draws boxes and wires as inline SVG. The style sheet gives the colours, so that they follow the theme."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

GRID, HEIGHT, MARGIN = 40, 32, 4
Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    kind: str
    """`value`, `weights`, `activation`, `gate` or `operator`."""
    label: str
    """`_{...}` is a subscript."""

    @property
    def width(self) -> float:
        subscripts = "".join(re.findall(r"_\{(.*?)\}", self.label))
        letters = len(re.sub(r"_\{.*?\}", "", self.label)) + 0.75 * len(subscripts)
        return max(HEIGHT, 8.6 * letters + 18)

    def svg(self) -> str:
        label = re.sub(
            r"_\{(.*?)\}([^_]*)", r'<tspan class="sub" dy="4">\1</tspan><tspan dy="-4">\2</tspan>', self.label
        )
        width, corner = self.width, HEIGHT / 2 if self.kind == "operator" else 5
        return (
            f'<g class="{self.kind}" transform="translate({self.x * GRID:g} {self.y * GRID:g})">'
            f'<rect x="{-width / 2:g}" y="{-HEIGHT / 2:g}" width="{width:g}" height="{HEIGHT}" rx="{corner}"/>'
            f'<text y="5.5">{label}</text></g>'
        )


def _edge(box: Box, towards: Point) -> Point:
    """Where a horizontal or vertical wire leaves the box."""
    x, y = box.x * GRID, box.y * GRID
    if towards[1] == y:
        return x + math.copysign(box.width / 2, towards[0] - x), y
    return x, y + math.copysign(HEIGHT / 2, towards[1] - y)


def _wire(start: Box, way: str, end: Box) -> str:
    first, last = (start.x * GRID, start.y * GRID), (end.x * GRID, end.y * GRID)
    if way.startswith("@"):
        bends = [(float(way[1:]) * GRID, first[1]), (float(way[1:]) * GRID, last[1])]
    else:
        bends = {">": [], "-|": [(last[0], first[1])], "|-": [(first[0], last[1])]}[way]
    before = [first, *bends][-1]
    points = [_edge(start, [*bends, last][0]), *bends, _edge(end, before)]
    (x, y), angle = points[-1], math.degrees(math.atan2(last[1] - before[1], last[0] - before[0]))
    return (
        f'<polyline class="wire" points="{" ".join(f"{x:g},{y:g}" for x, y in points)}"/>'
        f'<path class="tip" d="M0 0l-8 -4v8z" transform="translate({x:g} {y:g}) rotate({angle:g})"/>'
    )


def figure(svg: str, caption: str) -> str:
    return f'<figure class="drawing">{svg}<figcaption>{caption}</figcaption></figure>'


def diagram(variant: str, caption: str) -> str:
    """A file in `diagrams/` has a line `name x y kind label` for each box, an empty line, and then lines of wires.

    In a line of wires, names alternate with ways: `>` is straight, `-|` goes across and then up or down, `|-` the
    other way round, and `@3` goes across, up or down at x = 3, and across again.
    """
    layout = (Path(__file__).parent / "diagrams" / f"{variant}.txt").read_text(encoding="utf-8")
    box_lines, wire_lines = (part.splitlines() for part in layout.strip().split("\n\n"))
    rows = (line.split(maxsplit=4) for line in box_lines)
    boxes = {name: Box(float(x), float(y), kind, label) for name, x, y, kind, label in rows}
    parts = [box.svg() for box in boxes.values()]
    for words in map(str.split, wire_lines):
        parts += [_wire(boxes[start], way, boxes[end]) for start, way, end in zip(words[::2], words[1::2], words[2::2])]
    left = min(box.x * GRID - box.width / 2 for box in boxes.values()) - MARGIN
    width = max(box.x * GRID + box.width / 2 for box in boxes.values()) + MARGIN - left
    height = max(box.y for box in boxes.values()) * GRID + HEIGHT + 2 * MARGIN
    view = f"{left:g} {-HEIGHT / 2 - MARGIN:g} {width:g} {height:g}"
    head = f'<svg class="diagram" role="img" aria-label="{caption}" viewBox="{view}" width="{width:g}">'
    return figure(f"{head}{''.join(parts)}</svg>", caption)
