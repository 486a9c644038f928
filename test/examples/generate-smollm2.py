# REQUIRES: torch-mlir, mpi, mpi4py
# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""SmolLM2-135M with its real weights, against transformers. This downloads the model."""

from pathlib import Path

import torch
from support.decoders import assert_raised, continue_greedily, generate
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL, LAYERS = "HuggingFaceTB/SmolLM2-135M", 30
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
expected = continue_greedily(model, AutoTokenizer.from_pretrained(MODEL), 32)
for ranks in 1, 3:
    flags = "--weights=f32", "--tokens=32", "--device=cpu", "--save-ir=step.mlir"
    text, messages = generate(MODEL, *flags, f"--ranks={ranks}")
    print(text, messages, sep="\n")
    assert text == expected, expected
    source = Path("step.mlir").read_text()
    assert_raised(source, LAYERS, ranks=ranks)
    # The weights are 540 MB.
    assert len(source) < 5e6
