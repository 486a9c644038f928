// RUN: sluice-opt %s --sluice-fuse --verify-diagnostics | FileCheck %s

!x = tensor<4x128xbf16>
!w = tensor<128x128xbf16>
!sums = tensor<4xbf16>
!heads = tensor<4x2x64xbf16>
!cache = tensor<4x16x2x64xbf16>
!list = tensor<4xi32>
#same = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>

// CHECK-LABEL: func @siblings
// CHECK-NEXT: %[[BOTH:.*]]:2 = sluice.fusion %arg0, %arg1, %arg2
// CHECK-COUNT-2: sluice.scaled_matmul
// CHECK-NEXT: sluice.yield
// CHECK: math.tanh %[[BOTH]]#0
// CHECK: sluice.scaled_matmul {{.*}} -> tensor<4x128xf32>
func.func @siblings(%x: !x, %w: !w, %narrow: tensor<32x128xbf16>) -> (!x, tensor<4x32xbf16>, tensor<4x128xf32>) {
  %a = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  %open = math.tanh %a : !x
  %b = sluice.scaled_matmul %x, %narrow : (!x, tensor<32x128xbf16>) -> tensor<4x32xbf16>
  %s1 = sluice.scaled_matmul %x, %w : (!x, !w) -> tensor<4x128xf32>
  return %open, %b, %s1 : !x, tensor<4x32xbf16>, tensor<4x128xf32>
}

// CHECK-LABEL: func @s2_dependent
// CHECK-NOT: sluice.fusion
func.func @s2_dependent(%x: !w, %w: !w) -> !w {
  %a = sluice.scaled_matmul %x, %w : (!w, !w) -> !w
  // expected-remark @below {{its other operand is computed after that (rule S2)}}
  %b = sluice.scaled_matmul %x, %a : (!w, !w) -> !w
  return %b : !w
}

// CHECK-LABEL: func @norm_and_quantize
// CHECK-NEXT: sluice.fusion
// CHECK: linalg.reduce
// CHECK: linalg.generic
// CHECK: sluice.quantize
// CHECK-NEXT: sluice.yield
func.func @norm_and_quantize(%x: !x, %zero: !sums) -> (tensor<4x128xi8>, tensor<4x2xf32>) {
  %sums = linalg.reduce { arith.addf } ins(%x : !x) outs(%zero : !sums) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#same, #row, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums : !x, !sums) outs(%x : !x) {
  ^bb0(%a: bf16, %sum: bf16, %out: bf16):
    %r = arith.divf %a, %sum : bf16
    linalg.yield %r : bf16
  } -> !x
  %q, %s = sluice.quantize %y block [1, 64] : (!x) -> (tensor<4x128xi8>, tensor<4x2xf32>)
  return %q, %s : tensor<4x128xi8>, tensor<4x2xf32>
}

// Each column would need another row's sum.
// CHECK-LABEL: func @sums_along_a_row
// CHECK-NOT: sluice.fusion
func.func @sums_along_a_row(%w: !w, %zero: tensor<128xbf16>) -> tensor<128xbf16> {
  %sums = linalg.reduce { arith.addf } ins(%w : !w) outs(%zero : tensor<128xbf16>) dimensions = [1]
  %y = math.tanh %sums : tensor<128xbf16>
  return %y : tensor<128xbf16>
}

// CHECK-LABEL: func @query_and_heads
// CHECK-NEXT: %[[UPDATE:.*]]:3 = sluice.fusion
// CHECK: sluice.cache_update
// CHECK-NEXT: math.tanh
// CHECK: sluice.fusion %[[UPDATE]]#2, %[[UPDATE]]#0, %[[UPDATE]]#1
// CHECK: sluice.paged_attention
// CHECK-NEXT: tensor.collapse_shape
// CHECK-NEXT: sluice.quantize
func.func @query_and_heads(%kc: !cache, %vc: !cache, %x: !heads, %list: !list, %table: tensor<4x1xi32>, %starts: tensor<5xi32>)
    -> (!cache, !cache, tensor<4x128xi8>, tensor<4x2xf32>) {
  %k, %v = sluice.cache_update caches(%kc, %vc) rows(%x, %x) slots(%list)
    : (!cache, !cache, !heads, !heads, !list) -> (!cache, !cache)
  %query = math.tanh %x : !heads
  %o = sluice.paged_attention %query, %k, %v table(%table) starts(%starts) lengths(%list) {scale = 1.0 : f32}
    : (!heads, !cache, !cache, tensor<4x1xi32>, tensor<5xi32>, !list) -> !heads
  %flat = tensor.collapse_shape %o [[0], [1, 2]] : !heads into !x
  %q, %s = sluice.quantize %flat block [1, 64] : (!x) -> (tensor<4x128xi8>, tensor<4x2xf32>)
  return %k, %v, %q, %s : !cache, !cache, tensor<4x128xi8>, tensor<4x2xf32>
}

// No workgroup of attention's has both heads of a block.
// CHECK-LABEL: func @block_of_two_heads
// CHECK-NOT: sluice.fusion
// CHECK: sluice.quantize %{{.*}} block [1, 128]
func.func @block_of_two_heads(%k: !cache, %x: !heads, %list: !list, %table: tensor<4x1xi32>, %starts: tensor<5xi32>) -> tensor<4x2x64xi8> {
  %o = sluice.paged_attention %x, %k, %k table(%table) starts(%starts) lengths(%list) {scale = 1.0 : f32}
    : (!heads, !cache, !cache, tensor<4x1xi32>, tensor<5xi32>, !list) -> !heads
  %q, %s = sluice.quantize %o block [1, 2, 64] : (!heads) -> (tensor<4x2x64xi8>, tensor<4x1x1xf32>)
  return %q : tensor<4x2x64xi8>
}
