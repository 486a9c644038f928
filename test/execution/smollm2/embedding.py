"""Trains SmolLM2's token embedding on this manual's text, through a cache of 5%."""

import re
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from smollm2 import MODEL, ROOT
from support.harness import read_safetensors, run
from support.pytorch import to_numpy
from transformers import AutoTokenizer

TOKENS, BAGS, RATE = 8192, 512, 2.0**-6
folder, checkpoint = Path(sys.argv[1]), hf_hub_download(MODEL, "model.safetensors")
with safe_open(checkpoint, "pt") as file:
    table = file.get_tensor("model.embed_tokens.weight")
rows, width = table.shape
text = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
ids = np.array(AutoTokenizer.from_pretrained(MODEL)(text).input_ids)
steps = ids[: len(ids) // TOKENS * TOKENS].reshape(-1, TOKENS)
offsets = np.arange(BAGS + 1) * (TOKENS // BAGS)

source = f"""
sluice.table @tokens : tensor<{rows}x{width}xbf16> {{cache_rows = {rows // 20}}}
!all = tensor<{len(steps)}x{TOKENS}xi64>
!i = tensor<{TOKENS}xi64>
!o = tensor<{BAGS + 1}xi64>
!p = tensor<{BAGS}x{width}xf32>
func.func @main(%all: !all, %o: !o) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant {len(steps)} : index
  %rate = arith.constant {RATE} : f32
  scf.for %step = %c0 to %steps step %c1 {{
    %i = tensor.extract_slice %all[%step, 0] [1, {TOKENS}] [1, 1] : !all to !i
    %p = sluice.embedding_bag @tokens indices(%i) offsets(%o) {{mode = "mean"}}
      : (!i, !o) -> !p
    sluice.embedding_update @tokens indices(%i) offsets(%o) grad(%p) rate(%rate)
      {{mode = "mean"}} : (!i, !o, !p, f32) -> ()
  }}
  return
}}"""
paths = {"table": folder / "table", "import": checkpoint, "export": folder / "after"}
flags = [f"--{option}=tokens={path}" for option, path in paths.items()]
report = run(source, [steps, offsets], "cpu", flags).stderr
print(report)
counts = re.search(
    r"(\d+) cache hits, (\d+) scratch-pad hits, (\d+) disk reads", report
)
assert all(map(int, counts.groups())), report

# The same sums in the same order, on the table in memory.
expected, length = to_numpy(table).copy(), TOKENS // BAGS
for step in steps:
    pooled = np.zeros((BAGS, width), np.float32)
    for column in step.reshape(BAGS, length).T:
        pooled += expected[column].astype(np.float32)
    named, which = np.unique(step, return_inverse=True)
    gradient = np.zeros((len(named), width), np.float32)
    np.add.at(gradient, which, (pooled / length / length).repeat(length, 0))
    expected[named] = expected[named].astype(np.float32) - RATE * gradient
assert expected.tobytes() != to_numpy(table).tobytes()
assert read_safetensors(paths["export"])["tokens"].tobytes() == expected.tobytes()
