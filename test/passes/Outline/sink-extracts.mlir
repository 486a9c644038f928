// RUN: sluice-opt %s --sluice-sink-extracts | FileCheck %s

// CHECK-LABEL: @captured
// CHECK-NEXT: %[[HOST:.*]] = math.exp %arg2
// CHECK-NEXT: linalg.generic
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32)
// CHECK-NEXT: %[[SCALE:.*]] = tensor.extract %arg1[]
// CHECK-NEXT: %[[BOTH:.*]] = arith.mulf %[[SCALE]], %[[HOST]]
// CHECK-NEXT: arith.divf %[[X]], %[[BOTH]]
func.func @captured(%x: tensor<8xf32>, %scale: tensor<f32>, %scalar: f32) -> tensor<8xf32> {
  %host = math.exp %scalar : f32
  %element = tensor.extract %scale[] : tensor<f32>
  %both = arith.mulf %element, %host : f32
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : tensor<8xf32>) {
  ^bb0(%in: f32):
    %quotient = arith.divf %in, %both : f32
    linalg.yield %quotient : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @splat
// CHECK-NEXT: tensor.empty
// CHECK-NEXT: linalg.generic {{.*}}]} outs(
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[ELEMENT:.*]] = tensor.extract
// CHECK-NEXT: linalg.yield %[[ELEMENT]]
func.func @splat(%scale: tensor<f32>) -> tensor<8xf32> {
  %element = tensor.extract %scale[] : tensor<f32>
  %y = tensor.splat %element : tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @insert
// CHECK-NEXT: linalg.fill
// CHECK-NEXT: tensor.extract
// CHECK-NEXT: tensor.insert
func.func @insert(%x: tensor<8xf32>, %scale: tensor<f32>, %scalar: f32, %i: index) -> tensor<8xf32> {
  %element = tensor.extract %scale[] : tensor<f32>
  %filled = linalg.fill ins(%scalar : f32) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  %y = tensor.insert %element into %filled[%i] : tensor<8xf32>
  return %y : tensor<8xf32>
}
