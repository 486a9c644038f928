# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""sluice-run takes a sharded checkpoint by its index, or shard by shard."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save_file
from support.commands import fails, succeeds

Path("subtract.mlir").write_text("""
func.func @main(%a: tensor<3xf32> {sluice.name = "a"}, %b: tensor<3xf32> {sluice.name = "b"})
    -> tensor<3xf32> {
  %c = arith.subf %a, %b : tensor<3xf32>
  return %c : tensor<3xf32>
}""")
succeeds("sluice-compile", "subtract.mlir", "--target=cpu", "-o", "subtract.so")
Path("model").mkdir()
save_file({"a": np.float32([5, 7, 9])}, "model/1.safetensors")
save_file({"b": np.float32([1, 2, 3])}, "model/2.safetensors")
save_file(
    {"a": np.float32([0, 0, 0]), "b": np.float32([3, 2, 1])}, "model/3.safetensors"
)
INDEX = Path("model/model.safetensors.index.json")
RUN = "sluice-run", "subtract.so", "--output=-"


def with_index(weight_map):
    INDEX.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    return f"--input={INDEX}"


def difference(*inputs):
    return load(succeeds(*RUN, *inputs))["result0"].tolist()


assert difference(*(f"--input=model/{i}.safetensors" for i in (1, 2))) == [4, 5, 6]
assert difference(with_index({"a": "1.safetensors", "b": "2.safetensors"})) == [4, 5, 6]
# The index says which of two tensors of one name counts.
assert difference(with_index({"a": "1.safetensors", "b": "3.safetensors"})) == [2, 5, 8]

for message, weight_map in (
    ("'2.safetensors' has no tensor 'a'", {"a": "2.safetensors"}),
    ("model/4.safetensors", {"a": "4.safetensors"}),
    ("is not a file beside it", {"a": "../model/1.safetensors"}),
    ("is not a file beside it", {"a": "1.safetensors\0x"}),
    ("invalid safetensors", {"a": INDEX.name}),
    ("expected string at (root).weight_map.a", {"a": 1}),
    ("expected object at (root).weight_map", []),
):
    fails(message, *RUN, with_index(weight_map))
for message, text in ("not JSON", ""), ("nests deeper", "[" * 10**6), ("missing", "{}"):
    INDEX.write_text(text)
    fails(message, *RUN, f"--input={INDEX}")
