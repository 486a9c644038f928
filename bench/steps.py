"""Checks and times a decode step, beside torch.compile and the memory floor."""

import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cases
import step_cases
import torch
from library import Function
from step_cases import BATCHES, KEYS, LAYERS, VOCABULARY
from timing import race
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

BACKENDS = (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH)
# What a kernel that only reads a long stream reaches on an H100 80GB HBM3.
BYTES_PER_MICROSECOND = 3.19e6
# Activations that round to other FP8 values in one layer differ more in the next.
MAX_ERROR = 0.1

State = dict[str, Tensor]


def quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    """cuBLASLt wants a multiple of four rows, and their scales by column."""
    blocks = (
        functional.pad(x, (0, 0, 0, -len(x) % 4))
        .float()
        .view(-1, x.shape[1] // 128, 128)
    )
    scale = blocks.abs().amax(2, keepdim=True).clamp(min=1e-4) / 448
    values = (blocks / scale).clamp(-448, 448).to(torch.float8_e4m3fn)
    return values.flatten(1), scale[..., 0].T.contiguous().T


def pytorch_step(ids: Tensor, cached: Tensor, state: State, inv_freq: Tensor) -> Tensor:
    """The model as one would write it for speed. Its caches are full, so it needs no mask."""
    batch = len(ids)
    angles = (cached * inv_freq).repeat(2)
    cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()

    def norm(x: Tensor, name: str) -> Tensor:
        wide = x.float()
        wide = wide * (wide.pow(2).mean(1, keepdim=True) + 1e-6).rsqrt()
        return state[f"{name}.weight"] * wide.bfloat16()

    def project(x: tuple[Tensor, Tensor], name: str) -> Tensor:
        weight, scale = state[f"{name}.weight"], state[f"{name}.weight_scale_inv"]
        y = torch._scaled_mm(x[0], weight.T, x[1], scale.T, out_dtype=torch.bfloat16)
        return y[:batch]

    def rotate(x: Tensor) -> Tensor:
        low, high = x.chunk(2, -1)
        return x * cos + torch.cat((-high, low), -1) * sin

    x = state["model.embed_tokens.weight"][ids[:, 0]]
    for number in range(LAYERS):
        layer = f"model.layers.{number}"
        h = quantize(norm(x, f"{layer}.input_layernorm"))
        q, k, v = (
            project(h, f"{layer}.self_attn.{kind}_proj").view(batch, -1, 1, cases.WIDTH)
            for kind in "qkv"
        )
        keys = state[f"k_cache{number}"].index_copy_(2, cached[None], rotate(k))
        values = state[f"v_cache{number}"].index_copy_(2, cached[None], v)
        o = functional.scaled_dot_product_attention(
            rotate(q), keys, values, enable_gqa=True
        )
        x = x + project(quantize(o.flatten(1)), f"{layer}.self_attn.o_proj")
        h = quantize(norm(x, f"{layer}.post_attention_layernorm"))
        gate, up = (project(h, f"{layer}.mlp.{kind}_proj") for kind in ("gate", "up"))
        x = x + project(quantize(functional.silu(gate) * up), f"{layer}.mlp.down_proj")
    return norm(x, "model.norm") @ state["lm_head.weight"].T


def draw_weights(decoder: Any) -> State:
    weights: State = {}
    for name, like in decoder.weights.items():
        if not name.endswith("scale_inv"):
            values = torch.randn(like.shape)
            size = like.shape[-1] ** -0.5 if "proj" in name or "head" in name else 1
            weights.update(
                decoder.prepare(
                    name, values * size if like.dim() > 1 else values / 8 + 1
                )
            )
    return {name: weights[name] for name in decoder.weights}


def choose_backend(cache: Tensor) -> SDPBackend:
    query = torch.randn(len(cache), cases.HEADS, 1, cases.WIDTH).bfloat16()

    def measure(backend: SDPBackend) -> float:
        def attend(_: int) -> None:
            functional.scaled_dot_product_attention(
                query, cache, cache, enable_gqa=True
            )

        with sdpa_kernel(backend):
            attend(0)
            return race({"it": attend}, 1)["it"]

    return min(BACKENDS, key=measure)


def profile(call: Callable[[int], object]) -> dict[str, list[float]]:
    """The microseconds of each launch of one call, by kernel."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call(0)
    graph.replay()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as p:
        graph.replay()
        torch.cuda.synchronize()
    times = defaultdict(list)
    for event in p.events():
        if event.device_type.name == "CUDA":
            times[event.name].append(event.device_time)
    return times


def measure_batch(
    folder: Path, decoder: Any, weights: State, batch: int, races: bool
) -> dict[str, Any]:
    caches = {n: x.normal_() for n, x in decoder.make_caches(batch, KEYS).items()}
    ids, cached = torch.randint(VOCABULARY, (batch, 1)), torch.tensor(KEYS - 1)
    arguments = [ids, cached, *caches.values(), *weights.values()]
    with torch.no_grad():
        expected = decoder(*arguments)[0].float().view(batch, -1)

    def check(name: str, result: Tensor) -> float:
        error = float((result.view(batch, -1) - expected).norm() / expected.norm())
        if not error <= MAX_ERROR:
            sys.exit(f"{name} is wrong at batch {batch}: error {error}")
        return error

    runtime, library = (
        folder.resolve() / cases.RUNTIME,
        step_cases.library_path(folder, batch),
    )
    function = Function(runtime, library, "sluice_main")
    logits = torch.empty(batch, 1, VOCABULARY, dtype=torch.bfloat16)

    def ours(_: int) -> None:
        function(arguments, [logits, *caches.values()])

    ours(0)
    read = [x for name, x in (caches | weights).items() if "embed" not in name]
    figures: dict[str, Any] = {
        "error": check("Sluice", logits),
        "floor": sum(x.nbytes for x in read) / BYTES_PER_MICROSECOND,
        "kernels": profile(ours),
    }
    if not races:
        return figures | race({"Sluice": ours}, 1)

    backend = choose_backend(caches["k_cache0"])
    compiled = torch.compile(pytorch_step, fullgraph=True, dynamic=False)
    inv_freq = 10000.0 ** -(torch.arange(0, cases.WIDTH, 2) / cases.WIDTH)

    def theirs(_: int) -> Tensor:
        return compiled(ids, cached, caches | weights, inv_freq)

    with sdpa_kernel(backend):
        figures |= {
            "their error": check("torch.compile", theirs(0)),
            "backend": backend.name,
        }
        figures["their launches"] = sum(map(len, profile(theirs).values()))
        return figures | race({"torch.compile": theirs, "Sluice": ours}, 1)


def measure(folder: Path, races: bool) -> dict[int, dict[str, Any]]:
    decoder = step_cases.make_decoder()
    weights = draw_weights(decoder)
    figures = {b: measure_batch(folder, decoder, weights, b, races) for b in BATCHES}
    for batch, row in figures.items():
        kernels = row["kernels"]
        print(
            f"Batch {batch}: {row['Sluice']:.0f} us in {sum(map(len, kernels.values()))} "
            f"launches, {row['floor'] / row['Sluice']:.0%} of the floor of "
            f"{row['floor']:.0f} us. The logits' error is {row['error']:.3f}."
        )
        if races:
            print(
                f"torch.compile with {row['backend']}: {row['torch.compile']:.0f} us in "
                f"{row['their launches']} launches, with an error of {row['their error']:.3f}. "
                f"Our speed: {row['torch.compile'] / row['Sluice']:.2f}"
            )
        print("| kernel | launches | mean us |\n|---|---|---|")
        for name, times in kernels.items():
            print(f"| {name} | {len(times)} | {sum(times) / len(times):.1f} |")
    return figures
