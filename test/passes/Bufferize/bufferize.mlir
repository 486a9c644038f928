// RUN: sluice-opt %s --sluice-bufferize --canonicalize --cse --canonicalize | FileCheck %s
// RUN: sluice-opt %s --sluice-bufferize | sluice-opt --sluice-bufferize --canonicalize \
// RUN:   --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func @quantize(
// CHECK-SAME:    %[[X:.*]]: memref<?x200xf32> {sluice.name = "x"}
// CHECK-SAME:    sluice.signature = (tensor<?x200xf32>) -> (tensor<?x200xi8>, tensor<?x2xf32>)
// CHECK:         %[[Q:.*]] = memref.alloc({{.*}} : memref<?x200xi8>
// CHECK:         %[[S:.*]] = memref.alloc({{.*}} : memref<?x2xf32>
// CHECK:         sluice.quantize %[[X]] block [1, 128] into(%[[Q]], %[[S]]) {min_amax = 1.{{0*}}e+00 : f32}
// CHECK-NEXT:    return %[[Q]], %[[S]]
func.func @quantize(%x: tensor<?x200xf32> {sluice.name = "x"})
    -> (tensor<?x200xi8>, tensor<?x2xf32>) {
  %q, %s = sluice.quantize %x block [1, 128] {min_amax = 1.0 : f32}
    : (tensor<?x200xf32>) -> (tensor<?x200xi8>, tensor<?x2xf32>)
  return %q, %s : tensor<?x200xi8>, tensor<?x2xf32>
}

// Only the strided operand is copied.
// CHECK-LABEL: func @strided(
// CHECK-SAME:    %{{.*}}: memref<4x16xf32>, %[[B:.*]]: memref<2x8xf32>
// CHECK:         %[[VIEW:.*]] = memref.subview
// CHECK:         memref.copy %[[VIEW]], %[[A:.*]] :
// CHECK-NOT:     memref.copy
// CHECK:         sluice.scaled_matmul %[[A]], %[[B]] into(
func.func @strided(%a: tensor<4x16xf32>, %b: tensor<2x8xf32>) -> tensor<4x2xf32> {
  %half = tensor.extract_slice %a[0, 8] [4, 8] [1, 1] : tensor<4x16xf32> to tensor<4x8xf32>
  %c = sluice.scaled_matmul %half, %b : (tensor<4x8xf32>, tensor<2x8xf32>) -> tensor<4x2xf32>
  return %c : tensor<4x2xf32>
}

// The argument is copied once, and the loop then works in place.
// CHECK-LABEL: func @loop(
// CHECK-SAME:    %[[X:.*]]: memref<8xf32>
// CHECK:         memref.copy %[[X]], %[[COPY:.*]] :
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      linalg.exp ins(%[[COPY]] : {{.*}}) outs(%[[COPY]] :
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[COPY]]
func.func @loop(%x: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> tensor<8xf32> {
    %next = linalg.exp ins(%t : tensor<8xf32>) outs(%t : tensor<8xf32>) -> tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func @splat(
// CHECK-NOT:     memref.get_global
// CHECK:         linalg.fill
func.func @splat() -> tensor<4096x4096xf32> {
  %0 = arith.constant dense<1.0> : tensor<4096x4096xf32>
  return %0 : tensor<4096x4096xf32>
}

// CHECK-LABEL: func private @unexported(%{{.*}}: tensor<4xf32>) -> tensor<4xf32> {
func.func private @unexported(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// CHECK-LABEL: func @one_empty_twice(
// CHECK-COUNT-2: memref.alloc
// CHECK-NEXT:    linalg.generic
func.func @one_empty_twice(%x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %0:2 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty, %empty : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %negated = arith.negf %x : f32
    linalg.yield %x, %negated : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  return %0#0, %0#1 : tensor<4xf32>, tensor<4xf32>
}
