#!/usr/bin/env python3
"""Runs the lit tests, the unit tests and the linters, and prints their total."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from lint import ROOT, find_tool, lint

OUTCOMES = {"PASS": "passed", "UNSUPPORTED": "skipped", "SKIPPED": "skipped"}


def run_lit(lit: str, build: Path) -> Counter[str]:
    report = build / "lit-results.json"
    report.unlink(missing_ok=True)
    command = [lit, "-v", "--show-unsupported", f"--output={report}", build / "test"]
    status = subprocess.run([str(part) for part in command], check=False).returncode
    tests = json.loads(report.read_text())["tests"] if report.exists() else []
    counts = Counter(OUTCOMES.get(test["code"], "failed") for test in tests)
    # lit itself may fail, on a broken configuration for one.
    if status != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--lit", default=find_tool("lit", "/usr/lib/llvm-22/bin/lit"))
    options = parser.parse_args()
    counts = run_lit(options.lit, options.build)
    counts.update("passed" if ok else "failed" for ok in lint([], options.build))
    print(", ".join(f"{counts[k]} {k}" for k in ("passed", "failed", "skipped")))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
