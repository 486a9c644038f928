// RUN: sluice-opt %s --sluice-distribute=target=gfx1250 --split-input-file --verify-diagnostics

sluice_tile.kernel @k ins(%a: memref<?x?xbf16>, %b: memref<?x?xf16>, %i: index) outs() warps(4) layouts [#sluice_tile.layout<registers = [8 by [0, 1], 4 by [0, 16]], lanes = [16 by [1, 0], 2 by [0, 8]], warps = [4 by [16, 0]]>] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x?xbf16> -> !sluice_tile.pending<64x32xbf16>
  %q = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<64x32xf16>
  %x, %y = sluice_tile.wait %p, %q : !sluice_tile.pending<64x32xbf16>, !sluice_tile.pending<64x32xf16>
  // expected-error @below {{cannot multiply 'bf16' and 'f16' to a depth of 32 on gfx1250}}
  %c = sluice_tile.mma %x, %y : !sluice_tile.shared<64x32xbf16>, !sluice_tile.shared<64x32xf16> -> vector<64x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x?xbf16>, %b: memref<?x?xbf16>, %i: index) outs() warps(4) layouts [#sluice_tile.layout<registers = [8 by [0, 1], 4 by [0, 16]], lanes = [16 by [1, 0], 2 by [0, 8]], warps = [4 by [16, 0]]>] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x?xbf16> -> !sluice_tile.pending<64x16xbf16>
  %q = sluice_tile.copy %b[%i, %i] : memref<?x?xbf16> -> !sluice_tile.pending<64x16xbf16>
  %x, %y = sluice_tile.wait %p, %q : !sluice_tile.pending<64x16xbf16>, !sluice_tile.pending<64x16xbf16>
  // expected-error @below {{cannot multiply 'bf16' and 'bf16' to a depth of 16 on gfx1250}}
  %c = sluice_tile.mma %x, %y : !sluice_tile.shared<64x16xbf16>, !sluice_tile.shared<64x16xbf16> -> vector<64x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x?xf16>, %b: memref<?x?xf16>, %i: index) outs() warps(4) layouts [#sluice_tile.layout<registers = [8 by [0, 1], 4 by [0, 16]], lanes = [16 by [1, 0], 2 by [0, 8]], warps = [4 by [16, 0]]>] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<64x40xf16>
  %q = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<64x40xf16>
  %x, %y = sluice_tile.wait %p, %q : !sluice_tile.pending<64x40xf16>, !sluice_tile.pending<64x40xf16>
  // expected-error @below {{expected rows of a multiple of 32 bytes, got 80}}
  %c = sluice_tile.mma %x, %y : !sluice_tile.shared<64x40xf16>, !sluice_tile.shared<64x40xf16> -> vector<64x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x?xf16>, %b: memref<?x?xf16>, %i: index) outs() warps(4) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<64x32xf16>
  %q = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<64x32xf16>
  %x, %y = sluice_tile.wait %p, %q : !sluice_tile.pending<64x32xf16>, !sluice_tile.pending<64x32xf16>
  // expected-error @below {{expected its result to have a layout that gfx1250 can compute, such as #sluice_tile.layout<registers = [8 by [0, 1], 2 by [32, 0], 2 by [0, 32]], lanes = [16 by [1, 0], 2 by [0, 8]], warps = [2 by [16, 0], 2 by [0, 16]]>}}
  %c = sluice_tile.mma %x, %y : !sluice_tile.shared<64x32xf16>, !sluice_tile.shared<64x32xf16> -> vector<64x64xf32>
}

// -----

sluice_tile.kernel @k ins(%a: memref<?x?xf16>, %b: memref<?x?xf16>, %i: index) outs() warps(4) layouts [#sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 8 by [0, 8]], lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<64x32xf16>
  %q = sluice_tile.copy %b[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<8x32xf16>
  %x, %y = sluice_tile.wait %p, %q : !sluice_tile.pending<64x32xf16>, !sluice_tile.pending<8x32xf16>
  // expected-error @below {{expected a multiple of 16 rows and of 16 columns}}
  %c = sluice_tile.mma %x, %y : !sluice_tile.shared<64x32xf16>, !sluice_tile.shared<8x32xf16> -> vector<64x8xf32>
}

// -----

sluice_tile.kernel @k ins() outs() warps(1) layouts [] {
  // expected-error @below {{needs Hopper's schedule, but this kernel takes the portable one on gfx1250}}
  sluice_tile.role "compute" warps(1) layouts [] {
  }
}

// -----

// expected-error @below {{needs 360448 bytes of shared memory, but gfx1250 has 327680}}
sluice_tile.kernel @k ins() outs() warps(1) layouts [] {
  %q = sluice_tile.ring slots(11) : !sluice_tile.queue<256x32xf32>
}

// -----

// Rows in steps of three would carry into each other's swizzle.
sluice_tile.kernel @k ins(%a: memref<?x?xf16>, %i: index) outs() warps(3) layouts [#sluice_tile.layout<registers = [8 by [0, 1]], lanes = [16 by [3, 0], 2 by [0, 8]], warps = [3 by [1, 0]]>] {
  %p = sluice_tile.copy %a[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<48x32xf16>
  %q = sluice_tile.copy %a[%i, %i] : memref<?x?xf16> -> !sluice_tile.pending<16x32xf16>
  %x, %y = sluice_tile.wait %p, %q : !sluice_tile.pending<48x32xf16>, !sluice_tile.pending<16x32xf16>
  // expected-error @below {{expected its result to have a layout that gfx1250 can compute}}
  %c = sluice_tile.mma %x, %y : !sluice_tile.shared<48x32xf16>, !sluice_tile.shared<16x32xf16> -> vector<48x16xf32>
}
