// RUN: sluice-opt %s --sluice-raise --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=linalg.matmul --implicit-check-not=linalg.contract \
// RUN:   --implicit-check-not='"reduction"'

// The forms that the contraction itself takes.
// test/execution/raise/spellings.py runs each function.

#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: @plain(
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 : (tensor<4x64xbf16>, tensor<32x64xbf16>) -> tensor<4x32xf32>
// CHECK-NEXT: return
func.func @plain(%a: tensor<4x64xbf16>, %b: tensor<32x64xbf16>) -> tensor<4x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<4x64xbf16>, tensor<32x64xbf16>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @plain_f16(
// CHECK: %[[B:.*]] = linalg.transpose ins(%arg1
// CHECK: sluice.scaled_matmul %arg0, %[[B]] {{.*}} -> tensor<4x32xf16>
func.func @plain_f16(%a: tensor<4x64xf16>, %b: tensor<64x32xf16>) -> tensor<4x32xf16> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf16>
  %c = linalg.matmul ins(%a, %b : tensor<4x64xf16>, tensor<64x32xf16>)
      outs(%zero : tensor<4x32xf16>) -> tensor<4x32xf16>
  return %c : tensor<4x32xf16>
}

// CHECK-LABEL: @matvec(
// CHECK: sluice.scaled_matmul {{.*}} : (tensor<4x64xf32>, tensor<1x64xf32>) -> tensor<4x1xf32>
func.func @matvec(%a: tensor<4x64xf32>, %b: tensor<64xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %c = linalg.matvec ins(%a, %b : tensor<4x64xf32>, tensor<64xf32>)
      outs(%zero : tensor<4xf32>) -> tensor<4xf32>
  return %c : tensor<4xf32>
}

// The body dequantises, in any order, and the last blocks are partial.
// CHECK-LABEL: @fused_body(
// CHECK-NEXT: sluice.scaled_matmul %arg0 scale(%arg1) block [1, 16], %arg2 scale(%arg3) block [16, 16]
// CHECK-NEXT: return
func.func @fused_body(
    %a: tensor<?x40xf8E4M3FN>, %sa: tensor<?x3xf32>, %b: tensor<24x40xf8E4M3FN>, %sb: tensor<2x3xf32>)
    -> tensor<?x24xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x40xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x24xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x24xf32>) -> tensor<?x24xf32>
  %c = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (m, k floordiv 16)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : tensor<?x40xf8E4M3FN>, tensor<?x3xf32>, tensor<24x40xf8E4M3FN>, tensor<2x3xf32>)
      outs(%zero : tensor<?x24xf32>) {
  ^bb0(%ae: f8E4M3FN, %sae: f32, %be: f8E4M3FN, %sbe: f32, %acc: f32):
    %0 = arith.extf %ae : f8E4M3FN to f32
    %1 = arith.extf %be : f8E4M3FN to f32
    %values = arith.mulf %0, %1 : f32
    %scales = arith.mulf %sbe, %sae : f32
    %p = arith.mulf %values, %scales : f32
    %sum = arith.addf %p, %acc : f32
    linalg.yield %sum : f32
  } -> tensor<?x24xf32>
  return %c : tensor<?x24xf32>
}

