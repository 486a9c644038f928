// RUN: sluice-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @constant_block_floating_point
// CHECK-DAG: %[[Q:.*]] = arith.constant dense<[64, -2, 127, 16, 0]> : tensor<5xi8>
// CHECK-DAG: %[[S:.*]] = arith.constant dense<[1.000000e+00, 6.250000e-02, 1.175490e-38]> : tensor<3xf8E8M0FNU>
// CHECK: return %[[Q]], %[[S]]
func.func @constant_block_floating_point() -> (tensor<5xi8>, tensor<3xf8E8M0FNU>) {
  %x = arith.constant dense<[64.5, -1.5, 7.9999, 1.0, 0.0]> : tensor<5xf32>
  %q, %s = sluice.quantize %x block [2] : (tensor<5xf32>) -> (tensor<5xi8>, tensor<3xf8E8M0FNU>)
  return %q, %s : tensor<5xi8>, tensor<3xf8E8M0FNU>
}

// CHECK-LABEL: @large_splat
// CHECK-DAG: dense<2.240000e+02> : tensor<4096x4096xf8E4M3FN>
// CHECK-DAG: dense<2.000000e+00> : tensor<32x32xf32>
// CHECK-NOT: sluice.quantize
func.func @large_splat() -> (tensor<4096x4096xf8E4M3FN>, tensor<32x32xf32>) {
  %x = arith.constant dense<448.0> : tensor<4096x4096xbf16>
  %q, %s = sluice.quantize %x block [128, 128] {min_amax = 896}
    : (tensor<4096x4096xbf16>) -> (tensor<4096x4096xf8E4M3FN>, tensor<32x32xf32>)
  return %q, %s : tensor<4096x4096xf8E4M3FN>, tensor<32x32xf32>
}

// CHECK-LABEL: @constant_with_dynamic_results
// CHECK: sluice.quantize
func.func @constant_with_dynamic_results() -> tensor<?xi8> {
  %x = arith.constant dense<1.0> : tensor<4xf32>
  %q, %s = sluice.quantize %x block [2] : (tensor<4xf32>) -> (tensor<?xi8>, tensor<?xf32>)
  return %q : tensor<?xi8>
}

// CHECK-LABEL: @empty_sum
// CHECK-DAG: %[[ZERO:.*]] = arith.constant 0.0
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0
// CHECK: tensor.splat %[[ZERO]][%[[M]]] : tensor<?x3xbf16>
func.func @empty_sum(%a: tensor<?x0xf16>, %b: tensor<3x0xf16>) -> tensor<?x3xbf16> {
  %c = sluice.scaled_matmul %a, %b : (tensor<?x0xf16>, tensor<3x0xf16>) -> tensor<?x3xbf16>
  return %c : tensor<?x3xbf16>
}

// CHECK-LABEL: @unit_scales
// CHECK: %[[TWOS:.*]] = arith.constant dense<2.0
// CHECK: sluice.scaled_matmul %arg0, %arg0 scale(%[[TWOS]]) block [1, 4] :
// CHECK: sluice.scaled_matmul %arg0 scale(%[[TWOS]]) block [1, 4], %arg0 :
func.func @unit_scales(%a: tensor<4x8xi8>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %ones = arith.constant dense<1.0> : tensor<4x2xf8E8M0FNU>
  %twos = arith.constant dense<2.0> : tensor<4x2xf32>
  %c = sluice.scaled_matmul %a scale(%ones) block [1, 4], %a scale(%twos) block [1, 4]
    : (tensor<4x8xi8>, tensor<4x2xf8E8M0FNU>, tensor<4x8xi8>, tensor<4x2xf32>) -> tensor<4x4xf32>
  %d = sluice.scaled_matmul %a scale(%twos) block [1, 4], %a scale(%ones) block [1, 4]
    : (tensor<4x8xi8>, tensor<4x2xf32>, tensor<4x8xi8>, tensor<4x2xf8E8M0FNU>) -> tensor<4x4xf32>
  return %c, %d : tensor<4x4xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: @casts
// CHECK-NEXT: %[[Q:.*]]:2 = sluice.quantize %arg0 {{.*}} : (tensor<4x8xf32>) ->
// CHECK-NEXT: sluice.scaled_matmul %[[Q]]#0 {{.*}}, %arg0 :
func.func @casts(%x: tensor<4x8xf32>) -> tensor<?x?xf32> {
  %y = tensor.cast %x : tensor<4x8xf32> to tensor<?x?xf32>
  %q, %s = sluice.quantize %y block [1, 4] : (tensor<?x?xf32>) -> (tensor<?x?xi8>, tensor<?x?xf32>)
  %c = sluice.scaled_matmul %q scale(%s) block [1, 4], %y
    : (tensor<?x?xi8>, tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %c : tensor<?x?xf32>
}

// Without the cast, the ops would not verify.
// CHECK-LABEL: @cast_that_hides_a_mismatch
// CHECK: %[[Y:.*]] = tensor.cast
// CHECK: sluice.quantize %[[Y]]
// CHECK: sluice.scaled_matmul %[[Y]]
func.func @cast_that_hides_a_mismatch(%x: tensor<4x8xf32>, %b: tensor<4x9xf32>) -> (tensor<4x1xf32>, tensor<4x4xf32>) {
  %y = tensor.cast %x : tensor<4x8xf32> to tensor<4x?xf32>
  %q, %s = sluice.quantize %y block [1, 4] : (tensor<4x?xf32>) -> (tensor<4x?xi8>, tensor<4x1xf32>)
  %c = sluice.scaled_matmul %y, %b : (tensor<4x?xf32>, tensor<4x9xf32>) -> tensor<4x4xf32>
  return %s, %c : tensor<4x1xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: @only_buffers_are_effects
// CHECK-NEXT: sluice.scaled_matmul %arg1, %arg1 into(%arg2)
// CHECK-NEXT: return
func.func @only_buffers_are_effects(%a: tensor<4x4xf32>, %b: memref<4x4xf32>, %c: memref<4x4xf32>) {
  %unused = sluice.scaled_matmul %a, %a : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  sluice.scaled_matmul %b, %b into(%c) : (memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) -> ()
  return
}
