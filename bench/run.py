"""Checks the kernels that compile.py made, then times them beside their peers."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import attention
import cases
import collectives
import grouped
import matmul
import portable
import steps
import tables
import torch
import updates

# Each prints a table, and gives its figures.
MEASURES: dict[str, Callable[[argparse.Namespace], object]] = {
    "matmul": lambda options: matmul.measure(options.folder, options.rows),
    "passes": lambda options: matmul.measure_passes(options.folder, options.rows),
    "few-rows": lambda options: matmul.measure_few_rows(options.folder),
    "other-shapes": lambda options: matmul.measure_other_shapes(options.folder),
    "clusters": lambda options: matmul.measure_clusters(options.folder),
    "grouped": lambda options: grouped.measure(options.folder),
    "portable": lambda options: portable.measure(options.folder, options.rows),
    "decode": lambda options: attention.measure_decode(options.folder),
    "fp8-cache": lambda options: attention.measure_fp8_cache(options.folder),
    "prefill": lambda options: attention.measure_prefill(options.folder),
    "skewed": lambda options: attention.measure_skewed(options.folder),
    "update": lambda options: updates.measure(options.folder),
    "gather": lambda options: collectives.measure_gathers(options.folder),
    "overlap": lambda options: collectives.measure_overlap(options.folder),
    "lookup": lambda options: tables.measure_lookup(options.folder),
    "prefetch": lambda options: tables.measure_prefetch(options.folder),
    "step": lambda options: steps.measure(options.folder, not options.alone),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=cases.SECTIONS, help="sections"
    )
    parser.add_argument("--rows", type=int, default=4096, help="M, a multiple of 4")
    parser.add_argument(
        "--alone", action="store_true", help="no torch.compile for the step"
    )
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()

    if not (options.folder / cases.RUNTIME).exists():
        sys.exit(f"no libraries in {options.folder}: run compile.py first")
    # Ranks that wait for each other must not share a queue of the card's.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.set_default_device("cuda")
    torch.manual_seed(0)

    device = torch.cuda.get_device_name()
    print(f"{device}, PyTorch {torch.__version__}")
    report = {"version": 2, "device": device, "rows": options.rows}
    for section in options.only or cases.SECTIONS:
        print(f"\n## {section}", flush=True)
        report[section] = MEASURES[section](options)
    if options.json:
        options.json.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
