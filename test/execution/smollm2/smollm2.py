"""The MLP projections of SmolLM2-135M, in block FP8, on a real prompt.

`prepare DIR` needs torch-mlir and the model. It writes each projection's
exported IR, its arguments, and the activations as PyTorch quantises them.

`check DIR` needs NumPy, ml_dtypes and Sluice's tools on the PATH. It runs each
projection and compares it with float64 arithmetic on the quantised values.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT / "test"), str(ROOT / "examples/export")]
from support.harness import opt, read_safetensors, relative_l2, run  # noqa: E402

MODEL = "HuggingFaceTB/SmolLM2-135M"
PROJECTIONS = ("gate_proj", "up_proj", "down_proj")
BLOCK = 128
BOUND = 4e-3
PROMPT = """\
A sluice is a channel whose flow is controlled by a gate. Millers used one to \
hold back a pond overnight and to release it onto the wheel in the morning. \
Canal builders set them into lock gates, so that a chamber fills or drains \
slowly enough for a boat to ride the water safely. Along the coast, they let \
the marshes drain at low tide and close again before the sea returns.

Question: A lock chamber is 30 metres long and 5 metres wide, and raises boats \
by 2.4 metres. Its sluices pass 1.5 cubic metres of water a second. How long \
does the chamber take to fill?

Answer: The chamber needs 30 * 5 * 2.4 = 360 cubic metres, so it fills in"""


def prepare(folder, layer):
    import torch
    from export import export
    from layers import LAYERS, quantize_blocks, quantize_tokens
    from safetensors.torch import save_file
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    mlp = model.model.layers[layer].mlp
    activations = {}
    for name in PROJECTIONS:
        getattr(mlp, name).register_forward_pre_hook(
            lambda _, inputs, name=name: activations.update({name: inputs[0][0]})
        )
    with torch.no_grad():
        model(**AutoTokenizer.from_pretrained(MODEL)(PROMPT, return_tensors="pt"))

    folder.mkdir(parents=True, exist_ok=True)
    for name in PROJECTIONS:
        x = activations[name].bfloat16()
        weight, scale = quantize_blocks(getattr(mlp, name).weight.data, BLOCK, BLOCK)
        arguments = {"x": x, "weight": weight, "weight_scale_inv": scale}
        (folder / f"{name}.mlir").write_text(
            export(LAYERS["partial_blocks"], arguments)
        )
        values, scales = (tensor.contiguous() for tensor in quantize_tokens(x))
        tensors = {**arguments, "x_values": values, "x_scales": scales}
        save_file(tensors, folder / f"{name}.safetensors")


def dequantize(values, scales, rows):
    height, width = values.shape
    full = scales.astype(np.float64).repeat(rows, 0).repeat(BLOCK, 1)
    return values.astype(np.float64) * full[:height, :width]


def assert_uses_wgmma(program, target):
    ptx = program.with_suffix(".ptx")
    command = ["sluice-compile", program, f"--target={target}", "--emit=ptx", "-o", ptx]
    subprocess.run(command, check=True)
    assert "wgmma.mma_async" in ptx.read_text(), f"{ptx} has no wgmma"


def check(folder, target):
    errors = []
    for name in PROJECTIONS:
        program = folder / f"{name}.mlir"
        raised = opt(program.read_text(), "--sluice-optimize")
        for op in ("sluice.quantize", "sluice.scaled_matmul"):
            assert raised.count(op) == 1, raised
        assert "linalg." not in raised, raised
        if target == "sm_90a":
            assert_uses_wgmma(program, target)

        tensors = read_safetensors(folder / f"{name}.safetensors")
        x = dequantize(tensors.pop("x_values"), tensors.pop("x_scales"), 1)
        weight = dequantize(tensors["weight"], tensors["weight_scale_inv"], BLOCK)
        (result,) = run(program, tensors, target).results
        errors.append(relative_l2(result, x @ weight.T))
        shape = "M = {}, N = {}, K = {}".format(len(x), *weight.shape)
        print(f"{name} on {target}, {shape}: relative L2 {errors[-1]:.2e}")
    if not all(error <= BOUND for error in errors):
        sys.exit(f"error: the bound is {BOUND}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    steps = parser.add_subparsers(dest="step", required=True)
    preparing, checking = steps.add_parser("prepare"), steps.add_parser("check")
    for step in (preparing, checking):
        step.add_argument("folder", type=Path, metavar="DIR")
    preparing.add_argument(
        "--layer", type=int, default=15, choices=range(30), metavar="N"
    )
    checking.add_argument("--target", default="cpu")
    checking.add_argument(
        "--sanitize", action="store_true", help="run under compute-sanitizer"
    )
    options = parser.parse_args()
    if options.step == "prepare":
        prepare(options.folder, options.layer)
        return
    if options.sanitize:
        os.environ["SLUICE_RUN_WRAPPER"] = "compute-sanitizer --error-exitcode=1"
    check(options.folder, options.target)
    if options.sanitize:
        print("compute-sanitizer found no errors")


if __name__ == "__main__":
    main()
