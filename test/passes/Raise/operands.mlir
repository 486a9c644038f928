// RUN: sluice-opt %s --sluice-raise --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=linalg.matmul --implicit-check-not=linalg.contract \
// RUN:   --implicit-check-not='"reduction"'

// The forms that dequantisation takes.
// test/execution/raise/spellings.py runs each function.

#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: @floordiv(
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 scale(%arg2) block [16, 16]
// CHECK-NEXT: return
func.func @floordiv(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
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
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @transposed(
// CHECK: %[[W:.*]] = linalg.transpose ins(%arg1
// CHECK: %[[S:.*]] = linalg.transpose ins(%arg2
// CHECK: sluice.scaled_matmul %arg0, %[[W]] scale(%[[S]]) block [16, 16]
func.func @transposed(
    %x: tensor<4x64xbf16>, %w: tensor<64x32xf8E4M3FN>, %s: tensor<4x2xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<64x32xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(k, n) -> (k, n)>,
                       affine_map<(k, n) -> (k floordiv 16, n floordiv 16)>,
                       affine_map<(k, n) -> (k, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<64x32xf8E4M3FN>, tensor<4x2xf32>)
      outs(%b_init : tensor<64x32xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<64x32xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.matmul ins(%x, %b : tensor<4x64xbf16>, tensor<64x32xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @transposed_scales(
// CHECK: %[[S:.*]] = linalg.transpose ins(%arg2
// CHECK: sluice.scaled_matmul %arg0, %arg1 scale(%[[S]]) block [16, 16]
func.func @transposed_scales(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<4x2xf32>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (k floordiv 16, n floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<4x2xf32>)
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
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @gathered_scales(
// CHECK-NEXT: %[[S:.*]] = tensor.expand_shape %arg2
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 scale(%[[S]]) block [16, 16]
func.func @gathered_scales(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<8xf32>)
    -> tensor<4x32xf32> {
  %init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w : tensor<32x64xf8E4M3FN>)
      outs(%init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %acc: f32):
    %c4 = arith.constant 4 : index
    %c16 = arith.constant 16 : index
    %n = linalg.index 0 : index
    %k = linalg.index 1 : index
    %row = arith.divui %n, %c16 : index
    %col = arith.shrui %k, %c4 : index
    %i = affine.apply affine_map<(r, c) -> (4 * r + c)>(%row, %col)
    %scale = tensor.extract %s[%i] : tensor<8xf32>
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %scale, %wide : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// Each row keeps its scale when [2, 2, K] becomes [4, K].
// CHECK-LABEL: @reshaped_rows(
// CHECK: sluice.scaled_matmul %{{.*}} scale(%{{.*}}) block [1, -1], %arg2 :
func.func @reshaped_rows(
    %a: tensor<2x2x64xf8E4M3FN>, %s: tensor<2x2xf32>, %w: tensor<32x64xf8E4M3FN>)
    -> tensor<4x32xf32> {
  %real_init = tensor.empty() : tensor<2x2x64xf32>
  %real = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>,
                       affine_map<(i, j, k) -> (i, j)>,
                       affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%a, %s : tensor<2x2x64xf8E4M3FN>, tensor<2x2xf32>)
      outs(%real_init : tensor<2x2x64xf32>) {
  ^bb0(%ae: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %ae : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<2x2x64xf32>
  %rows = tensor.collapse_shape %real [[0, 1], [2]] : tensor<2x2x64xf32> into tensor<4x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%rows, %w : tensor<4x64xf32>, tensor<32x64xf8E4M3FN>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @sliced(
// CHECK-NEXT: %[[W:.*]] = tensor.extract_slice %arg1[16, 0] [32, 64]
// CHECK-NEXT: %[[S:.*]] = tensor.extract_slice %arg2[1, 0] [2, 4]
// CHECK-NEXT: sluice.scaled_matmul %arg0, %[[W]] scale(%[[S]]) block [16, 16]
func.func @sliced(
    %x: tensor<4x64xbf16>, %w: tensor<64x64xf8E4M3FN>, %s: tensor<4x4xf32>)
    -> tensor<4x32xf32> {
  %all_init = tensor.empty() : tensor<64x64xf32>
  %all = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<64x64xf8E4M3FN>, tensor<4x4xf32>)
      outs(%all_init : tensor<64x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<64x64xf32>
  %b = tensor.extract_slice %all[16, 0] [32, 64] [1, 1] : tensor<64x64xf32> to tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// Values that are stored block by block are gathered, still as FP8.
// CHECK-LABEL: @tiled_layout(
// CHECK: %[[W:.*]] = linalg.generic
// CHECK: tensor.extract %arg1
// CHECK: sluice.scaled_matmul %arg0, %[[W]] scale(%arg2) block [16, 16]
func.func @tiled_layout(
    %x: tensor<4x64xbf16>, %w: tensor<2x4x16x16xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %init = tensor.empty() : tensor<2x16x4x16xf32>
  %tiles = linalg.generic {
      indexing_maps = [affine_map<(i, n, j, k) -> (i, j, n, k)>,
                       affine_map<(i, n, j, k) -> (i, j)>,
                       affine_map<(i, n, j, k) -> (i, n, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%w, %s : tensor<2x4x16x16xf8E4M3FN>, tensor<2x4xf32>)
      outs(%init : tensor<2x16x4x16xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<2x16x4x16xf32>
  %b = tensor.collapse_shape %tiles [[0, 1], [2, 3]] : tensor<2x16x4x16xf32> into tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// Nothing says that there are no more scales than the rows need.
// CHECK-LABEL: @dynamic_row_blocks(
// CHECK: %[[ROWS:.*]] = arith.ceildivui
// CHECK: %[[S:.*]] = tensor.extract_slice %arg1[0, 0] [%[[ROWS]], 4]
// CHECK: sluice.scaled_matmul %arg0 scale(%[[S]]) block [2, 16], %arg2 :
func.func @dynamic_row_blocks(
    %a: tensor<?x64xf8E4M3FN>, %s: tensor<?x4xf32>, %b: tensor<32x64xbf16>)
    -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x64xf8E4M3FN>
  %f0 = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x32xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
  %real_init = tensor.empty(%m) : tensor<?x64xf32>
  %real = linalg.generic {
      indexing_maps = [affine_map<(m, k) -> (m, k)>,
                       affine_map<(m, k) -> (m floordiv 2, k floordiv 16)>,
                       affine_map<(m, k) -> (m, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%a, %s : tensor<?x64xf8E4M3FN>, tensor<?x4xf32>)
      outs(%real_init : tensor<?x64xf32>) {
  ^bb0(%ae: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %ae : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<?x64xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%real, %b : tensor<?x64xf32>, tensor<32x64xbf16>)
      outs(%zero : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %c : tensor<?x32xf32>
}

// CHECK-LABEL: @scaling_extf(
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 scale(%arg2) block [1, 32]
func.func @scaling_extf(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<32x2xf8E8M0FNU>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n, k floordiv 32)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<32x2xf8E8M0FNU>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f8E8M0FNU, %acc: f32):
    %real = arith.scaling_extf %we, %se : f8E4M3FN, f8E8M0FNU to f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @scaling_extf_on_tensors(
// CHECK-NEXT: %[[S:.*]] = tensor.expand_shape %arg2
// CHECK-NEXT: sluice.scaled_matmul %arg0, %arg1 scale(%[[S]]) block [1, -1]
func.func @scaling_extf_on_tensors(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E5M2>, %s: tensor<32xf8E8M0FNU>)
    -> tensor<4x32xf32> {
  %init = tensor.empty() : tensor<32x64xf8E8M0FNU>
  %full = linalg.broadcast ins(%s : tensor<32xf8E8M0FNU>)
      outs(%init : tensor<32x64xf8E8M0FNU>) dimensions = [1]
  %b = arith.scaling_extf %w, %full
      : tensor<32x64xf8E5M2>, tensor<32x64xf8E8M0FNU> to tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @int8_over_bf16_scales(
// CHECK: %[[S:.*]] = linalg.generic {{.*}} ins(%arg2 : tensor<2x4xbf16>)
// CHECK: arith.divf
// CHECK: sluice.scaled_matmul %arg0, %arg1 scale(%[[S]]) block [16, 16]
func.func @int8_over_bf16_scales(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xi8>, %s: tensor<2x4xbf16>)
    -> tensor<4x32xf32> {
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xi8>, tensor<2x4xbf16>)
      outs(%b_init : tensor<32x64xf32>) {
  ^bb0(%we: i8, %se: bf16, %acc: f32):
    %wide = arith.sitofp %we : i8 to bf16
    %real = arith.divf %wide, %se : bf16
    %r = arith.extf %real : bf16 to f32
    linalg.yield %r : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// Scales multiply into one tensor, with the finest of their blocks.
// CHECK-LABEL: @several_scales(
// CHECK-NOT: tensor<32x64xf32>
// CHECK: sluice.scaled_matmul %arg0, %arg1 scale(%{{.*}}) block [1, 16]
func.func @several_scales(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>, %rows: tensor<32xf32>, %global: f32)
    -> tensor<4x32xf32> {
  %blocks_init = tensor.empty() : tensor<32x64xf32>
  %blocks = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n floordiv 16, k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<2x4xf32>)
      outs(%blocks_init : tensor<32x64xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%blocks, %rows : tensor<32x64xf32>, tensor<32xf32>)
      outs(%blocks : tensor<32x64xf32>) {
  ^bb0(%blockse: f32, %rowse: f32, %acc: f32):
    %half = arith.constant 0.5 : f32
    %0 = arith.mulf %blockse, %rowse : f32
    %1 = arith.mulf %0, %global : f32
    %2 = arith.mulf %1, %half : f32
    linalg.yield %2 : f32
  } -> tensor<32x64xf32>
  %zero = arith.constant dense<0.0> : tensor<4x32xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%x, %b : tensor<4x64xbf16>, tensor<32x64xf32>)
      outs(%zero : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %c : tensor<4x32xf32>
}

// The scales are multiplied after they are spread.
// CHECK-LABEL: @outer_product(
// CHECK-NOT: tensor<32x64xf32>
// CHECK: sluice.scaled_matmul %arg0, %arg1 scale(%{{.*}}) block [16, 16]
func.func @outer_product(
    %x: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %rows: tensor<2xf32>, %cols: tensor<4xf32>)
    -> tensor<4x32xf32> {
  %init = tensor.empty() : tensor<32x64xf32>
  %s = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n floordiv 16)>,
                       affine_map<(n, k) -> (k floordiv 16)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%rows, %cols : tensor<2xf32>, tensor<4xf32>)
      outs(%init : tensor<32x64xf32>) {
  ^bb0(%rowse: f32, %colse: f32, %acc: f32):
    %p = arith.mulf %rowse, %colse : f32
    linalg.yield %p : f32
  } -> tensor<32x64xf32>
  %b_init = tensor.empty() : tensor<32x64xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<32x64xf8E4M3FN>, tensor<32x64xf32>)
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
  return %c : tensor<4x32xf32>
}

// CHECK-LABEL: @constants(
// CHECK: sluice.scaled_matmul %{{.*}}, %{{.*}} scale(%arg0) block [-1, 128]
func.func @constants(%s: tensor<1x2xf32>) -> tensor<2x3xf32> {
  %a = arith.constant dense<1.0> : tensor<2x192xf8E4M3FN>
  %w = arith.constant dense<1.0> : tensor<3x192xf8E4M3FN>
  %b_init = tensor.empty() : tensor<3x192xf32>
  %b = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (n, k)>,
                       affine_map<(n, k) -> (0, k floordiv 128)>,
                       affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %s : tensor<3x192xf8E4M3FN>, tensor<1x2xf32>)
      outs(%b_init : tensor<3x192xf32>) {
  ^bb0(%we: f8E4M3FN, %se: f32, %acc: f32):
    %wide = arith.extf %we : f8E4M3FN to f32
    %real = arith.mulf %wide, %se : f32
    linalg.yield %real : f32
  } -> tensor<3x192xf32>
  %zero = arith.constant dense<0.0> : tensor<2x3xf32>
  %c = linalg.contract indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<2x192xf8E4M3FN>, tensor<3x192xf32>)
      outs(%zero : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %c : tensor<2x3xf32>
}

// A product of unquantised tensors is an activation, not a scaling.
// CHECK-LABEL: @wide_product(
// CHECK-NEXT: %[[X:.*]] = arith.mulf
// CHECK-NEXT: sluice.scaled_matmul %[[X]], %arg2 scale(%arg3) block [16, 16]
func.func @wide_product(
    %g: tensor<4x64xbf16>, %u: tensor<4x64xbf16>, %w: tensor<32x64xf8E4M3FN>, %s: tensor<2x4xf32>)
    -> tensor<4x32xf32> {
  %x = arith.mulf %g, %u : tensor<4x64xbf16>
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
  return %c : tensor<4x32xf32>
}
