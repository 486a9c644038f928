// RUN: sluice-opt %s --sluice-lower-parallel | FileCheck %s

// CHECK-LABEL: func @nested(
// CHECK-NOT:     scf.parallel
// CHECK:         %[[BODY:.*]] = llvm.mlir.addressof @[[LOOP:.*]] :
// CHECK:         llvm.call @sluiceParallelFor(%[[BODY]],
// CHECK:         cf.assert
func.func @nested(%x: memref<?x?x?xf32>, %n: index, %value: f32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  scf.parallel (%i, %j) = (%c0, %c2) to (%n, %n) step (%c2, %c2) {
    scf.parallel (%k) = (%c0) to (%n) step (%c2) {
      memref.store %value, %x[%i, %j, %k] : memref<?x?x?xf32>
    }
  }
  return
}

// CHECK-LABEL: func @reduction(
// CHECK:         scf.parallel
func.func @reduction(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%c0) -> index {
    scf.reduce(%i : index) {
    ^bb0(%a: index, %b: index):
      %c = arith.addi %a, %b : index
      scf.reduce.return %c : index
    }
  }
  return %sum : index
}

// CHECK:       llvm.func internal @[[LOOP]](%{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64)
// CHECK:         scf.for
// CHECK:           arith.remui
// CHECK:           scf.parallel
