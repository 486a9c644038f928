// RUN: sluice-opt %s --split-input-file --verify-diagnostics

sluice_tile.kernel @k ins(%b: memref<?x?xf16>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [] {
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<4x100xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<4x100xf16>
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{expected rows of whole runs of 8, got 100}}
  %c = sluice_tile.mma %a, %t depth_major 8 : vector<16x32xf16>, !sluice_tile.shared<4x100xf16> -> vector<16x32xf32>
}

// -----

sluice_tile.kernel @k ins(%b: memref<?x?xf16>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [] {
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<2x256xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<2x256xf16>
  // expected-error @below {{expected tiles of one depth, got 32 and 16}}
  %c = sluice_tile.mma %a, %t depth_major 8 : vector<16x32xf16>, !sluice_tile.shared<2x256xf16> -> vector<16x32xf32>
}

// -----

sluice_tile.kernel @k ins(%b: memref<?x?xf16>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [] {
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<32x32xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x32xf16>
  // expected-error @below {{expected two depths: the first and the end}}
  %c = sluice_tile.mma %a, %t depths(%k) : vector<16x32xf16>, !sluice_tile.shared<32x32xf16> -> vector<16x32xf32>
}

// -----

sluice_tile.kernel @k ins(%b: memref<?x?xi8>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [] {
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xi8> -> !sluice_tile.pending<32x32xi8>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x32xi8>
  // expected-error @below {{needs both a scale and its block, or neither}}
  %c = sluice_tile.mma %a, %t {block = 16} : vector<16x32xf16>, !sluice_tile.shared<32x32xi8> -> vector<16x32xf32>
}

// -----

sluice_tile.kernel @k ins(%b: memref<?x?xf16>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [] {
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<32x32xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x32xf16>
  %q = sluice_tile.copy %s[%i, %i] : memref<?x?xf32> -> !sluice_tile.pending<32x2xf32>
  %u = sluice_tile.wait %q : !sluice_tile.pending<32x2xf32>
  // expected-error @below {{scales only 8-bit elements, and only by floats}}
  %c = sluice_tile.mma %a, %t scale(%u : !sluice_tile.shared<32x2xf32>) block 16 : vector<16x32xf16>, !sluice_tile.shared<32x32xf16> -> vector<16x32xf32>
}

// -----

sluice_tile.kernel @k ins(%b: memref<?x?xi8>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [] {
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xi8> -> !sluice_tile.pending<32x32xi8>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x32xi8>
  %q = sluice_tile.copy %s[%i, %i] : memref<?x?xf32> -> !sluice_tile.pending<32x2xf32>
  %u = sluice_tile.wait %q : !sluice_tile.pending<32x2xf32>
  // expected-error @below {{expected 32 rows of at least 4 scales}}
  %c = sluice_tile.mma %a, %t scale(%u : !sluice_tile.shared<32x2xf32>) block 8 : vector<16x32xf16>, !sluice_tile.shared<32x32xi8> -> vector<16x32xf32>
}
