// RUN: sluice-compile %s --target=sm_90a --emit=ptx -o - | FileCheck %s

// CHECK: .entry f_kernel(
// CHECK: st.global
func.func @f(%x: memref<?xf32>) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %y = memref.alloc(%n) : memref<?xf32>
  gpu.launch blocks(%i, %j, %k) in (%a = %n, %b = %c1, %c = %c1) threads(%l, %m, %o) in (%d = %c1, %e = %c1, %f = %c1) {
    %v = memref.load %x[%i] : memref<?xf32>
    %w = math.exp %v : f32
    memref.store %w, %y[%i] : memref<?xf32>
    gpu.terminator
  }
  return %y : memref<?xf32>
}
