// RUN: sluice-opt %s --sluice-outline-tiles --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sluice_tile

// CHECK-COUNT-6: sluice.scaled_matmul

func.func @floats(%a: memref<?x512xf32>, %b: memref<256x512xf32>, %c: memref<?x256xf32>) {
  // expected-remark @below {{this matmul runs as a plain kernel: sm_90a has no tuned product of f32 and f32}}
  sluice.scaled_matmul %a, %b into(%c) : (memref<?x512xf32>, memref<256x512xf32>, memref<?x256xf32>) -> ()
  return
}

// -----

func.func @both_halves(%a: memref<?x512xbf16>, %b: memref<256x512xf16>, %c: memref<?x256xf32>) {
  // expected-remark @below {{this matmul runs as a plain kernel: sm_90a has no tuned product of bf16 and f16}}
  sluice.scaled_matmul %a, %b into(%c) : (memref<?x512xbf16>, memref<256x512xf16>, memref<?x256xf32>) -> ()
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

func.func @shallow_blocks(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x32xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: a block along K is not a multiple of 32}}
  sluice.scaled_matmul %a scale(%sa) block [1, 16], %b scale(%sb) block [128, 128] into(%c)
      : (memref<?x512xf8E4M3FN>, memref<?x32xf32>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @odd_rows(%a: memref<?x512xf8E4M3FN>, %sa: memref<?x4xf32>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-remark @below {{this matmul runs as a plain kernel: the block along M is neither 1 nor a multiple of 16}}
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
  // expected-error @below {{expected 8, 16, 32, 64 or 128 rows, got 96; the portable schedule, which --disable=tma selects, can}}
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

// -----

func.func @swapped_columns(%a: memref<?x512xf8E4M3FN>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{expected 64 or 128 columns beside 8 rows, got 32}}
  sluice.scaled_matmul %a, %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 8, 32, 128>}
      : (memref<?x512xf8E4M3FN>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @swapped_across_blocks(%a: memref<?x512xf8E4M3FN>, %b: memref<256x512xf8E4M3FN>, %sb: memref<4x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{128 columns do not divide the block along N}}
  sluice.scaled_matmul %a, %b scale(%sb) block [64, 128] into(%c) {tile = array<i64: 8, 128, 128>}
      : (memref<?x512xf8E4M3FN>, memref<256x512xf8E4M3FN>, memref<4x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @uneven_parts(%a: memref<?x512xf8E4M3FN>, %b: memref<256x512xf8E4M3FN>, %sb: memref<2x4xf32>, %c: memref<?x256xbf16>) {
  // expected-error @below {{expected a depth of up to 8 parts of 128, which divide the 4 parts of K, got 384}}
  sluice.scaled_matmul %a, %b scale(%sb) block [128, 128] into(%c) {tile = array<i64: 8, 64, 384>}
      : (memref<?x512xf8E4M3FN>, memref<256x512xf8E4M3FN>, memref<2x4xf32>, memref<?x256xbf16>) -> ()
  return
}

// -----

func.func @portable_sides(%a: memref<?x512xi8>, %b: memref<256x512xi8>, %c: memref<?x256xf32>) {
  // expected-error @below {{expected rows and columns that are multiples of 16 up to 256, got 24}}
  sluice.scaled_matmul %a, %b into(%c) {tile = array<i64: 24, 128, 128>}
      : (memref<?x512xi8>, memref<256x512xi8>, memref<?x256xf32>) -> ()
  return
}

// -----

func.func @portable_sums(%a: memref<?x512xi8>, %b: memref<256x512xi8>, %c: memref<?x256xf32>) {
  // expected-error @below {{a lane would hold more than 128 of its 256 x 256 sums}}
  sluice.scaled_matmul %a, %b into(%c) {tile = array<i64: 256, 256, 128>}
      : (memref<?x512xi8>, memref<256x512xi8>, memref<?x256xf32>) -> ()
  return
}

// -----

func.func @portable_depth(%a: memref<?x512xi8>, %b: memref<256x512xi8>, %c: memref<?x256xf32>) {
  // expected-error @below {{expected a depth of at least 32 that divides 128, got 16}}
  sluice.scaled_matmul %a, %b into(%c) {tile = array<i64: 64, 64, 16>}
      : (memref<?x512xi8>, memref<256x512xi8>, memref<?x256xf32>) -> ()
  return
}
