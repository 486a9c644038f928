"""Draws the figures of `run.py --json` as an SVG for each section that is a race."""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

VERSION = 2
WIDTH, ROW, MARGIN, LABEL_END, LONGEST_BAR = 720, 22, 16, 190, 360
AHEAD, BEHIND, PLAIN, INK = "#0b7285", "#d9822b", "#8a949e", "#1f2328"
TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass
class Bar:
    label: str
    length: float
    note: str
    color: str


@dataclass
class Panel:
    """Bars that share a scale, with a line at `mark`."""

    title: str
    bars: list[Bar]
    mark: float = 0


def is_time(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < float("inf")


def is_duel(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(is_time, value))


def plan_duels(cases: dict[str, dict[str, list[float]]]) -> list[Panel]:
    """For each rival, Sluice's speed in each case."""
    panels: dict[str, Panel] = {}
    for case, duels in cases.items():
        for rival, (theirs, ours) in duels.items():
            speed = theirs / ours
            note = f"{speed:.2f}{TIMES}  ({theirs:.4g} / {ours:.4g} µs)"
            title = f"Sluice's speed against {rival}; longer is better"
            panels.setdefault(rival, Panel(title, [], mark=1)).bars.append(
                Bar(case, speed, note, AHEAD if speed >= 1 else BEHIND)
            )
    return list(panels.values())


def plan_race(case: str, times: dict[str, float]) -> Panel:
    best = min(times.values())
    bars = [
        Bar(name, time, f"{time:.4g} µs", AHEAD if time == best else PLAIN)
        for name, time in times.items()
    ]
    return Panel(f"{case}; shorter is better", bars)


def plan(section: Any) -> list[Panel]:
    """None for a section that is not times by case and candidate."""
    if not isinstance(section, dict) or not all(
        isinstance(case, dict) and case for case in section.values()
    ):
        return []
    cells = [cell for case in section.values() for cell in case.values()]
    if all(map(is_duel, cells)):
        return plan_duels(section)
    if all(map(is_time, cells)):
        return [plan_race(case, times) for case, times in section.items()]
    return []


def select_step_times(section: dict[str, Any]) -> dict[str, dict[str, float]]:
    """The section `step` also has errors and launches."""
    names = "torch.compile", "Sluice", "floor"
    return {
        f"batch {batch}": {name: row[name] for name in names if name in row}
        for batch, row in section.items()
    }


def add(svg: Element, tag: str, text: str = "", **attributes: str | float) -> None:
    named = {
        name.replace("_", "-"): value if isinstance(value, str) else f"{value:.6g}"
        for name, value in attributes.items()
    }
    SubElement(svg, tag, named).text = text


def draw_panel(svg: Element, panel: Panel, top: int) -> int:
    """Gives the top of the next."""
    add(svg, "text", panel.title, x=MARGIN, y=top + 15, font_weight="bold")
    scale = LONGEST_BAR / max(panel.mark, *(bar.length for bar in panel.bars))
    left, bottom = LABEL_END + 8, top + ROW * (len(panel.bars) + 1)
    for y, bar in zip(range(top + ROW, bottom, ROW), panel.bars, strict=True):
        add(svg, "text", bar.label, x=LABEL_END, y=y + 15, text_anchor="end")
        width = round(bar.length * scale, 1)
        add(svg, "rect", x=left, y=y + 3, width=width, height=16, fill=bar.color)
        add(svg, "text", bar.note, x=left + LONGEST_BAR + 8, y=y + 15)
    if panel.mark:
        x = round(left + panel.mark * scale, 1)
        add(svg, "line", x1=x, x2=x, y1=top + ROW, y2=bottom, stroke=INK)
    return bottom + ROW // 2


def draw(caption: str, panels: list[Panel]) -> str:
    style = {"font-family": "sans-serif", "font-size": "12", "fill": INK}
    svg = Element("svg", style, xmlns="http://www.w3.org/2000/svg", role="img")
    add(svg, "title", caption)
    add(svg, "rect", width="100%", height="100%", fill="white")
    top = MARGIN // 2
    for panel in panels:
        top = draw_panel(svg, panel, top)
    add(svg, "text", caption, x=MARGIN, y=top + 10, fill="#59636e")
    height = top + ROW
    svg.attrib |= {"width": str(WIDTH), "viewBox": f"0 0 {WIDTH} {height}"}
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="default: their folder")
    options = parser.parse_args()
    try:
        figures = json.loads(options.figures.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {options.figures}: {error}")
    if not isinstance(figures, dict) or figures.get("version") != VERSION:
        sys.exit(f"error: {options.figures}: expected figures of version {VERSION}")

    folder = options.output or options.figures.parent
    folder.mkdir(parents=True, exist_ok=True)
    if "step" in figures:
        figures["step"] = select_step_times(figures["step"])
    for name, section in figures.items():
        if name.replace("-", "").isalnum() and (panels := plan(section)):
            path = folder / f"{name}.svg"
            caption = f"{name}, on {figures.get('device')}"
            path.write_text(draw(caption, panels), encoding="utf-8")
            print(path)


if __name__ == "__main__":
    main()
