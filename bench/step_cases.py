"""The decode step that is measured: some layers of Llama-3-8B's shape, in block FP8."""

import sys
from pathlib import Path
from typing import Any

LAYERS, KEYS, BATCHES = 8, 2048, (1, 16, 64)
HIDDEN, COLUMNS = 4096, 14336
# The model's own would make its last product a third of the step.
VOCABULARY = 1024


def library_path(folder: Path, batch: int) -> Path:
    return folder / f"batch{batch}.step.so"


def make_decoder(layers: int = LAYERS) -> Any:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
    import torch
    from decoder import Decoder
    from transformers import LlamaConfig

    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=HIDDEN,
        intermediate_size=COLUMNS,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    return Decoder(config, torch.bfloat16, is_fp8=True)


def source(batch: int, layers: int = LAYERS) -> str:
    """Needs torch-mlir."""
    sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
    import torch

    import sluice.torch

    decoder = make_decoder(layers)
    with torch.device("meta"):
        state = decoder.make_caches(batch, KEYS) | decoder.weights
    arguments = {
        "ids": torch.zeros(batch, 1, dtype=torch.int64),
        "cached": torch.tensor(0),
        # Only their types count, and memory that is never touched costs nothing.
        **{name: torch.empty_like(x, device="cpu") for name, x in state.items()},
    }
    return sluice.torch.export(decoder, arguments)
