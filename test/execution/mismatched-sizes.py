# Dynamic sizes that disagree are an error, and reach no kernel.
#
# RUN: %python %s cpu

import sys

import numpy as np
from support.harness import DTYPES, run


def refuse(source, shapes, elements, message):
    inputs = [
        np.ones(shape, DTYPES[name])
        for shape, name in zip(shapes, elements, strict=True)
    ]
    stderr = run(source, inputs, sys.argv[1], status=1).stderr
    assert message in stderr, stderr


A, S = "tensor<?x256xf8E4M3FN>", "tensor<?x?xf32>"
MATMUL = f"""
func.func @main(%a: {A}, %sa: {S}, %b: {A}, %sb: {S}) -> {S} {{
  %c = sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128]
    : ({A}, {S}, {A}, {S}) -> {S}
  return %c : {S}
}}"""
for lhs, rhs, message in (
    ((299, 2), (2, 2), "one scale per block of lhs in dimension 0"),
    ((300, 2), (2, 1), "one scale per block of rhs in dimension 1"),
):
    shapes = [(300, 256), lhs, (129, 256), rhs]
    refuse(MATMUL, shapes, ["f8E4M3FN", "f32"] * 2, message)

# Raising would trim the scales to fit, so the source's op is checked first.
Y = "tensor<?x2xf32>"
DEQUANTIZING = f"""
func.func @main(%a: {A}, %s: {S}, %w: tensor<256x2xf32>, %c: {Y}) -> {Y} {{
  %y = linalg.generic {{iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (m, k floordiv 128)>,
                       affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>]}}
      ins(%a, %s, %w : {A}, {S}, tensor<256x2xf32>) outs(%c : {Y}) {{
  ^bb0(%value: f8E4M3FN, %scale: f32, %weight: f32, %sum: f32):
    %wide = arith.extf %value : f8E4M3FN to f32
    %scaled = arith.mulf %wide, %scale : f32
    %product = arith.mulf %scaled, %weight : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }} -> {Y}
  return %y : {Y}
}}"""
shapes, elements = [(3, 256), (4, 2), (256, 2), (3, 2)], ["f8E4M3FN", *["f32"] * 3]
refuse(DEQUANTIZING, shapes, elements, "dimension 0 of operand #1 to agree")


def refuse_ops(ops, result, x, y, message):
    source = f"""func.func @main(%x: {S}, %y: {S}) -> {result} {{
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %y, %c0 : {S}
      {ops}
      return %r : {result}
    }}"""
    refuse(source, [x, y], ["f32", "f32"], message)


op = f"%r = sluice.scaled_matmul %x, %y : ({S}, {S}) -> {S}"
refuse_ops(op, S, (4, 9), (4, 8), "lhs and rhs to agree on K")

R = "tensor<4x1xf32>"
op = f"%q, %r = sluice.quantize %x block [1, 8] : ({S}) -> (tensor<?x?xi8>, {R})"
refuse_ops(op, R, (4, 9), (1, 1), "one scale per block of the input in dimension 1")

op = f"%r = linalg.add ins(%x, %y : {S}, {S}) outs(%x : {S}) -> {S}"
refuse_ops(op, S, (4, 9), (3, 9), "dimension 0 of operand #1 to agree")

op = f"%r = linalg.conv_2d ins(%x, %y : {S}, {S}) outs(%y : {S}) -> {S}"
refuse_ops(op, S, (5, 4), (3, 3), "dimension 1 of operand #0 to hold every index")

op = f"%r = arith.subf %x, %y : {S}"
refuse_ops(op, S, (5, 3), (2, 3), "the operands to agree in dimension 0")

op = f"%r = tensor.cast %x : {S} to {R}"
refuse_ops(op, R, (3, 1), (1, 1), "size 4 in dimension 0")

R = "tensor<?x2x?xf32>"
op = f"""%r = tensor.expand_shape %x [[0, 1], [2]] output_shape [%rows, 2, %rows]
  : {S} into {R}"""
refuse_ops(op, R, (5, 3), (3, 1), "dimension 0 to be the product of its parts")

op = f"%r = tensor.extract_slice %x[1, 0] [%rows, %rows] [1, 1] : {S} to {S}"
refuse_ops(op, S, (3, 3), (3, 1), "the slice to lie within dimension 0")

op = f"%r = tensor.insert_slice %y into %x[0, 0] [%rows, %rows] [1, 1] : {S} into {S}"
refuse_ops(op, S, (3, 3), (3, 1), "the source to fill the slice in dimension 1")

op = f"%r = tensor.concat dim(0) %x, %y : ({S}, {S}) -> {S}"
refuse_ops(op, S, (3, 3), (3, 1), "the inputs to agree in dimension 1")

op = f"""%shape = tensor.from_elements %rows, %rows : tensor<2xindex>
  %r = tensor.reshape %x(%shape) : ({S}, tensor<2xindex>) -> {S}"""
refuse_ops(op, S, (2, 4), (3, 1), "the number of elements to stay the same")
