"""The first layers of SmolLM2 read a prompt and decode as they do in PyTorch.

`prepare` needs torch-mlir and downloads the model. `check` needs only the folder.

usage: first-layers.py prepare FOLDER TARGET LAYERS | first-layers.py check FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import sluice
import sluice.torch

sys.path.append(str(Path(__file__).resolve().parents[3] / "examples"))
from decoder import Decoder

MODEL, LENGTH = "HuggingFaceTB/SmolLM2-135M", 64
PROMPT = "A sluice gate holds back the river until the lock is level with it."
# Against f32 arithmetic on the same weights. In FP8, activations may round apart.
BOUNDS = {"bf16": 2e-2, "fp8": 6e-2}


def make_state(config, kind, checkpoint, dtype=torch.bfloat16):
    decoder = Decoder(config, dtype, is_fp8=kind == "fp8")
    weights = dict(x for item in checkpoint.items() for x in decoder.prepare(*item))
    return decoder, decoder.make_caches(1, LENGTH) | {
        n: weights[n] for n in decoder.weights
    }


def prepare(folder, target, layers):
    model = AutoModelForCausalLM.from_pretrained(MODEL, num_hidden_layers=int(layers))
    # The prompt's tokens come first in a vocabulary that is small enough to copy.
    tokens = AutoTokenizer.from_pretrained(MODEL)(PROMPT).input_ids
    kept = torch.tensor([*tokens, *range(1000, 1256 - len(tokens))])
    checkpoint = {name: x.detach() for name, x in model.named_parameters()}
    checkpoint["model.embed_tokens.weight"] = model.lm_head.weight.detach()[kept]
    model.config.vocab_size = len(kept)
    model.config.save_pretrained(folder)
    save_file(checkpoint, folder / "model.safetensors")

    for kind in BOUNDS:
        decoder, state = make_state(model.config, kind, checkpoint)
        first = {"ids": torch.zeros(1, 5, dtype=torch.int64), "cached": torch.tensor(0)}
        source = sluice.torch.export(decoder, first | state, dynamic={"ids": [1]})
        command = [
            "sluice-compile",
            "-",
            f"--target={target}",
            "-o",
            folder / f"{kind}.so",
        ]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0 and not re.search("remark|warning", done.stderr), (
            done.stderr
        )


def check(folder):
    config = AutoConfig.from_pretrained(folder)
    checkpoint = load_file(folder / "model.safetensors")
    for kind, bound in BOUNDS.items():
        library = sluice.load(folder / f"{kind}.so")
        device = "cuda" if library.target.startswith("sm_") else "cpu"
        state = make_state(config, kind, checkpoint)[1]
        step = library["main"].bind({name: x.to(device) for name, x in state.items()})
        oracle, state = make_state(config, kind, checkpoint, torch.float32)
        arguments, cached = list(state.values()), 0
        for count in (13, 1, 1):
            ids, before = (
                torch.arange(cached, cached + count)[None],
                torch.tensor(cached),
            )
            logits = step(ids.to(device), before.to(device))[0].cpu()
            expected, *caches = oracle(ids, before, *arguments)
            arguments[: len(caches)], cached = caches, cached + count
            error = float((logits - expected).norm() / expected.norm())
            print(f"{kind}, {count} tokens on {library.target}: {error:.4f}")
            assert error < bound


torch.set_grad_enabled(False)
{"prepare": prepare, "check": check}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
