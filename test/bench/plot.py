# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %source
"""bench/plot.py draws bars to scale, and the committed plots are current."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

from support.commands import fails, succeeds

source = Path(sys.argv[1])
plot = sys.executable, source / "bench/plot.py"

figures = {
    "version": 2,
    "device": "<b> & co",
    "duels": {"a": {"peer": [30, 10]}, "b": {"peer": [10, 20]}},
    "race": {"a": {"x": 4.0, "y": 1.0}},
    "step": {"1": {"error": 0.1, "kernels": {}, "Sluice": 8.0, "floor": 4.0}},
    "other": {"a": {"x": "text"}},
    "../outside": {"a": {"x": 1}},
}
Path("figures.json").write_text(json.dumps(figures))
assert succeeds(*plot, "figures.json").split() == [
    b"duels.svg",
    b"race.svg",
    b"step.svg",
]
for name, ratio in ("duels", 6), ("race", 4), ("step", 2):
    svg = ElementTree.parse(f"{name}.svg")
    assert svg.find("{*}title").text == f"{name}, on <b> & co"
    first, second = (float(bar.get("width")) for bar in svg.findall("{*}rect")[1:])
    assert first == ratio * second, (first, second)

# The line of equal speed is a third of the way along a bar of three times.
svg = ElementTree.parse("duels.svg")
bar = svg.findall("{*}rect")[1]
reach = float(svg.find("{*}line").get("x1")) - float(bar.get("x"))
assert 3 * reach == float(bar.get("width"))

for text, message in (
    ("[]", "of version 2"),
    ('{"version": 1}', "of version 2"),
    ("{", "line 1"),
):
    Path("bad.json").write_text(text)
    fails(message, *plot, "bad.json")

succeeds(*plot, source / "docs/plots/figures.json", "-o", "plots")
for committed in source.glob("docs/plots/*.svg"):
    assert committed.read_bytes() == Path("plots", committed.name).read_bytes(), (
        committed
    )
