// RUN: sluice-opt %s --sluice-distribute=target=sm_80 --canonicalize | FileCheck %s --implicit-check-not=gpu.shuffle

// A lane holds eight neighbouring columns of one row.
#tile = #sluice_tile.layout<registers = [8 by [0, 1]], lanes = [8 by [0, 8], 4 by [1, 0]], warps = []>
!indices = vector<1x64xindex>
!row = vector<1x64xf16>

// CHECK-LABEL: gpu.func @runs
sluice_tile.kernel @runs ins(%x: memref<4096xf16>, %odd: memref<4099xf16>, %n: index)
    outs(%y: memref<7x64xf16>) warps(1) layouts [#tile] {
  %c0 = arith.constant 0 : index
  %two = arith.constant dense<2> : !indices
  %half = arith.constant dense<32> : !indices
  %stride = arith.constant dense<64> : !indices
  %all = arith.constant dense<true> : vector<1x64xi1>
  %zero = arith.constant dense<0.0> : !row
  %list = vector.step : vector<64xindex>
  %columns = vector.shape_cast %list : vector<64xindex> to !indices

  // CHECK: vector.load {{.*}} vector<8xf16>
  // CHECK-NOT: load
  // CHECK: vector.store
  %moved = arith.addi %columns, %half : !indices
  %rotated = arith.remui %moved, %stride : !indices
  %a = vector.gather %x[%c0] [%rotated], %all, %zero : memref<4096xf16>, !indices, vector<1x64xi1>, !row into !row
  vector.transfer_write %a, %y[%c0, %c0] : !row, memref<7x64xf16>

  // CHECK: vector.load {{.*}} vector<4xf16>
  // CHECK-NOT: load
  // CHECK: vector.store
  %pairs = arith.divui %columns, %two : !indices
  %b = vector.gather %x[%c0] [%pairs], %all, %zero : memref<4096xf16>, !indices, vector<1x64xi1>, !row into !row
  %c1 = arith.constant 1 : index
  vector.transfer_write %b, %y[%c1, %c0] : !row, memref<7x64xf16>

  // CHECK-COUNT-2: vector.load {{.*}} vector<8xf16>
  // CHECK-NOT: load
  // CHECK: vector.store
  %even = arith.muli %columns, %two : !indices
  %c = vector.gather %x[%c0] [%even], %all, %zero : memref<4096xf16>, !indices, vector<1x64xi1>, !row into !row
  %c2 = arith.constant 2 : index
  vector.transfer_write %c, %y[%c2, %c0] : !row, memref<7x64xf16>

  // A mask that is the same for a whole run.
  // CHECK: scf.if
  // CHECK: vector.load {{.*}} vector<8xf16>
  // CHECK-NOT: load
  // CHECK: vector.store
  %low = arith.cmpi ult, %columns, %half : !indices
  %d = vector.gather %x[%c0] [%columns], %low, %zero : memref<4096xf16>, !indices, vector<1x64xi1>, !row into !row
  %c3 = arith.constant 3 : index
  vector.transfer_write %d, %y[%c3, %c0] : !row, memref<7x64xf16>

  // Neighbours are far apart.
  // CHECK-COUNT-8: memref.load
  // CHECK: vector.store
  %far = arith.muli %columns, %stride : !indices
  %e = vector.gather %x[%c0] [%far], %all, %zero : memref<4096xf16>, !indices, vector<1x64xi1>, !row into !row
  %c4 = arith.constant 4 : index
  vector.transfer_write %e, %y[%c4, %c0] : !row, memref<7x64xf16>

  // A run may not be aligned.
  // CHECK-COUNT-8: memref.load
  // CHECK: vector.store
  %f = vector.gather %x[%n] [%columns], %all, %zero : memref<4096xf16>, !indices, vector<1x64xi1>, !row into !row
  %c5 = arith.constant 5 : index
  vector.transfer_write %f, %y[%c5, %c0] : !row, memref<7x64xf16>

  // A wide load might pass the buffer's end.
  // CHECK-COUNT-8: memref.load
  // CHECK: vector.store
  %g = vector.gather %odd[%c0] [%even], %all, %zero : memref<4099xf16>, !indices, vector<1x64xi1>, !row into !row
  %c6 = arith.constant 6 : index
  vector.transfer_write %g, %y[%c6, %c0] : !row, memref<7x64xf16>
}
