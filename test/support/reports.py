"""Reads what --sluice-report and --benchmark print, and the latter's trace."""

import json
import re
from pathlib import Path

from support.commands import run

PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def report(source, options=""):
    """Of a file."""
    flags = ["--allow-unregistered-dialect", "-o", "/dev/null"]
    done = run("sluice-opt", source, f"--sluice-report={options}", *flags)
    assert done.returncode == 0, done.stderr.decode()
    return done.stderr.decode()


def rows(text):
    """The cells of each indented line."""
    lines = re.findall(r"^ +(\S.*)$", text, re.MULTILINE)
    return [re.split(r"  +", line) for line in lines]


def row(text, name):
    (cells,) = (cells for cells in rows(text) if cells[0] == name)
    return cells[1:]


def is_about(cell, expected):
    """Whether a cell such as `4.19 MB` is `expected`, to its three digits."""
    if cell == "-":
        return expected == 0
    number, prefix = re.fullmatch(r"~?([\d.]+) ([kMGT]?)(?:B|FLOP)", cell).groups()
    return abs(float(number) * PREFIXES[prefix] - expected) <= 0.005 * expected


def read_trace(path):
    """The slices, checked against the Trace Event Format's rules for them."""
    events = json.loads(Path(path).read_text(encoding="utf-8"))["traceEvents"]
    named, ends, slices = set(), {}, []
    for event in events:
        track = event["pid"], event["tid"]
        assert all(isinstance(part, int) for part in track), event
        if event["ph"] == "M":
            assert event["name"] in ("process_name", "thread_name"), event
            assert isinstance(event["args"]["name"], str), event
            named.add((event["name"], track))
            continue
        assert event["ph"] == "X" and isinstance(event["name"], str), event
        assert ("thread_name", track) in named, event
        # Slices of a thread must nest or be apart, in whole nanoseconds.
        start, length = round(event["ts"] * 1000), round(event["dur"] * 1000)
        assert start >= ends.get(track, 0) and length >= 0, event
        ends[track] = start + length
        slices.append(event)
    return slices
