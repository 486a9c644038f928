// REQUIRES: ptxas
// RUN: sluice-opt %s --sluice-lower-kernels=target=sm_89 \
// RUN:   --sluice-compile-kernels=target=sm_89 --verify-diagnostics
// RUN: sluice-opt %s --sluice-lower-kernels=target=sm_80 --sluice-compile-kernels=target=sm_80 -o %t

// What ptxas reports for a kernel counts with what its launch asks for.
!shared = memref<256xindex, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @large(%i: index, %out: memref<index>) workgroup(%shared: !shared) kernel {
      %lane = gpu.thread_id x
      memref.store %lane, %shared[%lane] : !shared
      gpu.barrier
      %y = memref.load %shared[%i] : !shared
      memref.store %y, %out[] : memref<index>
      gpu.return
    }
  }
  func.func @main(%n: index, %out: memref<index>) {
    %all = arith.constant 101376 : i32
    // expected-error @below {{'large' needs 103424 bytes of shared memory, but sm_89 has 101376}}
    gpu.launch_func @kernels::@large blocks in (%n, %n, %n) threads in (%n, %n, %n)
      dynamic_shared_memory_size %all args(%n : index, %out : memref<index>)
    return
  }
}
