// RUN: sluice-opt %s --sluice-outline=target=sm_90a --split-input-file --verify-diagnostics > %t
// RUN: FileCheck %s --implicit-check-not=linalg. --implicit-check-not=sluice. < %t
// RUN: sluice-opt %t --sluice-outline=target=sm_90a --split-input-file | diff - %t

// The grid is neither empty nor too large, whatever the sizes.
// CHECK-LABEL: func.func @blocks_of_a_row
// CHECK: %[[CAPPED:.*]] = arith.minui %{{.*}}, %c65536
// CHECK: %[[GRID:.*]] = arith.maxui %[[CAPPED]], %c1
// CHECK: gpu.launch_func @plain_kernels::@quantize_kernel_0 blocks in (%[[GRID]],
// CHECK: gpu.func @quantize_kernel_0({{.*}}) kernel attributes {known_block_size = array<i32: 256, 1, 1>}
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK-NOT: gpu.barrier
func.func @blocks_of_a_row(%x: memref<?x256xbf16>, %q: memref<?x256xf8E4M3FN>, %s: memref<?x2xf32>) {
  // expected-remark@+1 {{'sluice.quantize' has no tuned kernel for sm_90a; using a plain one}}
  sluice.quantize %x block [1, 128] into(%q, %s) : (memref<?x256xbf16>, memref<?x256xf8E4M3FN>, memref<?x2xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @one_large_block
// CHECK: gpu.func {{.*}} workgroup({{.*}} memref<32xf32, #gpu.address_space<workgroup>>) {{.*}} 1024, 1, 1
// CHECK-COUNT-2: gpu.barrier
func.func @one_large_block(%x: memref<?x256xf32>, %q: memref<?x256xi8>, %s: memref<1x1xf8E8M0FNU>) {
  // expected-remark@+1 {{no tuned kernel}}
  sluice.quantize %x block [-1, -1] into(%q, %s) : (memref<?x256xf32>, memref<?x256xi8>, memref<1x1xf8E8M0FNU>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @products
// CHECK: gpu.launch_func @plain_kernels::@scaled_matmul_kernel_0
// CHECK: gpu.launch_func @plain_kernels::@scaled_matmul_kernel_0
// CHECK: gpu.launch_func @plain_kernels::@matmul_kernel_1
// CHECK: gpu.launch_func @plain_kernels::@generic_kernel_2
func.func @products(%a: memref<9x9xf32>, %b: memref<9x9xf32>, %c: memref<9x9xf32>) {
  sluice.scaled_matmul %a, %b into(%c) : (memref<9x9xf32>, memref<9x9xf32>, memref<9x9xf32>) -> ()
  sluice.scaled_matmul %c, %b into(%a) : (memref<9x9xf32>, memref<9x9xf32>, memref<9x9xf32>) -> ()
  // expected-remark@+1 {{'linalg.matmul' has no tuned kernel for sm_90a}}
  linalg.matmul ins(%a, %b : memref<9x9xf32>, memref<9x9xf32>) outs(%c : memref<9x9xf32>)
  memref.copy %c, %a : memref<9x9xf32> to memref<9x9xf32>
  return
}
