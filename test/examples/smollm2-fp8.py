# REQUIRES: torch-mlir
# UNSUPPORTED: sanitize
# RUN: %python %s
"""SmolLM2-135M in block FP8, against PyTorch. This downloads the model."""

import sys

import torch
from support.decoders import EXAMPLES, PROMPT, assert_right_in_fp8
from transformers import AutoModelForCausalLM, AutoTokenizer

sys.path.append(str(EXAMPLES))
from checkpoint import find_folder

folder = find_folder("HuggingFaceTB/SmolLM2-135M")
model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
ids = AutoTokenizer.from_pretrained(folder)(PROMPT, return_tensors="pt").input_ids
assert_right_in_fp8(model, folder, ids[:, :8], 1e-4)
