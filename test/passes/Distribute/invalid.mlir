// RUN: sluice-opt %s --sluice-distribute --split-input-file --verify-diagnostics

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs() warps(1) layouts [] {
  // expected-error @below {{has no layout for 'vector<2x32xf32>'}}
  %v = vector.transfer_read %a[%i, %i], %x : memref<?x64xf32>, vector<2x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs() warps(1) layouts [#sluice_tile.layout<registers = [], lanes = [32 by [0, 1], 2 by [1, 0]], warps = []>] {
  // expected-error @below {{has a layout for 64 lanes, but sm_90a has 32}}
  %v = vector.transfer_read %a[%i, %i], %x : memref<?x64xf32>, vector<2x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{needs a column that is visibly a multiple of 4}}
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x32xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{moves rows of 32, 64 or 128 bytes, got 256}}
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf32> -> !sluice_tile.pending<8x64xf32>
  %t = sluice_tile.wait %p : !sluice_tile.pending<8x64xf32>
}

// -----

// expected-error @below {{needs 262272 bytes of shared memory, but sm_90a has 232448}}
sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  %q = sluice_tile.ring slots(8) : !sluice_tile.queue<256x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xi8>) outs() warps(4) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>] {
  %i = arith.constant 0 : index
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xi8> -> !sluice_tile.pending<64x64xi8>
  %t = sluice_tile.wait %p : !sluice_tile.pending<64x64xi8>
  // expected-error @below {{cannot multiply 'i8' and 'i8' on sm_90a}}
  %c = sluice_tile.mma %t, %t : !sluice_tile.shared<64x64xi8>, !sluice_tile.shared<64x64xi8> -> vector<64x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf16>) outs() warps(4) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>] {
  %i = arith.constant 0 : index
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf16> -> !sluice_tile.pending<32x64xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<32x64xf16>
  // expected-error @below {{expected a multiple of 64 rows}}
  %c = sluice_tile.mma %t, %t : !sluice_tile.shared<32x64xf16>, !sluice_tile.shared<32x64xf16> -> vector<32x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf16>) outs() warps(4) layouts [#sluice_tile.layout<registers = [2 by [0, 32], 16 by [1, 0]], lanes = [32 by [0, 1]], warps = [4 by [16, 0]]>] {
  %i = arith.constant 0 : index
  %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf16> -> !sluice_tile.pending<64x64xf16>
  %t = sluice_tile.wait %p : !sluice_tile.pending<64x64xf16>
  // expected-error @below {{expected its result to have #sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]]}}
  %c = sluice_tile.mma %t, %t : !sluice_tile.shared<64x64xf16>, !sluice_tile.shared<64x64xf16> -> vector<64x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf16>) outs() warps(5) layouts [] {
  sluice_tile.role "first" warps(1) layouts [] { ^body: }
  // expected-error @below {{its first warp must be a multiple of 4, got 1}}
  sluice_tile.role "second" warps(4) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>] {
    %i = arith.constant 0 : index
    %p = sluice_tile.copy %a[%i, %i] : memref<?x64xf16> -> !sluice_tile.pending<64x64xf16>
    %t = sluice_tile.wait %p : !sluice_tile.pending<64x64xf16>
    %c = sluice_tile.mma %t, %t : !sluice_tile.shared<64x64xf16>, !sluice_tile.shared<64x64xf16> -> vector<64x64xf32>
  }
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs() warps(1) layouts [#sluice_tile.layout<registers = [2 by [1, 0]], lanes = [32 by [0, 1]], warps = []>] {
  %v = vector.transfer_read %a[%i, %i], %x : memref<?x64xf32>, vector<2x32xf32>
  // expected-error @below {{would move elements between lanes}}
  %s = vector.extract_strided_slice %v {offsets = [0, 16], sizes = [2, 16], strides = [1, 1]} : vector<2x32xf32> to vector<2x16xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs() warps(1) layouts [#sluice_tile.layout<registers = [2 by [1, 0]], lanes = [32 by [0, 1]], warps = []>] {
  %v = vector.transfer_read %a[%i, %i], %x : memref<?x64xf32>, vector<2x32xf32>
  // expected-error @below {{needs a list or a 1x1 tile}}
  %e = vector.extract %v[0, 0] : f32 from vector<2x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index, %x: f32) outs() warps(1) layouts [#sluice_tile.layout<registers = [2 by [1, 0]], lanes = [32 by [0, 1]], warps = []>] {
  %m = arith.constant dense<true> : vector<2x32xi1>
  // expected-error @below {{must have no mask}}
  %v = vector.transfer_read %a[%i, %i], %x, %m : memref<?x64xf32>, vector<2x32xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [#sluice_tile.layout<registers = [2 by [1, 0]], lanes = [32 by [0, 1]], warps = []>] {
  // expected-error @below {{must be a splat}}
  %v = arith.constant dense<[[1.0], [2.0]]> : vector<2x1xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{is not supported in a tile kernel}}
  %t = gpu.thread_id x
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xf32>, %i: index) outs() warps(1) layouts [] {
  // expected-error @below {{is not supported in a tile kernel}}
  gpu.barrier
}

// -----

sluice_tile.kernel @k ins() outs() warps(1) layouts [] {
  // expected-error @below {{is not supported in a tile kernel}}
  %id = nvvm.read.ptx.sreg.ctaid.x : i32
}

// -----

sluice_tile.kernel @k ins(%a: memref<8xf32>) outs() warps(1) layouts [] {}
func.func @f(%n: index, %a: tensor<8xf32>) {
  // expected-error @below {{must be bufferized before its kernel is distributed}}
  sluice_tile.launch @k workgroups(%n) ins(%a : tensor<8xf32>)
  return
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x15xbf16>, %b: memref<?x16xbf16>, %i: index) outs() warps(1) layouts [] {
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<32x16xbf16>
  sluice_tile.role "load" warps(1) layouts [] {
    %rows = vector.step : vector<32xindex>
    // expected-error @below {{a role gathers only runs of a multiple of 4 bytes, into rows of a multiple of 32}}
    sluice_tile.fill %q from %a[%rows : vector<32xindex>, :] : !sluice_tile.queue<32x16xbf16>, memref<?x15xbf16>
    %t = sluice_tile.wait %q : !sluice_tile.queue<32x16xbf16>
    sluice_tile.release %t : !sluice_tile.shared<32x16xbf16>
  }
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x16xbf16>, %i: index) outs() warps(1) layouts [] {
  %q:2 = sluice_tile.ring slots(1) : !sluice_tile.queue<32x16xbf16>, !sluice_tile.queue<32x16xbf16>
  sluice_tile.role "load" warps(1) layouts [] {
    %rows = vector.step : vector<32xindex>
    sluice_tile.fill %q#0 from %a[%rows : vector<32xindex>, :] : !sluice_tile.queue<32x16xbf16>, memref<?x16xbf16>
    // expected-error @below {{roles cannot both gather rows and copy blocks}}
    sluice_tile.fill %q#1 from %a[%i, %i] : !sluice_tile.queue<32x16xbf16>, memref<?x16xbf16>
    %t:2 = sluice_tile.wait %q#0, %q#1 : !sluice_tile.queue<32x16xbf16>, !sluice_tile.queue<32x16xbf16>
    sluice_tile.release %t#0, %t#1 : !sluice_tile.shared<32x16xbf16>, !sluice_tile.shared<32x16xbf16>
  }
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xbf16>, %i: index) outs(%y: memref<?x64xbf16>) warps(3) layouts [] {
  %c0 = arith.constant 0 : index
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<8x64xbf16>
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %a[%i, %c0] : !sluice_tile.queue<8x64xbf16>, memref<?x64xbf16>
  }
  sluice_tile.role "store" warps(2) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<8x64xbf16>
    // expected-error @below {{needs a role of one warp}}
    sluice_tile.store %t into %y[%i, %c0] : !sluice_tile.shared<8x64xbf16>, memref<?x64xbf16>
    sluice_tile.release %t : !sluice_tile.shared<8x64xbf16>
  }
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x64xbf16>, %i: index) outs(%y: memref<?x64xbf16>) warps(2) layouts [] {
  %c0 = arith.constant 0 : index
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<8x64xbf16>
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %a[%i, %c0] : !sluice_tile.queue<8x64xbf16>, memref<?x64xbf16>
  }
  sluice_tile.role "store" warps(1) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<8x64xbf16>
    // expected-error @below {{a store needs a column that is visibly a multiple of 8}}
    sluice_tile.store %t into %y[%i, %i] : !sluice_tile.shared<8x64xbf16>, memref<?x64xbf16>
    sluice_tile.release %t : !sluice_tile.shared<8x64xbf16>
  }
}
