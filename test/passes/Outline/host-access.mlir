// RUN: sluice-opt %s --sluice-outline=target=sm_90a --split-input-file --verify-diagnostics | FileCheck %s

// The view stays on the host. The rest shares one kernel.
// CHECK-LABEL: func.func @scalar_code
// CHECK-NOT: memref.load
// CHECK: %[[VIEW:.*]] = memref.subview
// CHECK-NOT: memref.store
// CHECK: gpu.launch_func {{.*}} args(%arg0 : {{.*}}, %arg2 : f32, %[[VIEW]] :
// CHECK-NEXT: return
// CHECK: gpu.func @serial_kernel_0
// CHECK: memref.load
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: memref.store
func.func @scalar_code(%x: memref<f32>, %y: memref<4xf32>, %factor: f32) {
  %value = memref.load %x[] : memref<f32>
  %product = arith.mulf %value, %factor : f32
  %view = memref.subview %y[1] [1] [1] : memref<4xf32> to memref<f32, strided<[], offset: 1>>
  memref.store %product, %view[] : memref<f32, strided<[], offset: 1>>
  return
}

// -----

// A loop that launches kernels stays on the host; one over elements does not.
// CHECK-LABEL: func.func @loops
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: gpu.launch_func @plain_kernels::@fill_kernel_0
// CHECK-NOT: scf.for
// CHECK: gpu.launch_func @plain_kernels::@serial_kernel_1
// CHECK: gpu.func @serial_kernel_1
// CHECK: scf.for
// CHECK-NEXT: memref.store
func.func @loops(%x: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    linalg.fill ins(%i : index) outs(%x : memref<?xindex>)
    // expected-remark@+1 {{this loop over elements runs on one GPU thread}}
    scf.for %j = %c0 to %i step %c1 {
      memref.store %j, %x[%j] : memref<?xindex>
    }
  }
  return
}

// -----

func.func @branch_on_an_element(%flag: memref<i1>, %x: memref<4xf32>, %value: f32) {
  // expected-error@+1 {{the host cannot wait for a value that is read from a tensor on the GPU}}
  %condition = memref.load %flag[] : memref<i1>
  // expected-note@+1 {{'scf.if' runs on the host}}
  scf.if %condition {
    linalg.fill ins(%value : f32) outs(%x : memref<4xf32>)
  }
  return
}

// -----

func.func @return_an_element(%x: memref<f32>) -> f32 {
  // expected-error@+1 {{the host cannot wait}}
  %value = memref.load %x[] : memref<f32>
  // expected-note@+1 {{'func.return' runs on the host}}
  return %value : f32
}
