"""One step of Hugging Face's Llama with a static cache, small and random.

usage: llama.py [-o FOLDER] [STEP]...
"""

from collections.abc import Callable
from pathlib import Path

import torch
from layers import Arguments, Layer
from torch import Tensor
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

VOCABULARY, LAYERS, HEADS, KV_HEADS, WIDTH, LENGTH = 96, 2, 4, 2, 64, 48


def make_model(attention: str) -> torch.nn.Module:
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        intermediate_size=192,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        num_key_value_heads=KV_HEADS,
        head_dim=WIDTH,
        initializer_range=0.1,
        attn_implementation=attention,
    )
    model: torch.nn.Module = LlamaForCausalLM(config)
    return model.bfloat16().eval()


def make_step(model: torch.nn.Module) -> Callable[..., tuple[Tensor, ...]]:
    """A function of the ids, the cached tokens' count, the caches and weights."""
    names = [name for name, _ in model.named_parameters()]

    def step(ids: Tensor, cached: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        tensors = iter(rest)
        cache = StaticCache(model.config, max_cache_len=LENGTH)
        for layer in cache.layers:
            # The model updates these in place. The clones vanish in the export.
            layer.keys, layer.values = next(tensors).clone(), next(tensors).clone()
            layer.cumulative_length = cached.clone()
            layer.device, layer.is_initialized = ids.device, True
        weights = dict(zip(names, tensors, strict=True))
        options = {"past_key_values": cache, "use_cache": True}
        logits = torch.func.functional_call(model, weights, ids, options).logits
        return logits, *(t for c in cache.layers for t in (c.keys, c.values))

    return step


def llama(attention: str, batch: int, *, is_prefill: bool) -> Layer:
    model = make_model(attention)

    def make_arguments(tokens: int) -> Arguments:
        ids = torch.randint(VOCABULARY, (batch, tokens if is_prefill else 1))
        caches = {
            f"{kind}_cache{layer}": torch.randn(batch, KV_HEADS, LENGTH, WIDTH)
            for layer in range(LAYERS)
            for kind in "kv"
        }
        return {
            "ids": ids,
            "cached": torch.tensor(9),
            **{name: cache.bfloat16() for name, cache in caches.items()},
            **{name: weight.detach() for name, weight in model.named_parameters()},
        }

    return Layer(make_step(model), make_arguments, {"ids": (1,)} if is_prefill else {})


STEPS = {
    "llama_decode": llama("eager", batch=3, is_prefill=False),
    "llama_prefill": llama("sdpa", batch=1, is_prefill=True),
}

if __name__ == "__main__":
    from export import main

    main(STEPS, Path())
