// RUN: sluice-opt %s --sluice-outline-tiles --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sluice_tile

// CHECK-COUNT-8: sluice.scaled_matmul

func.func @wide_activations(%a: memref<?x512xbf16>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: sm_90a has no tuned product of bf16 and f8E4M3FN}}
  sluice.scaled_matmul %a, %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xbf16>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @fnuz(%a: memref<?x512xf8E4M3FNUZ>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FNUZ>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: sm_90a has no tuned product of f8E4M3FNUZ}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FNUZ>, memref<?x4xf32>, memref<256x512xf8E4M3FNUZ>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @dynamic_weights(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<?x512xf8E4M3FN>, %sb: memref<?x4xf32>, %c: memref<?x?xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: N and K are not both static}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<?x?xbf16>) -> ()
  return
}

// -----

func.func @no_columns(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<0x512xf8E4M3FN>, %sb: memref<0x4xf32>, %c: memref<?x0xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: it is empty}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<0x512xf8E4M3FN>, memref<0x4xf32>, memref<?x0xbf16>) -> ()
  return
}

// -----

func.func @unaligned(%a: memref<?x100xf8E4M3FN>, %sa: memref<?x1xf32>, %b: memref<256x100xf8E4M3FN>, %sb: memref<2x1xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: rows of K = 100 elements are not a multiple of 16 bytes}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x100xf8E4M3FN>, memref<?x1xf32>, memref<256x100xf8E4M3FN>, memref<2x1xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @shallow_blocks(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x32xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: a block along K is not a multiple of 32 bytes}}
  sluice.scaled_matmul %a scale(%sa) block [1, 16], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x32xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @odd_rows(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: the block along M is neither 1 nor a multiple of 64}}
  sluice.scaled_matmul %a scale(%sa) block [2, 128], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @odd_columns(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<11x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: the block along N is neither 1 nor a multiple of 16}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [24, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<11x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @tile_rows(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{expected 64 or 128 rows, got 96}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 96, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @tile_across_blocks(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{128 rows do not divide the block along M}}
  sluice.scaled_matmul %a scale(%sa) block [64, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 128, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @tile_columns(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{expected a multiple of 16 columns up to 256, got 272}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 128, 272, 128>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @tile_depth(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{expected a depth of at least 32 that divides 128, got 96}}
  sluice.scaled_matmul %a scale(%sa) block [1, 128], %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 128, 128, 96>}
      : (memref<?x512xf8E4M3FN>, memref<?x4xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}
