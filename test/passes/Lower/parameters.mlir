// RUN: sluice-opt %s --sluice-lower-kernels=target=sm_90a | FileCheck %s
// RUN: sluice-opt %s --sluice-lower-kernels=target=sm_90a \
// RUN:   | sluice-opt --sluice-lower-kernels=target=sm_90a | FileCheck %s

module attributes {gpu.container_module} {
  gpu.module @kernels attributes {sluice.chip = "sm_90a"} {
    // Of the descriptor, only the aligned pointer and the dynamic size remain.
    // CHECK: llvm.func @launched(%{{[^:]*}}: !llvm.ptr, %{{[^:]*}}: i64)
    gpu.func @launched(%unused: f32, %x: memref<?x4xi64>) kernel {
      %c0 = arith.constant 0 : index
      %rows = memref.dim %x, %c0 : memref<?x4xi64>
      %number = arith.index_cast %rows : index to i64
      memref.store %number, %x[%c0, %c0] : memref<?x4xi64>
      gpu.return
    }
  }
  gpu.module @own {
    // A kernel that was written by hand keeps its signature.
    // CHECK: llvm.func @by_hand(%{{[^:]*}}: f32)
    gpu.func @by_hand(%unused: f32) kernel {
      gpu.return
    }
  }
  // CHECK: gpu.launch_func {{.*}} sluice.dropped_parameters = array<i32: 0, 1, 3, 5, 6, 7>
  func.func @main(%f: f32, %x: memref<?x4xi64>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@launched blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%f : f32, %x : memref<?x4xi64>)
    gpu.launch_func @own::@by_hand blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%f : f32)
    return
  }
}
