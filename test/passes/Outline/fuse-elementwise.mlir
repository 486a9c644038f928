// RUN: sluice-opt %s --sluice-fuse-elementwise | FileCheck %s

// CHECK-LABEL: @chain
// CHECK: linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: math.exp
// CHECK-NEXT: arith.mulf
// CHECK-NOT: linalg.generic
func.func @chain(%x: tensor<4x8xf32>, %y: tensor<4xf32>) -> tensor<4x8xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %exp = linalg.exp ins(%x : tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) -> tensor<4x8xf32>
  %wide = linalg.broadcast ins(%y : tensor<4xf32>) outs(%empty : tensor<4x8xf32>) dimensions = [1]
  %product = linalg.mul ins(%exp, %wide : tensor<4x8xf32>, tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %product : tensor<4x8xf32>
}

// Fused, each exponential would be computed 8 times.
// CHECK-LABEL: @broadcast_of_arithmetic
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
// CHECK-NEXT: } -> tensor<4xf32>
func.func @broadcast_of_arithmetic(%y: tensor<4xf32>) -> tensor<4x8xf32> {
  %column = tensor.empty() : tensor<4xf32>
  %empty = tensor.empty() : tensor<4x8xf32>
  %exp = linalg.exp ins(%y : tensor<4xf32>) outs(%column : tensor<4xf32>) -> tensor<4xf32>
  %wide = linalg.broadcast ins(%exp : tensor<4xf32>) outs(%empty : tensor<4x8xf32>) dimensions = [1]
  return %wide : tensor<4x8xf32>
}

// CHECK-LABEL: @two_users
// CHECK: math.exp
// CHECK-NOT: math.exp
func.func @two_users(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %exp = linalg.exp ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %abs = linalg.abs ins(%exp : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  return %exp, %abs : tensor<4xf32>, tensor<4xf32>
}
