// RUN: sluice-opt %s --sluice-pipeline-prefetch --verify-diagnostics > %t
// RUN: FileCheck %s < %t
// RUN: sluice-opt %t --sluice-pipeline-prefetch | diff - %t

sluice.table @t : tensor<99x4xf32> {cache_rows = 32}
!all = tensor<?x8xi64>
!i = tensor<8xi64>
!p = tensor<7x4xf32>

// CHECK-LABEL: @ahead
// CHECK: %[[FIRST:.*]] = scf.if
// CHECK:   sluice.prefetch
// CHECK: scf.for %[[STEP:.*]] = {{.*}} iter_args(%[[BATCH:.*]] = %[[FIRST]])
// CHECK:   %[[FOLLOWING:.*]] = arith.addi %[[STEP]]
// CHECK:   %[[NEXT:.*]] = scf.if
// CHECK:     tensor.extract_slice %arg0[%[[FOLLOWING]], 0]
// CHECK:     sluice.prefetch
// CHECK:   sluice.embedding_bag @t batch(%[[BATCH]])
// CHECK:   sluice.embedding_update @t batch(%[[BATCH]])
// CHECK:   sluice.release_batch %[[BATCH]]
// CHECK:   scf.yield %[[NEXT]]
func.func @ahead(%all: !all, %o: !i, %from: index, %to: index, %by: index, %rate: f32) {
  scf.for %step = %from to %to step %by {
    %i = tensor.extract_slice %all[%step, 0] [1, 8] [1, 1] : !all to !i
    %p = sluice.embedding_bag @t indices(%i) offsets(%o) : (!i, !i) -> !p
    sluice.embedding_update @t indices(%i) offsets(%o) grad(%p) rate(%rate) : (!i, !i, !p, f32) -> ()
  }
  return
}

// CHECK-LABEL: @unrolled
// CHECK-NEXT: sluice.prefetch @t indices(%arg0)
// CHECK-NEXT: sluice.prefetch @t indices(%arg1)
// CHECK-NEXT: sluice.table_write
// CHECK-NEXT: sluice.release_batch
// CHECK-NEXT: sluice.prefetch @t indices(%arg2)
// CHECK-NEXT: sluice.embedding_bag
func.func @unrolled(%a: !i, %b: !i, %c: !i, %rows: tensor<8x4xf32>) {
  sluice.table_write @t indices(%a) rows(%rows) : (!i, tensor<8x4xf32>) -> ()
  %q = sluice.embedding_bag @t indices(%b) offsets(%a) : (!i, !i) -> !p
  sluice.table_write @t indices(%c) rows(%rows) : (!i, tensor<8x4xf32>) -> ()
  return
}

// Nothing but releases is left between lookups that can share a launch.
// CHECK-LABEL: @adjacent
// CHECK-COUNT-3: sluice.prefetch
// CHECK-NOT: extract_slice
// CHECK-COUNT-3: sluice.embedding_bag
func.func @adjacent(%a: !i, %all: !all) {
  %p = sluice.embedding_bag @t indices(%a) offsets(%a) : (!i, !i) -> !p
  %b = tensor.extract_slice %all[0, 0] [1, 8] [1, 1] : !all to !i
  %q = sluice.embedding_bag @t indices(%b) offsets(%a) : (!i, !i) -> !p
  %c = tensor.extract_slice %all[1, 0] [1, 8] [1, 1] : !all to !i
  %r = sluice.embedding_bag @t indices(%c) offsets(%a) : (!i, !i) -> !p
  return
}

// CHECK-LABEL: @hidden_guards
// CHECK-NOT: sluice.batch) {
func.func @hidden_guards(%all: !all, %o: !i, %n: index, %ok: i1) {
  scf.for %step = %n to %n step %n {
    scf.if %ok {
      cf.assert %ok, "nested"
      // expected-remark @below {{it is not directly in the body of an 'scf.for'}}
      %q = sluice.embedding_bag @t indices(%o) offsets(%o) : (!i, !i) -> !p
    }
    %i = tensor.extract_slice %all[%step, 0] [1, 8] [1, 1] : !all to !i
    // expected-remark @below {{may guard its indices (rule P3)}}
    %p = sluice.embedding_bag @t indices(%i) offsets(%o) : (!i, !i) -> !p
  }
  scf.for %step = %n to %n step %n iter_args(%carried = %ok) -> i1 {
    cf.assert %carried, "carried"
    %i = tensor.extract_slice %all[%step, 0] [1, 8] [1, 1] : !all to !i
    // expected-remark @below {{an assertion before its indices depends on a value that the loop carries}}
    %p = sluice.embedding_bag @t indices(%i) offsets(%o) : (!i, !i) -> !p
    scf.yield %ok : i1
  }
  return
}

// CHECK-LABEL: @near_misses
// CHECK-NOT: scf.if
func.func @near_misses(%start: !i, %n: index) {
  %last = scf.for %step = %n to %n step %n iter_args(%i = %start) -> !i {
    // expected-remark @below {{its indices depend on a value that the loop carries (rule P1)}}
    %p = sluice.embedding_bag @t indices(%i) offsets(%start) : (!i, !i) -> !p
    %flat = tensor.collapse_shape %p [[0, 1]] : !p into tensor<28xf32>
    %j = arith.fptosi %flat : tensor<28xf32> to tensor<28xi64>
    // expected-remark @below {{its indices depend on an op of this step that has effects (rule P2)}}
    %q = sluice.embedding_bag @t indices(%j) offsets(%start) : (tensor<28xi64>, !i) -> !p
    scf.yield %i : !i
  }
  return
}
