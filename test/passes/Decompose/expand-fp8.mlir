// RUN: sluice-opt %s --sluice-expand-fp8 | FileCheck %s --check-prefixes=CHECK,PORTABLE
// RUN: sluice-opt %s --sluice-expand-fp8=target=sm_90a | FileCheck %s --check-prefixes=CHECK,NVIDIA

// CHECK-LABEL: @vectors
// CHECK-NOT: {{extf|truncf|scf\.|nvvm\.}}
// CHECK: arith.bitcast %arg0 : vector<2x8xf8E4M3FN> to vector<2x8xi8>
// CHECK-NOT: {{extf|truncf|scf\.|nvvm\.}}
// CHECK: %[[RESULT:.*]] = arith.bitcast %{{.*}} : vector<2x8xi16> to vector<2x8xbf16>
// CHECK-NEXT: return %[[RESULT]]
func.func @vectors(%x: vector<2x8xf8E4M3FN>) -> vector<2x8xbf16> {
  %y = arith.extf %x : vector<2x8xf8E4M3FN> to vector<2x8xbf16>
  return %y : vector<2x8xbf16>
}

// CHECK-LABEL: @arithmetic
// CHECK: math.sqrt %{{.*}} : f32
// CHECK: arith.cmpf olt, %{{.*}} : f32
func.func @arithmetic(%x: f8E5M2FNUZ) -> i1 {
  %root = math.sqrt %x : f8E5M2FNUZ
  %less = arith.cmpf olt, %root, %x : f8E5M2FNUZ
  return %less : i1
}

// CHECK-LABEL: @left_alone
// CHECK-NEXT: arith.extf %arg0 : tensor<4xf8E5M2> to tensor<4xf32>
// CHECK-NEXT: arith.extf %arg1 : f32 to f64
func.func @left_alone(%x: tensor<4xf8E5M2>, %y: f32) -> (tensor<4xf32>, f64) {
  %0 = arith.extf %x : tensor<4xf8E5M2> to tensor<4xf32>
  %1 = arith.extf %y : f32 to f64
  return %0, %1 : tensor<4xf32>, f64
}

gpu.module @kernels {
  // CHECK-LABEL: @native
  // PORTABLE-NOT: nvvm.
  // NVIDIA-COUNT-2: nvvm.convert.f8x2.to.f16x2 {{.*}}(f8E4M3FN)
  // NVIDIA-COUNT-2: nvvm.convert.f32x2.to.f8x2 {{.*}}(f8E5M2)
  // CHECK: arith.truncf %{{.*}} : vector<4xf32> to vector<4xbf16>
  func.func @native(%x: vector<4xf8E4M3FN>) -> (vector<4xf8E5M2>, vector<4xbf16>) {
    %wide = arith.extf %x : vector<4xf8E4M3FN> to vector<4xf32>
    %0 = arith.truncf %wide : vector<4xf32> to vector<4xf8E5M2>
    %1 = arith.truncf %wide : vector<4xf32> to vector<4xbf16>
    return %0, %1 : vector<4xf8E5M2>, vector<4xbf16>
  }

  // The instruction saturates, which needs no mending if nothing can overflow.
  // CHECK-LABEL: @clamped
  // NVIDIA: nvvm.convert.f32x2.to.f8x2
  // NVIDIA-NOT: arith.cmpi
  // NVIDIA: nvvm.convert.f32x2.to.f8x2
  // NVIDIA: arith.cmpi
  // NVIDIA: nvvm.convert.f32x2.to.f8x2
  // NVIDIA: arith.cmpi
  func.func @clamped(%x: f32) -> (f8E4M3FN, f8E4M3FN, f8E4M3FN) {
    %least = arith.constant -448.0 : f32
    %most = arith.constant 448.0 : f32
    %more = arith.constant 500.0 : f32
    %floored = arith.maximumf %x, %least : f32
    %above = arith.cmpf ugt, %floored, %most : f32
    %within = arith.select %above, %most, %floored : f32
    %beyond = arith.minimumf %floored, %more : f32
    %0 = arith.truncf %within : f32 to f8E4M3FN
    %1 = arith.truncf %floored : f32 to f8E4M3FN
    %2 = arith.truncf %beyond : f32 to f8E4M3FN
    return %0, %1, %2 : f8E4M3FN, f8E4M3FN, f8E4M3FN
  }

  // Nor does it need a clamp to its own range, unless that replaces NaN.
  // CHECK-LABEL: @saturated
  // NVIDIA-SAME: (%[[X:.*]]: f32)
  // NVIDIA: %[[NUMBER:.*]] = arith.minnumf
  // NVIDIA: nvvm.convert.f32x2.to.f8x2 %[[X]], %[[X]]
  // NVIDIA: nvvm.convert.f32x2.to.f8x2 %[[NUMBER]], %[[NUMBER]]
  func.func @saturated(%x: f32) -> (f8E4M3FN, f8E4M3FN) {
    %least = arith.constant -448.0 : f32
    %most = arith.constant 448.0 : f32
    %floored = arith.maximumf %x, %least : f32
    %within = arith.minimumf %floored, %most : f32
    %number = arith.minnumf %floored, %most : f32
    %0 = arith.truncf %within : f32 to f8E4M3FN
    %1 = arith.truncf %number : f32 to f8E4M3FN
    return %0, %1 : f8E4M3FN, f8E4M3FN
  }

  // The chip has no instruction for another flavour, source or rounding mode.
  // CHECK-LABEL: @not_native
  // CHECK-NOT: {{nvvm\.|truncf}}
  func.func @not_native(%x: f32, %y: f64) -> (f8E4M3FNUZ, f8E4M3FN, f8E4M3FN) {
    %0 = arith.truncf %x : f32 to f8E4M3FNUZ
    %1 = arith.truncf %y : f64 to f8E4M3FN
    %2 = arith.truncf %x toward_zero : f32 to f8E4M3FN
    return %0, %1, %2 : f8E4M3FNUZ, f8E4M3FN, f8E4M3FN
  }
}
