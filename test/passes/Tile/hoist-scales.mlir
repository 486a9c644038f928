// RUN: sluice-opt %s --sluice-hoist-scales --split-input-file --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --sluice-pipeline-loads=slots=2 --sluice-specialize-warps \
// RUN:   --sluice-hoist-scales --sluice-hoist-scales --split-input-file | FileCheck %s --check-prefix=ROLES

#rows = #sluice_tile.layout<registers = [8 by [1, 0]], lanes = [32 by [0, 1]], warps = []>
!pending = !sluice_tile.pending<8x32xf32>
!shared = !sluice_tile.shared<8x32xf32>
!tile = vector<8x32xf32>

// CHECK-LABEL: sluice_tile.kernel @scaled_sum
// CHECK: sluice_tile.copy
// CHECK-NEXT: vector.transfer_read
// CHECK-NEXT: memref.load
// CHECK-NEXT: vector.broadcast
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: memref.load
// CHECK-NEXT: vector.broadcast
// CHECK-NEXT: vector.broadcast
// CHECK-NEXT: sluice_tile.wait
// CHECK-NEXT: sluice_tile.read
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: math.fma

// The product of the two scales travels with the tile, and so does the scalar.

// ROLES-LABEL: sluice_tile.kernel @scaled_sum
// ROLES-SAME: warps(4)
// ROLES-NEXT: %[[Q:.*]]:3 = sluice_tile.ring slots(2) : !sluice_tile.queue<8x32xf32>, !sluice_tile.queue<8x1xf32>, !sluice_tile.queue<1x1xf32>
// ROLES: sluice_tile.role "compute"
// ROLES-NOT: {{memref.load|vector.transfer_read}}
// ROLES: %[[T:.*]]:3 = sluice_tile.wait %[[Q]]#0, %[[Q]]#1, %[[Q]]#2
// ROLES-NEXT: sluice_tile.read %[[T]]#1
// ROLES-NEXT: sluice_tile.read %[[T]]#2
// ROLES: sluice_tile.release %[[T]]#0, %[[T]]#1, %[[T]]#2
// ROLES: sluice_tile.role "load"
// ROLES: sluice_tile.role "scale" warps(2)
// ROLES: scf.for
// ROLES-NOT: iter_args
// ROLES: %[[BOTH:.*]] = arith.mulf {{.*}} : vector<8x1xf32>
// ROLES: sluice_tile.put %[[BOTH]] into %[[Q]]#1
// ROLES: sluice_tile.put %{{.*}} into %[[Q]]#2
// ROLES-NOT: sluice_tile.role
sluice_tile.kernel @scaled_sum
    ins(%a: memref<?x32xf32>, %sa: memref<8x?xf32>, %sb: memref<?xf32>, %n: index)
    outs(%c: memref<8x32xf32>) warps(1) layouts [#rows] {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %pad = arith.constant 0.0 : f32
  %zero = arith.constant dense<0.0> : !tile
  %r = scf.for %i = %c0 to %n step %c8 iter_args(%sum = %zero) -> !tile {
    %p = sluice_tile.copy %a[%i, %c0] : memref<?x32xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    %v = sluice_tile.read %t : !shared
    %column = vector.transfer_read %sa[%c0, %i], %pad : memref<8x?xf32>, vector<8x1xf32>
    %one = memref.load %sb[%i] : memref<?xf32>
    %ones = vector.broadcast %one : f32 to vector<8x1xf32>
    %both = arith.mulf %column, %ones : vector<8x1xf32>
    %decay = memref.load %sb[%c0] : memref<?xf32>
    %scale = vector.broadcast %both : vector<8x1xf32> to !tile
    %decays = vector.broadcast %decay : f32 to !tile
    %old = arith.mulf %sum, %decays : !tile
    %new = math.fma %v, %scale, %old : !tile
    scf.yield %new : !tile
  }
  vector.transfer_write %r, %c[%c0, %c0] : !tile, memref<8x32xf32>
}

// -----

#rows = #sluice_tile.layout<registers = [8 by [1, 0]], lanes = [32 by [0, 1]], warps = []>
!pending = !sluice_tile.pending<8x32xf32>
!shared = !sluice_tile.shared<8x32xf32>
!tile = vector<8x32xf32>

// H2: the scale is read from an output.

// CHECK-LABEL: sluice_tile.kernel @reads_its_output
// CHECK: sluice_tile.wait
// CHECK: memref.load
// ROLES-LABEL: sluice_tile.kernel @reads_its_output
// ROLES-NOT: sluice_tile.role "scale"
sluice_tile.kernel @reads_its_output ins(%a: memref<?x32xf32>, %n: index)
    outs(%c: memref<?x32xf32>) warps(1) layouts [#rows] {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %n step %c8 {
    %p = sluice_tile.copy %a[%i, %c0] : memref<?x32xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    %v = sluice_tile.read %t : !shared
    // expected-remark @below {{read not hoisted: the function may write its memory}}
    %one = memref.load %c[%i, %c0] : memref<?x32xf32>
    %scale = vector.broadcast %one : f32 to !tile
    %new = arith.mulf %v, %scale : !tile
    // expected-note @below {{this vector.transfer_write may write it}}
    vector.transfer_write %new, %c[%i, %c0] : !tile, memref<?x32xf32>
  }
}

// -----

#column = #sluice_tile.layout<registers = [8 by [32, 0]], lanes = [32 by [1, 0]], warps = []>
!large = !sluice_tile.queue<256x32xf32>

// The ring leaves no room for the scales.

// CHECK-LABEL: sluice_tile.kernel @no_room
// CHECK: vector.transfer_read
// CHECK-NEXT: sluice_tile.wait
// CHECK-NOT: sluice_tile.role "scale"
// ROLES-LABEL: sluice_tile.kernel @no_room
sluice_tile.kernel @no_room ins(%a: memref<?x32xf32>, %s: memref<256x?xf32>)
    outs(%c: memref<256x?xf32>) warps(2) layouts [] {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %pad = arith.constant 0.0 : f32
  %q = sluice_tile.ring slots(7) : !large
  sluice_tile.role "compute" warps(1) layouts [#column] {
    scf.for %i = %c0 to %c9 step %c1 {
      // expected-remark @below {{they need 7168 bytes of shared memory, and 2960 are free}}
      %t = sluice_tile.wait %q : !large
      %v = vector.transfer_read %s[%c0, %i], %pad : memref<256x?xf32>, vector<256x1xf32>
      sluice_tile.release %t : !sluice_tile.shared<256x32xf32>
      vector.transfer_write %v, %c[%c0, %i] : vector<256x1xf32>, memref<256x?xf32>
    }
  }
  sluice_tile.role "load" warps(1) layouts [] {
    scf.for %i = %c0 to %c9 step %c1 {
      sluice_tile.fill %q from %a[%i, %c0] : !large, memref<?x32xf32>
    }
  }
}
