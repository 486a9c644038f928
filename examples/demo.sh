#!/usr/bin/env bash
# Raises, compiles, runs and checks an FP8 linear layer exported from PyTorch.
#
# usage: examples/demo.sh [FOLDER OF SLUICE'S TOOLS]
set -euo pipefail

examples=$(cd "$(dirname "$0")" && pwd)
bin=${1:-$examples/../build/bin}
layer=$examples/export/fixtures/fp8_linear.mlir
if [[ ! -x $bin/sluice-run ]]; then
  echo "demo: error: no sluice-run in $bin; run ./bootstrap build" >&2
  exit 1
fi

run() {
  "$bin/sluice-run" "$layer" --random --dynamic-size=256 --benchmark "$@" 2>&1 |
    sed 's/^/  /'
}

echo "Before: fp8_linear.mlir, as torch-mlir exports it, has these ops"
"$bin/sluice-opt" "$layer" | grep -oE '\blinalg\.[a-z_]+' |
  grep -vE 'yield|index' | sort | uniq -c | sort -rn

printf '\nAfter: sluice-opt --sluice-optimize\n'
"$bin/sluice-opt" "$layer" --sluice-optimize | grep -vE '^(module \{|\}|)$'

printf '\nBefore, on 256 random tokens: sluice-run --disable=raise\n'
run --disable=raise

printf '\nAfter, on the same tokens: sluice-run --check\n'
run --check