// K is two loops, which are not in the order of memory.
// CHECK-LABEL: @split_k(
// CHECK: %[[A:.*]] = tensor.collapse_shape %arg0
// CHECK: %[[B:.*]] = tensor.collapse_shape %arg2
// CHECK: sluice.scaled_matmul %[[A]] scale(%arg1) block [1, 16], %[[B]] scale(%arg3) block [1, 16]
func.func @split_k(
    %a: tensor<4x4x16xf8E4M3FN>, %sa: tensor<4x4xf32>, %b: tensor<32x4x16xf8E4M3FN>, %sb: tensor<32x4xf32>)
    -> tensor<4x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.generic {
      indexing_maps = [affine_map<(k, m, g, n) -> (m, g, k)>,
                       affine_map<(k, m, g, n) -> (m, g)>,
                       affine_map<(k, m, g, n) -> (n, g, k)>,
                       affine_map<(k, m, g, n) -> (n, g)>,
                       affine_map<(k, m, g, n) -> (m, n)>],
      iterator_types = ["reduction", "parallel", "reduction", "parallel"]}
      ins(%a, %sa, %b, %sb : tensor<4x4x16xf8E4M3FN>, tensor<4x4xf32>, tensor<32x4x16xf8E4M3FN>, tensor<32x4xf32>)
      outs(%zero : tensor<4x32xf32>) {
  ^bb0(%ae: f8E4M3FN, %sae: f32, %be: f8E4M3FN, %sbe: f32, %acc: f32):
    %0 = arith.extf %ae : f8E4M3FN to f32
    %1 = arith.extf %be : f8E4M3FN to f32
    %lhs = arith.mulf %0, %sae : f32
    %rhs = arith.mulf %1, %sbe : f32
    %sum = math.fma %lhs, %rhs, %acc : f32
    linalg.yield %sum : f32
  } -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @multiply_then_reduce(
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1
// CHECK-NEXT: return
func.func @multiply_then_reduce(%a: tensor<4x64xf32>, %b: tensor<32x64xf32>) -> tensor<4x32xf32> {
  %init = tensor.empty() : tensor<4x32x64xf32>
  %all = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%a, %b : tensor<4x64xf32>, tensor<32x64xf32>)
      outs(%init : tensor<4x32x64xf32>) {
  ^bb0(%ae: f32, %be: f32, %acc: f32):
    %p = arith.mulf %ae, %be : f32
    linalg.yield %p : f32
  } -> tensor<4x32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.reduce { arith.addf } ins(%all : tensor<4x32x64xf32>)
      outs(%zero : tensor<4x32xf32>) dimensions = [2]
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @accumulator(
// CHECK: %[[C:.*]] = sluice.scaled_matmul %arg0, %arg1 scale(%arg2) block [16, 16]
// CHECK: linalg.generic {{.*}} ins(%[[C]], %arg3
// CHECK: arith.addf
func.func @accumulator(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>, %init: tensor<4x32xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%init : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// The sum is rounded once, after the bias is added.
// CHECK-LABEL: @bias_bf16(
// CHECK: sluice.scaled_matmul %arg0, %arg1 {{.*}} -> tensor<4x32xf32>
// CHECK: arith.extf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.truncf
func.func @bias_bf16(
    %a: tensor<4x64xbf16>, %b: tensor<32x64xbf16>, %bias: tensor<32xbf16>)
    -> tensor<4x32xbf16> {
  %empty = tensor.empty() : tensor<4x32xbf16>
  %init = linalg.broadcast ins(%bias : tensor<32xbf16>)
      outs(%empty : tensor<4x32xbf16>) dimensions = [0]
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<4x64xbf16>, tensor<32x64xbf16>)
      outs(%init : tensor<4x32xbf16>) -> tensor<4x32xbf16>
  return %c : tensor<4x32xbf16>
}

// CHECK-LABEL: @batch(
// CHECK: %[[A:.*]] = tensor.collapse_shape %arg0
// CHECK: %[[C:.*]] = sluice.scaled_matmul %[[A]], %arg1 scale(%arg2) block [16, 16]
// CHECK: tensor.expand_shape %[[C]]
func.func @batch(
    %x: tensor<?x3x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<?x3x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x3x64xbf16>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x3x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x3x32xf32>) -> tensor<?x3x32xf32>
  %c = linalg.generic {
      indexing_maps = [affine_map<(i, m, n, k) -> (i, m, k)>,
                       affine_map<(i, m, n, k) -> (n, k)>,
                       affine_map<(i, m, n, k) -> (i, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %b : tensor<?x3x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<?x3x32xf32>) {
  ^bb0(%xe: bf16, %be: f32, %acc: f32):
    %ae = arith.extf %xe : bf16 to f32
    %p = arith.mulf %ae, %be : f32
    %sum = arith.addf %acc, %p : f32
    linalg.yield %sum : f32
  } -> tensor<?x3x32xf32>
  return %c : tensor<?x3x32xf32>
}

// The operand with the dynamic rows goes on the left.
// CHECK-LABEL: @weights_first(
// CHECK: %[[C:.*]] = sluice.scaled_matmul %arg0, %arg1 scale(%arg2) block [16, 16]
// CHECK: linalg.transpose ins(%[[C]]
func.func @weights_first(
    %x: tensor<?x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<32x?xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x64xbf16>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<32x?xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<32x?xf32>) -> tensor<32x?xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%b, %x : tensor<32x64xf32>, tensor<?x64xbf16>)
      outs(%zero : tensor<32x?xf32>) -> tensor<32x?xf32>
  return %c : tensor<32x?xf32>
}

// CHECK-LABEL: @interleaved_result(
// CHECK: sluice.scaled_matmul {{.*}} -> tensor<6x5xf32>
// CHECK: tensor.expand_shape
// CHECK: linalg.transpose {{.*}} permutation = [0, 2, 1]
func.func @interleaved_result(%a: tensor<2x3x8xf32>, %b: tensor<5x8xf32>) -> tensor<2x5x3xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x5x3xf32>
  %c = linalg.generic {
      indexing_maps = [affine_map<(i, j, n, k) -> (i, j, k)>,
                       affine_map<(i, j, n, k) -> (n, k)>,
                       affine_map<(i, j, n, k) -> (i, n, j)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<2x3x8xf32>, tensor<5x8xf32>)
      outs(%zero : tensor<2x5x3xf32>) {
  ^bb0(%ae: f32, %be: f32, %acc: f32):
    %p = arith.mulf %ae, %be : f32
    %sum = arith.addf %acc, %p : f32
    linalg.yield %sum : f32
  } -> tensor<2x5x3xf32>
  return %c : tensor<2x5x3xf32>
}

// CHECK-LABEL: @rounded_result(
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 scale(%arg2) block [16, 16] {{.*}} -> tensor<4x32xbf16>
// CHECK-NEXT: tensor.expand_shape
// CHECK-NEXT: return
func.func @rounded_result(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<2x2x32xbf16> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  %view = tensor.expand_shape %c [[0, 1], [2]] output_shape [2, 2, 32]
      : tensor<4x32xf32> into tensor<2x2x32xf32>
  %r = arith.truncf %view : tensor<2x2x32xf32> to tensor<2x2x32xbf16>
  return %r : tensor<2x2x32xbf16>
}

// Another use needs the f32 result.
// CHECK-LABEL: @rounded_and_not(
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 scale(%arg2) block [16, 16] {{.*}} -> tensor<4x32xf32>
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: return
func.func @rounded_and_not(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> (tensor<4x32xbf16>, tensor<4x32xf32>) {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  %r = arith.truncf %c : tensor<4x32xf32> to tensor<4x32xbf16>
  return %r, %c : tensor<4x32xbf16>, tensor<4x32xf32>
}

// CHECK-LABEL: @in_loop(
// CHECK-NOT: linalg.generic
// CHECK: scf.for
// CHECK-NEXT: sluice.scaled_matmul %{{.*}}, %arg1 scale(%arg2) block [16, 16]
func.func @in_loop(
    %x: tensor<4x32xf32>, %w: tensor<32x32xf8E4M3FN>, %s: tensor<2x2xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x32xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x32xf8E4M3FN>, tensor<2x2xf32>)
      outs(%b_init : tensor<32x32xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x32xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %x) -> tensor<4x32xf32> {
    %next = linalg.contract indexing_maps = [#mk, #nk, #mn]
        ins(%a, %b : tensor<4x32xf32>, tensor<32x32xf32>)
        outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
    scf.yield %next : tensor<4x32xf32>
  }
  return %c : tensor<4x32xf32>
}
