// RUN: sluice-opt %s --allow-unregistered-dialect --split-input-file --sluice-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sluice.cache_update

func.func @accumulates(%cache: tensor<8x4xf32>, %rows: tensor<3x1x4xf32>, %at: tensor<3x1xi64>) -> tensor<8x4xf32> {
  // expected-remark @below {{not raised to sluice.cache_update: it combines the new elements with the old ones (rule U1)}}
  %0 = "tm_tensor.scatter"(%rows, %at, %cache) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: f32, %old: f32):
    %sum = arith.addf %new, %old : f32
    "tm_tensor.yield"(%sum) : (f32) -> ()
  }) : (tensor<3x1x4xf32>, tensor<3x1xi64>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

func.func @keeps_the_old(%cache: tensor<8x4xf32>, %rows: tensor<3x1x4xf32>, %at: tensor<3x1xi64>) -> tensor<8x4xf32> {
  // expected-remark @below {{(rule U1)}}
  %0 = "tm_tensor.scatter"(%rows, %at, %cache) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: f32, %old: f32):
    "tm_tensor.yield"(%old) : (f32) -> ()
  }) : (tensor<3x1x4xf32>, tensor<3x1xi64>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

func.func @window(%cache: tensor<8x4xf32>, %rows: tensor<3x2x4xf32>, %at: tensor<3x1xi64>) -> tensor<8x4xf32> {
  // expected-remark @below {{an index places a window of several elements (rule U1)}}
  %0 = "tm_tensor.scatter"(%rows, %at, %cache) <{dimension_map = array<i64: 0>}> ({
  ^bb0(%new: f32, %old: f32):
    "tm_tensor.yield"(%new) : (f32) -> ()
  }) : (tensor<3x2x4xf32>, tensor<3x1xi64>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

func.func @malformed(%cache: tensor<8x4xf32>, %rows: tensor<3x1x4xf32>, %at: tensor<3x1xi64>)
    -> (tensor<8x4xf32>, tensor<8x4xf32>, tensor<8x4xf32>) {
  // expected-remark @below {{it is not a well-formed scatter on dense tensors (rule U1)}}
  %no_such_dimension = "tm_tensor.scatter"(%rows, %at, %cache) <{dimension_map = array<i64: 2>}> ({
  ^bb0(%new: f32, %old: f32):
    "tm_tensor.yield"(%new) : (f32) -> ()
  }) : (tensor<3x1x4xf32>, tensor<3x1xi64>, tensor<8x4xf32>) -> tensor<8x4xf32>
  // expected-remark @below {{(rule U1)}}
  %no_region = "tm_tensor.scatter"(%rows, %at, %cache) {dimension_map = array<i64: 0>}
      : (tensor<3x1x4xf32>, tensor<3x1xi64>, tensor<8x4xf32>) -> tensor<8x4xf32>
  // expected-remark @below {{(rule U1)}}
  %no_operands = "tm_tensor.scatter"() {dimension_map = array<i64>} : () -> tensor<8x4xf32>
  return %no_such_dimension, %no_region, %no_operands : tensor<8x4xf32>, tensor<8x4xf32>, tensor<8x4xf32>
}

func.func @integers(%cache: tensor<8x4xi32>, %rows: tensor<3x4xi32>, %at: tensor<3x1xi64>) -> tensor<8x4xi32> {
  // expected-remark @below {{a cache cannot hold i32 (rule U2)}}
  %0 = tensor.scatter %rows into %cache[%at] scatter_dims([0]) unique
      : (tensor<3x4xi32>, tensor<8x4xi32>, tensor<3x1xi64>) -> tensor<8x4xi32>
  return %0 : tensor<8x4xi32>
}

func.func @part_of_a_row(%cache: tensor<8x4xf32>, %part: tensor<1x2xf32>, %at: index) -> tensor<8x4xf32> {
  // expected-remark @below {{it does not cover a last dimension of static size (rule U3)}}
  %0 = tensor.insert_slice %part into %cache[%at, 0] [1, 2] [1, 1] : tensor<1x2xf32> into tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

func.func @dynamic_stride(%cache: tensor<8x4xf32>, %rows: tensor<2x4xf32>, %at: index) -> tensor<8x4xf32> {
  // expected-remark @below {{a stride is not a constant other than zero (rule U3)}}
  %0 = tensor.insert_slice %rows into %cache[%at, 0] [2, 4] [%at, 1] : tensor<2x4xf32> into tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

// None of these is a write to a cache, so there is no remark.
func.func @other_insertions(%whole: tensor<8x4xf32>, %rows: tensor<2x4xf32>, %at: index)
    -> (tensor<8x4xf32>, tensor<8x4xf32>, tensor<8x4xf32>) {
  %static = tensor.insert_slice %rows into %whole[3, 0] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<8x4xf32>
  %empty = tensor.empty() : tensor<8x4xf32>
  %fresh = tensor.insert_slice %rows into %empty[%at, 0] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<8x4xf32>
  %tile = tensor.extract_slice %whole[%at, 0] [2, 4] [1, 1] : tensor<8x4xf32> to tensor<2x4xf32>
  %result = linalg.exp ins(%rows : tensor<2x4xf32>) outs(%tile : tensor<2x4xf32>) -> tensor<2x4xf32>
  %tiled = tensor.insert_slice %result into %whole[%at, 0] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<8x4xf32>
  return %static, %fresh, %tiled : tensor<8x4xf32>, tensor<8x4xf32>, tensor<8x4xf32>
}

// -----

// A loop that is declined stays, and the writes in it are raised one by one.

!cache = tensor<8x4xf32>
!row = tensor<4xf32>

// CHECK-LABEL: func @reads_what_it_wrote
// CHECK:         scf.for
// CHECK:           sluice.cache_update
func.func @reads_what_it_wrote(%cache: !cache, %slots: tensor<?xindex>, %n: index) -> !cache {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-remark @below {{the loop reads the cache that it writes (rule U4)}}
  %new = scf.for %t = %c0 to %n step %c1 iter_args(%old = %cache) -> !cache {
    %at = tensor.extract %slots[%t] : tensor<?xindex>
    %row = tensor.extract_slice %old[%t, 0] [1, 4] [1, 1] : !cache to !row
    %0 = tensor.insert_slice %row into %old[%at, 0] [1, 4] [1, 1] : !row into !cache
    scf.yield %0 : !cache
  }
  return %new : !cache
}

// CHECK-LABEL: func @two_writes_per_step
// CHECK:         scf.for
// CHECK-COUNT-2:   sluice.cache_update
func.func @two_writes_per_step(%cache: !cache, %a: !row, %b: !row, %at: index, %n: index) -> !cache {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-remark @below {{a step does more to the cache than one write (rule U4)}}
  %new = scf.for %t = %c0 to %n step %c1 iter_args(%old = %cache) -> !cache {
    %0 = tensor.insert_slice %a into %old[%at, 0] [1, 4] [1, 1] : !row into !cache
    %1 = tensor.insert_slice %b into %0[%t, 0] [1, 4] [1, 1] : !row into !cache
    scf.yield %1 : !cache
  }
  return %new : !cache
}

// CHECK-LABEL: func @dynamic_start
// CHECK:         scf.for
// CHECK:           sluice.cache_update
func.func @dynamic_start(%cache: !cache, %row: !row, %from: index, %to: index) -> !cache {
  %c1 = arith.constant 1 : index
  // expected-remark @below {{its bounds are not constants, nor 0 and a count (rule U4)}}
  %new = scf.for %t = %from to %to step %c1 iter_args(%old = %cache) -> !cache {
    %0 = tensor.insert_slice %row into %old[%t, 0] [1, 4] [1, 1] : !row into !cache
    scf.yield %0 : !cache
  }
  return %new : !cache
}

// CHECK-LABEL: func @carried_row
// CHECK:         scf.for
// CHECK:           sluice.cache_update
func.func @carried_row(%cache: !cache, %first: !row, %n: index) -> !cache {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-remark @below {{the rows are computed in the loop (rule U5)}}
  %new:2 = scf.for %t = %c0 to %n step %c1 iter_args(%old = %cache, %row = %first) -> (!cache, !row) {
    %next = arith.mulf %row, %row : !row
    %0 = tensor.insert_slice %next into %old[%t, 0] [1, 4] [1, 1] : !row into !cache
    scf.yield %0, %next : !cache, !row
  }
  return %new#0 : !cache
}

// CHECK-LABEL: func @carried_position
// CHECK:         scf.for
// CHECK:           sluice.cache_update
func.func @carried_position(%cache: !cache, %row: !row, %n: index) -> !cache {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-remark @below {{an offset is not integer arithmetic on values from outside the loop (rule U5)}}
  %new:2 = scf.for %t = %c0 to %n step %c1 iter_args(%old = %cache, %at = %c0) -> (!cache, index) {
    %next = arith.addi %at, %t : index
    %0 = tensor.insert_slice %row into %old[%next, 0] [1, 4] [1, 1] : !row into !cache
    scf.yield %0, %next : !cache, index
  }
  return %new#0 : !cache
}

// CHECK-LABEL: func @too_few_rows
// CHECK:         scf.for
// CHECK:           sluice.cache_update
func.func @too_few_rows(%cache: !cache, %rows: tensor<3x4xf32>) -> !cache {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  // expected-remark @below {{its rows may lie outside the tensor that it takes them from (rule U5)}}
  %new = scf.for %t = %c0 to %c4 step %c1 iter_args(%old = %cache) -> !cache {
    %row = tensor.extract_slice %rows[%t, 0] [1, 4] [1, 1] : tensor<3x4xf32> to !row
    %0 = tensor.insert_slice %row into %old[%t, 0] [1, 4] [1, 1] : !row into !cache
    scf.yield %0 : !cache
  }
  return %new : !cache
}
