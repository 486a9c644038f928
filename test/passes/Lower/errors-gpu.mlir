// RUN: sluice-opt %s --sluice-lower=target=sm_90a --split-input-file \
// RUN:   --verify-diagnostics=only-expected

func.func @main(%x: tensor<4xf64>) -> tensor<4xf64> {
  // expected-error @below {{cannot compile 'math.exp' of type '(f64) -> f64' in a GPU kernel for sm_90a}}
  %0 = math.exp %x : tensor<4xf64>
  return %0 : tensor<4xf64>
}

// -----

func.func private @loop_for_the_cpu(%x: f32, %out: memref<f32>) {
  memref.store %x, %out[] : memref<f32>
  return
}
func.func @main(%x: f32, %out: memref<f32>, %workspace: memref<?xi8>)
    attributes {sluice.shapes = @shapes, sluice.signature = (f32) -> f32} {
  // expected-error @below {{this IR has kernels for the CPU}}
  call @loop_for_the_cpu(%x, %out) : (f32, memref<f32>) -> ()
  return
}
func.func private @shapes() -> index {
  %c0 = arith.constant 0 : index
  return %c0 : index
}

// -----

// expected-error @below {{these kernels were compiled for #nvvm.target<chip = "sm_80">}}
gpu.binary @kernels [#gpu.object<#nvvm.target<chip = "sm_80">, assembly = "">]

// -----

gpu.module @kernels {
  gpu.func @other_vendor() kernel {
    // expected-error @below {{this 'rocdl.s.barrier' needs an AMD GPU, but the target is sm_90a}}
    rocdl.s.barrier
    gpu.return
  }
}

// -----

// LLVM would end the process.
gpu.module @kernels {
  gpu.func @newer_chip() kernel {
    // expected-error @below {{LLVM cannot generate code for sm_90a: Cannot select}}
    nvvm.tcgen05.relinquish_alloc_permit
    gpu.return
  }
}
