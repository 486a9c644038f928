// RUN: sluice-opt %s --sluice-lower=target=cpu --split-input-file --verify-diagnostics

// expected-error @below {{'gpu.module' needs a GPU, but the target is cpu}}
gpu.module @kernels {
}

// -----

func.func @main(%x: f32) -> f32 {
  // expected-error @below {{cannot compile 'complex.create' of type}}
  %z = complex.create %x, %x : complex<f32>
  %0 = complex.abs %z : complex<f32>
  return %0 : f32
}

// -----

func.func @main() -> tensor<4xf32> {
  // expected-error @below {{the file has no data for the resource 'elided'}}
  %0 = arith.constant dense_resource<elided> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main() -> tensor<4xf32> {
  // expected-error @below {{its type takes 16 bytes, but it has 4}}
  %0 = arith.constant dense_resource<short> : tensor<4xf32>
  return %0 : tensor<4xf32>
}
{-# dialect_resources: { builtin: { short: "0x040000000000803F" } } #-}

// -----

// expected-error @below {{a global that is mutable}}
memref.global "private" @state : memref<4xf32> = dense<0.0>
func.func @main() -> memref<4xf32> {
  %0 = memref.get_global @state : memref<4xf32>
  return %0 : memref<4xf32>
}

// -----

// expected-error @below {{cannot compile a module within a module}}
module @inner {
  func.func @f() { return }
}
func.func @main() { return }
