// RUN: sluice-opt %s --split-input-file --verify-diagnostics

sluice_tile.kernel @k ins(%a: memref<?x4x32xf32>, %i: index) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{expected 3 indices, got 2}}
  %p = sluice_tile.copy %a[%l : vector<8xindex>, :] : memref<?x4x32xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x4x32xf32>, %i: index) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{needs a matrix, a row and a column to copy a block}}
  %p = sluice_tile.copy %a[%i, %i, %i] : memref<?x4x32xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x?xf32>, %i: index) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{expected rows of a static size}}
  %p = sluice_tile.copy %a[%l : vector<8xindex>, :] : memref<?x?xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x65536x65536xf32>, %i: index) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{expected rows of a static size, from 1 to 2^27 - 1 elements}}
  %p = sluice_tile.copy %a[%l : vector<8xindex>, :, :] : memref<?x65536x65536xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x32xf32>, %i: index) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{expected lists of 16 indices, got 'vector<8xindex>'}}
  %p = sluice_tile.copy %a[%l : vector<8xindex>, :] : memref<?x32xf32> -> !sluice_tile.pending<16x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<16x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x32xf16>, %i: index) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{expected a tile of 'f16', got 'f32'}}
  %p = sluice_tile.copy %a[%l : vector<8xindex>, :] : memref<?x32xf16> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%i: index) outs(%y: memref<?x32xf32>) warps(1) layouts [] {
  %v = arith.constant dense<0.0> : vector<8x32xf32>
  // expected-error @below {{expected whole dimensions in range and in order}}
  "sluice_tile.scatter"(%v, %y, %i) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>, whole_dims = array<i64: 7>}> : (vector<8x32xf32>, memref<?x32xf32>, index) -> ()
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x32xf32>) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  %v = arith.constant dense<0.0> : vector<8x32xf32>
  // expected-error @below {{must write straight to one of the kernel's `outs`}}
  sluice_tile.scatter %v into %a[%l : vector<8xindex>, :] : vector<8x32xf32>, memref<?x32xf32>
}

// -----

sluice_tile.kernel @k ins(%i: index) outs(%y: memref<?x32xf32>) warps(1) layouts [] {
  %v = arith.constant dense<0.0> : vector<8x32xf32>
  // expected-error @below {{expected one row or one column of 'vector<8x32xf32>', got 'vector<1x1xf32>'}}
  %r = sluice_tile.reduce <add> %v : vector<8x32xf32> -> vector<1x1xf32>
}

// -----

sluice_tile.kernel @k ins(%i: index) outs(%y: memref<?x32xf32>) warps(1) layouts [] {
  %v = arith.constant dense<0.0> : vector<8x32xf32>
  // expected-error @below {{cannot combine 'f32' by maxsi}}
  %r = sluice_tile.reduce <maxsi> %v : vector<8x32xf32> -> vector<8x1xf32>
}

// -----

sluice_tile.kernel @k ins(%x: memref<?x32xf32>) outs() warps(1) layouts [] {
  %l = vector.step : vector<8xindex>
  // expected-error @below {{can multicast a block, but not gathered rows}}
  %p = sluice_tile.copy %x[%l : vector<8xindex>, :] {multicast} : memref<?x32xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}
