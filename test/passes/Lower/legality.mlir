// RUN: sluice-opt %s --sluice-lower-host=target=sm_90a --split-input-file --verify-diagnostics

func.func private @peek(%x: memref<f32>) -> f32 {
  // expected-error @below {{the host cannot access this buffer, which on sm_90a is in device memory}}
  %0 = memref.load %x[] : memref<f32>
  return %0 : f32
}

// -----

func.func private @allocate() -> memref<f32> {
  // expected-error @below {{compiled code does not allocate}}
  %0 = memref.alloc() : memref<f32>
  return %0 : memref<f32>
}

// -----

// expected-error @below {{which --sluice-bufferize adds}}
func.func @early() { return }

// -----

// expected-error @below {{the library needs the name 'sluice_library' for itself}}
llvm.func @sluice_library()
