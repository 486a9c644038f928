// RUN: sluice-opt %s --split-input-file --verify-diagnostics --cse --canonicalize | sluice-opt | FileCheck %s

// CHECK: sluice.table @t : tensor<100000000x64xf32> {cache_rows = 65536 : i64}
sluice.table @t : tensor<100000000x64xf32> {cache_rows = 65536}
!l = tensor<?xi64>
!r = tensor<?x64xf32>

// A lookup can fail, so even an unused one stays.
// CHECK: sluice.table_write @t indices(%arg0) rows(%arg1)
// CHECK: %[[B:.*]] = sluice.prefetch @t indices(%arg0)
// CHECK: sluice.embedding_bag @t batch(%[[B]]) offsets(%arg0) weights(%arg2) {mode = "mean"}
// CHECK: sluice.release_batch %[[B]]
// CHECK: sluice.embedding_update @t indices(%arg0) offsets(%arg0) grad(%arg1) rate(%arg3) {optimizer = "rowwise_adagrad"}
func.func @forms(%i: !l, %r: !r, %w: tensor<?xf16>, %rate: f32) {
  sluice.table_write @t indices(%i) rows(%r) : (!l, !r) -> ()
  %b = sluice.prefetch @t indices(%i) : (!l) -> !sluice.batch
  %p = sluice.embedding_bag @t batch(%b) offsets(%i) weights(%w) {mode = "mean"} : (!sluice.batch, !l, tensor<?xf16>) -> !r
  sluice.release_batch %b
  sluice.embedding_update @t indices(%i) offsets(%i) grad(%r) rate(%rate) {optimizer = "rowwise_adagrad"}
    : (!l, !l, !r, f32) -> ()
  return
}

// -----

// expected-error@+1 {{expected a static matrix of f32, f16 or bf16}}
sluice.table @t : tensor<?x4xf32> {cache_rows = 1}

// -----

// expected-error@+1 {{a positive i32, i64 or index}}
sluice.table @t : tensor<9x4xf32> {cache_rows = 0}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{expected @f to be a 'sluice.table'}}
  %p = sluice.embedding_bag @f indices(%i) offsets(%i) : (tensor<3xi64>, tensor<3xi64>) -> tensor<2x4xf32>
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{expected rows of 4 elements}}
  %p = sluice.embedding_bag @t indices(%i) offsets(%i) : (tensor<3xi64>, tensor<3xi64>) -> tensor<2x5xf32>
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{expected the result to have shape}}
  %p = sluice.embedding_bag @t indices(%i) offsets(%i) : (tensor<3xi64>, tensor<3xi64>) -> tensor<3x4xf32>
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{sum or mean}}
  %p = sluice.embedding_bag @t indices(%i) offsets(%i) {mode = "max"} : (tensor<3xi64>, tensor<3xi64>) -> tensor<2x4xf32>
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{expected either `indices` or a `batch`}}
  %p = sluice.embedding_bag @t offsets(%i) : (tensor<3xi64>) -> tensor<2x4xf32>
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{expected rows to have shape}}
  sluice.table_write @t indices(%i) rows(%r) : (tensor<3xi64>, tensor<2x4xf32>) -> ()
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: memref<3x4xf32>) {
  // expected-error@+1 {{expected only dense tensors, or only contiguous memrefs}}
  sluice.table_write @t indices(%i) rows(%r) : (tensor<3xi64>, memref<3x4xf32>) -> ()
  return
}

// -----

sluice.table @t : tensor<9x4xf32> {cache_rows = 1}
func.func @f(%i: tensor<3xi64>, %r: tensor<2x4xf32>, %rate: f32) {
  // expected-error@+1 {{expected a finite eps above 0}}
  sluice.embedding_update @t indices(%i) offsets(%i) grad(%r) rate(%rate) {eps = 0} : (tensor<3xi64>, tensor<3xi64>, tensor<2x4xf32>, f32) -> ()
  return
}
