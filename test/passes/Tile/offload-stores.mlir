// RUN: sluice-opt %s --sluice-offload-stores --sluice-offload-stores | FileCheck %s
// RUN: sluice-opt %s --sluice-offload-stores=target=sm_80 | FileCheck %s --check-prefix=OLDER

// OLDER-NOT: sluice_tile.store

#product = #sluice_tile.layout<registers = [2 by [0, 1], 2 by [8, 0], 32 by [0, 8]],
    lanes = [4 by [0, 2], 8 by [1, 0]], warps = [4 by [16, 0]]>
#other = #sluice_tile.layout<registers = [64 by [0, 1]], lanes = [32 by [1, 0]], warps = [2 by [32, 0], 2 by [0, 64]]>
!y = memref<?x256xbf16>
!tile = vector<64x128xbf16>

// The new role takes the loop and the positions with it.
// CHECK-LABEL: kernel @moves {{.*}} warps(6)
// CHECK: %[[Q:.*]]:2 = sluice_tile.ring slots(2) : !sluice_tile.queue<64x64xbf16>, !sluice_tile.queue<64x64xbf16>
// CHECK: role "compute"
// CHECK-NOT: arith.muli
// CHECK: sluice_tile.put {{.*}} into %[[Q]]#0
// CHECK: sluice_tile.put {{.*}} into %[[Q]]#1
// CHECK-NOT: vector.transfer_write
// CHECK: role "store" warps(1)
// CHECK: scf.for
// CHECK: %[[ROW:.*]] = arith.muli
// CHECK: %[[T:.*]]:2 = sluice_tile.wait %[[Q]]#0, %[[Q]]#1
// CHECK: sluice_tile.store %[[T]]#0 into %arg1[%[[ROW]], %c0]
// CHECK: sluice_tile.store %[[T]]#1 into %arg1[%[[ROW]], %c64
// CHECK-NEXT: sluice_tile.release
// CHECK: sluice_tile.store {{.*}}, %c128
// CHECK: sluice_tile.store {{.*}}, %c192
// CHECK-NOT: sluice_tile.role
sluice_tile.kernel @moves ins(%n: index) outs(%y: !y) warps(5) layouts [] {
  sluice_tile.role "compute" warps(4) layouts [#product] {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %ones = arith.constant dense<1.0> : vector<64x256xbf16>
    scf.for %i = %c0 to %n step %c1 {
      %row = arith.muli %i, %c64 : index
      vector.transfer_write %ones, %y[%row, %c0] : vector<64x256xbf16>, !y
    }
  }
  sluice_tile.role "load" warps(1) layouts [] {}
}

// CHECK-LABEL: kernel @near_misses {{.*}} warps(5)
// CHECK-COUNT-5: vector.transfer_write
sluice_tile.kernel @near_misses ins(%i: index)
    outs(%wide: memref<?x128xf32>, %shifted: !y, %read: !y, %ragged: memref<?x100xbf16>, %computed: !y)
    warps(5) layouts [] {
  sluice_tile.role "compute" warps(4) layouts [#product] {
    %c0 = arith.constant 0 : index
    %pad = arith.constant 0.0 : bf16
    %floats = arith.constant dense<1.0> : vector<64x128xf32>
    vector.transfer_write %floats, %wide[%i, %c0] : vector<64x128xf32>, memref<?x128xf32>
    %old = vector.transfer_read %read[%i, %c0], %pad : !y, !tile
    vector.transfer_write %old, %shifted[%i, %i] : !tile, !y
    vector.transfer_write %old, %read[%i, %c0] : !tile, !y
    vector.transfer_write %old, %ragged[%i, %c0] : !tile, memref<?x100xbf16>
    %corner = vector.transfer_read %read[%c0, %c0], %pad : !y, vector<1x1xbf16>
    %first = vector.extract %corner[0, 0] : bf16 from vector<1x1xbf16>
    %wanted = arith.cmpf oeq, %first, %pad : bf16
    scf.if %wanted {
      vector.transfer_write %old, %computed[%i, %c0] : !tile, !y
    }
  }
  sluice_tile.role "load" warps(1) layouts [] {}
}

// CHECK-LABEL: kernel @another_layout {{.*}} warps(5)
// CHECK: vector.transfer_write
sluice_tile.kernel @another_layout ins(%i: index) outs(%y: !y) warps(5) layouts [] {
  sluice_tile.role "compute" warps(4) layouts [#other] {
    %c0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : !tile
    vector.transfer_write %ones, %y[%i, %c0] : !tile, !y
  }
  sluice_tile.role "load" warps(1) layouts [] {}
}

// CHECK-LABEL: kernel @no_spare_warp {{.*}} warps(8)
// CHECK: vector.transfer_write
sluice_tile.kernel @no_spare_warp ins(%i: index) outs(%y: !y) warps(8) layouts [] {
  sluice_tile.role "compute" warps(4) layouts [#product] {
    %c0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : !tile
    vector.transfer_write %ones, %y[%i, %c0] : !tile, !y
  }
  sluice_tile.role "load" warps(4) layouts [] {}
}

// CHECK-LABEL: kernel @no_room {{.*}} warps(5)
// CHECK: vector.transfer_write
sluice_tile.kernel @no_room ins(%x: !y, %i: index) outs(%y: !y) warps(5) layouts [] {
  %q = sluice_tile.ring slots(7) : !sluice_tile.queue<256x64xbf16>
  sluice_tile.role "compute" warps(4) layouts [#product] {
    %c0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : !tile
    vector.transfer_write %ones, %y[%i, %c0] : !tile, !y
    %t = sluice_tile.wait %q : !sluice_tile.queue<256x64xbf16>
    sluice_tile.release %t : !sluice_tile.shared<256x64xbf16>
  }
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %x[%i, %i] : !sluice_tile.queue<256x64xbf16>, !y
  }
}
