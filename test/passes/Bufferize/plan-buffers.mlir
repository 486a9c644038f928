// RUN: sluice-opt %s --sluice-bufferize --canonicalize --cse --sluice-plan-buffers > %t
// RUN: FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy < %t
// RUN: sluice-opt %t --sluice-bufferize --sluice-plan-buffers | diff - %t

!t = tensor<10x10xf32>

// Three temporaries of 400 bytes take turns in two slots.
// CHECK-LABEL: func @reuse(
// CHECK-SAME:    %[[X:[^:]*]]: memref<10x10xf32>, %[[OUT:[^:]*]]: memref<10x10xf32>, %[[SPACE:.*]]: memref<?xi8>)
// CHECK-SAME:    sluice.shapes = @reuse.shapes
// CHECK:         %[[FIRST:.*]] = memref.view %[[SPACE]][%c0]
// CHECK:         into(%[[FIRST]])
// CHECK:         %[[SECOND:.*]] = memref.view %[[SPACE]][%c512]
// CHECK:         into(%[[SECOND]])
// CHECK:         into(%[[FIRST]])
// CHECK:         into(%[[OUT]])
// CHECK:       func private @reuse.shapes() -> index
// CHECK:         return %c912
func.func @reuse(%x: !t) -> !t {
  %0 = sluice.scaled_matmul %x, %x : (!t, !t) -> !t
  %1 = sluice.scaled_matmul %0, %x : (!t, !t) -> !t
  %2 = sluice.scaled_matmul %1, %x : (!t, !t) -> !t
  %3 = sluice.scaled_matmul %2, %x : (!t, !t) -> !t
  return %3 : !t
}

// CHECK-LABEL: func @reshaped(
// CHECK-SAME:    %[[OUT:[^: ]*]]: memref<100xf32>
// CHECK:         %[[VIEW:.*]] = memref.reinterpret_cast %[[OUT]]
// CHECK:         into(%[[VIEW]])
// CHECK:       func private @reshaped.shapes()
// CHECK:         return %c0
func.func @reshaped(%x: !t) -> tensor<100xf32> {
  %0 = sluice.scaled_matmul %x, %x : (!t, !t) -> !t
  %1 = tensor.collapse_shape %0 [[0, 1]] : !t into tensor<100xf32>
  return %1 : tensor<100xf32>
}

// CHECK-LABEL: func @copies(
// CHECK-SAME:    %[[X:[^:]*]]: {{[^%]*}}%[[R0:[^:]*]]: {{[^%]*}}%[[R1:[^:]*]]: {{[^%]*}}%[[R2:[^:]*]]:
// CHECK:         into(%[[R1]])
// CHECK-NEXT:    memref.copy %[[X]], %[[R0]]
// CHECK-NEXT:    memref.copy %[[R1]], %[[R2]]
func.func @copies(%x: !t) -> (!t, !t, !t) {
  %0 = sluice.scaled_matmul %x, %x : (!t, !t) -> !t
  return %x, %0, %0 : !t, !t, !t
}

// Only an assertion that is always reached and needs no data moves.
// CHECK-LABEL: func @assertions(
// CHECK-NOT:     "on shapes"
// CHECK:         cf.assert {{.*}} "on data"
// CHECK:         cf.assert {{.*}} "sometimes"
// CHECK:       func private @assertions.shapes(%[[N:.*]]: index) -> (index, index)
// CHECK:         cf.assert {{.*}} "on shapes"
// CHECK:         %[[SIZE:.*]] = arith.muli %[[N]], %[[N]]
// CHECK:         return %[[SIZE]], %c0
func.func @assertions(%x: tensor<?xf32>, %ok: i1, %check: i1) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %filled = arith.cmpi ne, %n, %c0 : index
  cf.assert %ok, "on data"
  scf.if %check {
    cf.assert %filled, "sometimes"
  }
  cf.assert %filled, "on shapes"
  %size = arith.muli %n, %n : index
  %0 = tensor.empty(%size) : tensor<?xf32>
  return %0 : tensor<?xf32>
}
