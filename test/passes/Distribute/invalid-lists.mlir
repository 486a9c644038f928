// RUN: sluice-opt %s --sluice-distribute --split-input-file --verify-diagnostics

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  // expected-error @below {{expected a list of at most 4096 elements}}
  %l = vector.step : vector<4097xindex>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  // expected-error @below {{has elements that no register holds: 'f128'}}
  %l = ub.poison : vector<4xf128>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  %l = vector.step : vector<48xindex>
  // expected-error @below {{expected a multiple of 32 elements on sm_90a}}
  %s = sluice_tile.prefix_sum %l : vector<48xindex>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  // expected-error @below {{takes no list: use vector.gather or sluice_tile.scatter}}
  %v = vector.transfer_read %a[%i, %i], %x : memref<?x64xf32>, vector<32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  %l = vector.broadcast %x : f32 to vector<32xf32>
  // expected-error @below {{would move elements between lanes}}
  %v = vector.shape_cast %l : vector<32xf32> to vector<2x16xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  %v = vector.broadcast %x : f32 to vector<16x1xf32>
  // expected-error @below {{would move elements between lanes}}
  %l = vector.shape_cast %v : vector<16x1xf32> to vector<16xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(2) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 2 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [2 by [0, 16]]>] {
  %v = vector.broadcast %x : f32 to vector<16x32xf32>
  // expected-error @below {{would combine the elements of several warps}}
  %r = sluice_tile.reduce <add> %v : vector<16x32xf32> -> vector<16x1xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs(%y: memref<?x64xf32>) warps(1) layouts [#sluice_tile.layout<registers = [], lanes = [16 by [1, 0], 2 by [0, 1]], warps = []>, #sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  %v = vector.broadcast %x : f32 to vector<16x32xf32>
  // expected-error @below {{has a result whose layout is not its source's}}
  %r = sluice_tile.reduce <add> %v : vector<16x32xf32> -> vector<16x1xf32>
}

// -----

sluice_tile.kernel @k ins() outs(%y: memref<?x32xi1>) warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  %l = vector.step : vector<16xindex>
  %v = arith.constant dense<true> : vector<16x32xi1>
  // expected-error @below {{needs elements of 8, 16, 32 or 64 bits}}
  sluice_tile.scatter %v into %y[%l : vector<16xindex>, :] : vector<16x32xi1>, memref<?x32xi1>
}

// -----

sluice_tile.kernel @k ins(%b: memref<?x32xf16>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>] {
  %c0 = arith.constant 0 : index
  %a = arith.constant dense<0.0> : vector<16x32xf16>
  %p = sluice_tile.copy %b[%i, %c0] : memref<?x32xf16> -> !sluice_tile.pending<32x32xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x32xf16>
  // expected-error @below {{has a form that needs the portable schedule}}
  %c = sluice_tile.mma %a, %t  : vector<16x32xf16>, !sluice_tile.shared<32x32xf16> -> vector<16x32xf32>
}

// -----

sluice_tile.kernel @k portable ins(%b: memref<?x?xf16>, %s: memref<?x?xf32>, %i: index, %k: i32) outs() warps(1) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 4 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>, #sluice_tile.layout<registers = [32 by [0, 1]], lanes = [16 by [1, 0], 2 by [0, 32]], warps = []>] {
  %a = arith.constant dense<0.0> : vector<16x64xf16>
  %p = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<32x64xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x64xf16>
  // expected-error @below {{expected its left operand to have whole rows in the lanes that hold them in the result}}
  %c = sluice_tile.mma %a, %t  : vector<16x64xf16>, !sluice_tile.shared<32x64xf16> -> vector<16x32xf32>
}
