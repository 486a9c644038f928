// RUN: sluice-opt %s --sluice-outline=target=cpu > %t
// RUN: FileCheck %s --implicit-check-not=linalg. --implicit-check-not=sluice. < %t
// RUN: sluice-opt %t --sluice-outline=target=cpu | diff - %t
// RUN: not sluice-opt %s --sluice-outline=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown target 'z80'

// CHECK-LABEL: func.func @layer
// CHECK-NEXT: call @quantize_kernel(%arg0, %arg1, %arg2)
// CHECK-NEXT: call @scaled_matmul_kernel(%arg1, %arg2, %arg3, %arg5)
// CHECK-NEXT: call @scaled_matmul_kernel(%arg1, %arg2, %arg4, %arg0)
func.func @layer(%x: memref<?x256xf32>, %q: memref<?x256xi8>, %s: memref<?x2xf32>,
                 %w0: memref<256x256xbf16>, %w1: memref<256x256xbf16>, %y: memref<?x256xf32>) {
  sluice.quantize %x block [1, 128] into(%q, %s) : (memref<?x256xf32>, memref<?x256xi8>, memref<?x2xf32>) -> ()
  sluice.scaled_matmul %q scale(%s) block [1, 128], %w0 into(%y)
    : (memref<?x256xi8>, memref<?x2xf32>, memref<256x256xbf16>, memref<?x256xf32>) -> ()
  sluice.scaled_matmul %q scale(%s) block [1, 128], %w1 into(%x)
    : (memref<?x256xi8>, memref<?x2xf32>, memref<256x256xbf16>, memref<?x256xf32>) -> ()
  return
}

// Ops that differ in a constant cannot share a kernel.
// CHECK-LABEL: func.func @fills
// CHECK: call @fill_kernel(%arg0)
// CHECK-NEXT: call @fill_kernel_{{[0-9]+}}(%arg0)
func.func @fills(%x: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  linalg.fill ins(%zero : f32) outs(%x : memref<8xf32>)
  linalg.fill ins(%one : f32) outs(%x : memref<8xf32>)
  return
}

// CHECK-LABEL: func.func @row_sums
// CHECK: call @reduce_kernel
// CHECK-NEXT: call @generic_kernel
func.func @row_sums(%x: memref<?x64xf32>, %sums: memref<?xf32>, %copy: memref<?xf32, strided<[2]>>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x64xf32>) outs(%sums : memref<?xf32>) dimensions = [1]
  memref.copy %sums, %copy : memref<?xf32> to memref<?xf32, strided<[2]>>
  return
}

// CHECK-LABEL: func.func private @quantize_kernel
// CHECK: scf.parallel
// CHECK: arith.maximumf {{.*}} : vector<8xf32>
// CHECK: vector.store {{.*}} vector<8xi8>

// CHECK-LABEL: func.func private @scaled_matmul_kernel
// CHECK: scf.parallel
// CHECK: arith.sitofp {{.*}} : vector<8xi8> to vector<8xf32>
// CHECK: arith.extf {{.*}} : vector<8xbf16> to vector<8xf32>
// CHECK: :12 = scf.for
// CHECK-COUNT-12: vector.fma

// The sum stays in a register, and LLVM may reorder it.
// CHECK-LABEL: func.func private @reduce_kernel
// CHECK: scf.parallel
// CHECK: %[[SUM:.*]] = scf.for {{.*}} iter_args
// CHECK: arith.addf {{.*}} fastmath<reassoc>
// CHECK: memref.store %[[SUM]]
