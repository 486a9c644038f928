// RUN: sluice-opt %s --sluice-fuse --verify-diagnostics | FileCheck %s

!x = tensor<?x64xbf16>
!w = tensor<64x64xbf16>
#same = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>
#swapped = affine_map<(m, n) -> (n, m)>

// The bias's own producer joins, and the query of the product's size moves to
// the matmul's operand.
// CHECK-LABEL: func @bias_and_activation
// CHECK-NEXT: arith.constant
// CHECK-NEXT: tensor.dim %arg0
// CHECK: %[[Y:.*]] = sluice.fusion
// CHECK:   math.absf
// CHECK:   sluice.scaled_matmul
// CHECK:   linalg.generic
// CHECK:   tensor.expand_shape
// CHECK:   math.tanh
// CHECK-NEXT: sluice.yield
// CHECK-NEXT: }
// CHECK-NEXT: %[[FLAT:.*]] = tensor.collapse_shape %[[Y]]
// CHECK-NEXT: return %[[FLAT]]
func.func @bias_and_activation(%x: !x, %w: !w, %b: tensor<64xbf16>) -> !x {
  %bias = math.absf %b : tensor<64xbf16>
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  %c0 = arith.constant 0 : index
  %m = tensor.dim %p, %c0 : !x
  %empty = tensor.empty(%m) : !x
  %sum = linalg.generic {indexing_maps = [#same, #column, #same], iterator_types = ["parallel", "parallel"]}
      ins(%p, %bias : !x, tensor<64xbf16>) outs(%empty : !x) {
  ^bb0(%a: bf16, %c: bf16, %out: bf16):
    %r = arith.addf %a, %c : bf16
    linalg.yield %r : bf16
  } -> !x
  %heads = tensor.expand_shape %sum [[0], [1, 2]] output_shape [%m, 4, 16] : !x into tensor<?x4x16xbf16>
  %y = math.tanh %heads : tensor<?x4x16xbf16>
  %flat = tensor.collapse_shape %y [[0], [1, 2]] : tensor<?x4x16xbf16> into !x
  return %flat : !x
}

// CHECK-LABEL: func @gated
// CHECK: %[[UP:.*]] = sluice.scaled_matmul %arg3, %arg2
// CHECK: sluice.fusion %arg0, %arg1, %[[UP]]
// CHECK:   sluice.scaled_matmul
// CHECK:   math.tanh
// CHECK:   arith.mulf
// CHECK-NOT: sluice.fusion
func.func @gated(%x: !x, %w: !w, %w2: !w, %x2: !x) -> !x {
  %gate = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  %open = math.tanh %gate : !x
  %up = sluice.scaled_matmul %x2, %w2 : (!x, !w) -> !x
  %y = arith.mulf %open, %up : !x
  return %y : !x
}

// CHECK-LABEL: func @operands_stay_outside
// CHECK-NEXT: math.absf
// CHECK-NEXT: sluice.fusion
// CHECK-NOT: math.absf
// CHECK: return
func.func @operands_stay_outside(%x: !x, %w: !w) -> !x {
  %a = math.absf %x : !x
  %p = sluice.scaled_matmul %a, %w : (!x, !w) -> !x
  %y = arith.addf %p, %a : !x
  return %y : !x
}

// CHECK-LABEL: func @f1_loop_in_body
// CHECK-NOT: sluice.fusion
func.func @f1_loop_in_body(%x: !x, %w: !w, %n: index) -> !x {
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  // expected-remark @below {{not fused with sluice.scaled_matmul: its body holds 'scf.for' (rule F1)}}
  %y = linalg.map ins(%p : !x) outs(%x : !x) (%a: bf16, %out: bf16) {
    %r = scf.for %i = %n to %n step %n iter_args(%v = %a) -> bf16 {
      scf.yield %v : bf16
    }
    linalg.yield %r : bf16
  }
  return %y : !x
}

// A reduction is no near miss.
// CHECK-LABEL: func @f1_reduction
// CHECK-NOT: sluice.fusion
func.func @f1_reduction(%x: !x, %w: !w, %zero: tensor<64xbf16>) -> tensor<64xbf16> {
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  %y = linalg.reduce { arith.addf } ins(%p : !x) outs(%zero : tensor<64xbf16>) dimensions = [0]
  return %y : tensor<64xbf16>
}

// CHECK-LABEL: func @f2_transposed
// CHECK-NOT: sluice.fusion
func.func @f2_transposed(%w: !w) -> !w {
  %p = sluice.scaled_matmul %w, %w : (!w, !w) -> !w
  // expected-remark @below {{it reads the product's elements in another order than it writes its own, or as indices or divisors (rule F2)}}
  %y = linalg.generic {indexing_maps = [#same, #swapped, #same], iterator_types = ["parallel", "parallel"]}
      ins(%p, %p : !w, !w) outs(%w : !w) {
  ^bb0(%a: bf16, %c: bf16, %out: bf16):
    %r = arith.addf %a, %c : bf16
    linalg.yield %r : bf16
  } -> !w
  return %y : !w
}

// The padding of the product's tile would be looked up too.
// CHECK-LABEL: func @f2_index
// CHECK-NOT: sluice.fusion
func.func @f2_index(%w: !w, %table: tensor<4xbf16>) -> !w {
  %p = sluice.scaled_matmul %w, %w : (!w, !w) -> !w
  // expected-remark @below {{or as indices or divisors (rule F2)}}
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%p : !w) outs(%w : !w) {
  ^bb0(%a: bf16, %out: bf16):
    %n = arith.fptosi %a : bf16 to i32
    %i = arith.index_cast %n : i32 to index
    %found = tensor.extract %table[%i] : tensor<4xbf16>
    %r = arith.addf %found, %a : bf16
    linalg.yield %r : bf16
  } -> !w
  return %y : !w
}

// CHECK-LABEL: func @f3_ends_at_a_shared_value
// CHECK: %[[Y:.*]] = sluice.fusion
// CHECK:   math.tanh
// CHECK-NEXT: sluice.yield
// CHECK: math.exp %[[Y]]
func.func @f3_ends_at_a_shared_value(%x: !x, %w: !w) -> (!x, !x) {
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  %y = math.tanh %p : !x
  %z = math.exp %y : !x
  return %y, %z : !x, !x
}

// CHECK-LABEL: func @f3_user_in_a_branch
// CHECK-NOT: sluice.fusion
func.func @f3_user_in_a_branch(%x: !x, %w: !w, %flag: i1) -> !x {
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  // expected-remark @below {{what it reads has other users (rule F3)}}
  %y = math.tanh %p : !x
  %z = scf.if %flag -> !x {
    scf.yield %p : !x
  } else {
    scf.yield %y : !x
  }
  return %z : !x
}

// The fusion would stand after the update, and need the old cache there.
// CHECK-LABEL: func @f4_product_of_a_cache
// CHECK-NOT: sluice.fusion
func.func @f4_product_of_a_cache(%x: !x, %cache: tensor<4x16x1x64xbf16>, %rows: tensor<?x1x64xbf16>, %slots: tensor<?xi64>)
    -> (!x, tensor<4x16x1x64xbf16>) {
  %keys = tensor.collapse_shape %cache [[0, 1, 2], [3]] : tensor<4x16x1x64xbf16> into !w
  // expected-remark @below {{it reads a cache that is being written (rule F4)}}
  %p = sluice.scaled_matmul %x, %keys : (!x, !w) -> !x
  // expected-note @below {{this writes the cache}}
  %new = sluice.cache_update caches(%cache) rows(%rows) slots(%slots)
    : (tensor<4x16x1x64xbf16>, tensor<?x1x64xbf16>, tensor<?xi64>) -> tensor<4x16x1x64xbf16>
  %y = math.tanh %p : !x
  return %y, %new : !x, tensor<4x16x1x64xbf16>
}

// No register holds an i128.
// CHECK-LABEL: func @f1_wide_integers
// CHECK-NOT: sluice.fusion
func.func @f1_wide_integers(%x: !x, %w: !w) -> !x {
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  // expected-remark @below {{its body holds 'arith.fptosi' (rule F1)}}
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%p : !x) outs(%x : !x) {
  ^bb0(%a: bf16, %out: bf16):
    %wide = arith.fptosi %a : bf16 to i128
    %r = arith.sitofp %wide : i128 to bf16
    linalg.yield %r : bf16
  } -> !x
  return %y : !x
}

// CHECK-LABEL: func @f1_size_beyond_the_rank
// CHECK-NOT: sluice.fusion
func.func @f1_size_beyond_the_rank(%x: !x, %w: !w) -> !x {
  %c2 = arith.constant 2 : index
  %p = sluice.scaled_matmul %x, %w : (!x, !w) -> !x
  // expected-remark @below {{its body holds 'tensor.dim' (rule F1)}}
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%p : !x) outs(%x : !x) {
  ^bb0(%a: bf16, %out: bf16):
    %size = tensor.dim %x, %c2 : !x
    %count = arith.index_cast %size : index to i32
    %n = arith.sitofp %count : i32 to bf16
    %r = arith.addf %a, %n : bf16
    linalg.yield %r : bf16
  } -> !x
  return %y : !x
}
