"""A Hugging Face checkpoint in safetensors, as the arguments of a `Decoder`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from decoder import BLOCK, FP8, Decoder, dequantize
from huggingface_hub import snapshot_download
from safetensors import safe_open
from torch import Tensor
from transformers import AutoConfig

SINGLE, INDEX = "model.safetensors", "model.safetensors.index.json"
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
ALIGNMENT = 16


def find_folder(model: str) -> Path:
    """Downloads a model that is no folder."""
    if Path(model).is_dir():
        return Path(model)
    if model.startswith(("/", ".")):
        raise ValueError(f"{model} is no folder")
    wanted = ["*.json", "*.model", "*.txt", "model*.safetensors"]
    return Path(snapshot_download(model, allow_patterns=wanted))


def map_tensors(folder: Path) -> dict[str, Tensor]:
    """Reads no elements: the tensors lie in mappings of the files."""
    if (folder / SINGLE).exists():
        shards = {SINGLE}
    elif (folder / INDEX).exists():
        shards = set(json.loads((folder / INDEX).read_bytes())["weight_map"].values())
    else:
        raise ValueError(f"{folder} has neither {SINGLE} nor {INDEX}")
    tensors: dict[str, Tensor] = {}
    for shard in sorted(shards):
        with safe_open(folder / shard, "pt") as file:
            if twice := tensors.keys() & file.keys():
                raise ValueError(f"two shards in {folder} have '{min(twice)}'")
            tensors |= {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return tensors


def read_config(folder: Path) -> Any:
    """As in transformers, a head with weights of its own is tied to nothing."""
    config, tensors = AutoConfig.from_pretrained(folder), map_tensors(folder)
    is_tied = getattr(config, "tie_word_embeddings", False)
    if is_tied and tensors.keys() >= {EMBEDDING, HEAD}:
        config.tie_word_embeddings = torch.equal(tensors[EMBEDDING], tensors[HEAD])
    return config


def convert(
    decoder: Decoder, tensors: dict[str, Tensor], name: str, rank: int
) -> Iterator[tuple[str, Tensor]]:
    """This rank's arguments for one weight, which may be quantised already."""
    weight, scale_name = tensors[name], f"{name}_scale_inv"
    if weight.element_size() > 1:
        return decoder.prepare(name, weight, rank)
    blocks = tuple(-(-size // BLOCK) for size in weight.shape)
    scale = tensors.get(scale_name)
    if weight.dtype != FP8 or scale is None or scale.shape != blocks:
        raise ValueError(f"'{name}' is quantised, but not to FP8 in blocks of {BLOCK}")
    if scale_name in decoder.weights and decoder.ranks == 1:
        return iter([(name, weight), (scale_name, scale.float())])
    return decoder.prepare(name, dequantize(weight, scale.float(), BLOCK), rank)


def load_weights(
    decoder: Decoder, folder: Path, rank: int, device: torch.device
) -> Iterator[tuple[str, Tensor]]:
    """A weight is copied only to slice, convert or align it, or to reach a GPU."""
    tensors = map_tensors(folder)
    for stored in decoder.weights:
        if stored.endswith("_scale_inv"):
            continue
        if stored not in tensors:
            raise ValueError(f"{folder} has no tensor '{stored}'")
        for name, weight in convert(decoder, tensors, stored, rank):
            if weight.shape != (expected := decoder.weights[name].shape):
                raise ValueError(
                    f"'{name}' must be {list(expected)}, but is {list(weight.shape)}"
                )
            yield name, weight.to(device, copy=weight.data_ptr() % ALIGNMENT != 0)
