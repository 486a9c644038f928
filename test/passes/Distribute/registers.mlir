// RUN: sluice-opt %s --sluice-distribute --canonicalize --cse | FileCheck %s

// Lane l holds rows 0 and 1 of columns 2l and 2l + 1. The two warps hold copies.
#pairs = #sluice_tile.layout<registers = [2 by [0, 1], 2 by [1, 0]],
                             lanes = [32 by [0, 2]], warps = [2 by [0, 0]]>

// CHECK: module attributes {gpu.container_module}
// CHECK: gpu.module @"scale rows"
// CHECK: gpu.func @"scale rows"(%[[S:[a-z0-9]+]]: memref<?x1xf32>, %{{.*}}: index, %[[C:[a-z0-9]+]]: memref<2x64xf32>)
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>
sluice_tile.kernel @"scale rows" ins(%s: memref<?x1xf32>, %n: index)
    outs(%c: memref<2x64xf32>) warps(2) layouts [#pairs] {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant 0.0 : f32
  %ones = arith.constant dense<1.0> : vector<2x64xf32>
  // CHECK: scf.for {{.*}} -> (vector<4xf32>)
  %r = scf.for %i = %c0 to %n step %c2 iter_args(%x = %ones) -> vector<2x64xf32> {
    // Each of the two rows is read only if it is in bounds.
    // CHECK: scf.if
    // CHECK-NEXT: memref.load %[[S]]
    // CHECK: scf.if
    // CHECK-NEXT: memref.load %[[S]]
    %column = vector.transfer_read %s[%i, %c0], %pad : memref<?x1xf32>, vector<2x1xf32>
    // CHECK: vector.shuffle %{{.*}} [0, 0, 1, 1] : vector<2xf32>
    %scale = vector.broadcast %column : vector<2x1xf32> to vector<2x64xf32>
    // CHECK: arith.mulf {{.*}} : vector<4xf32>
    %y = arith.mulf %x, %scale : vector<2x64xf32>
    scf.yield %y : vector<2x64xf32>
  }
  // Only the first warp writes, a pair at a time.
  // CHECK: %[[COPY:.*]] = arith.remui %{{.*}}, %c2_i32
  // CHECK: %[[FIRST:.*]] = arith.cmpi eq, %[[COPY]], %c0_i32
  // CHECK: %[[WRITES:.*]] = arith.andi %{{.*}}, %[[FIRST]]
  // CHECK: scf.if %[[WRITES]]
  // CHECK: vector.store %{{.*}}, %[[C]][%c0, %{{.*}}] {alignment = 8 : i64} : memref<2x64xf32>, vector<2xf32>
  // CHECK: vector.store %{{.*}}, %[[C]][%c1, %{{.*}}]
  vector.transfer_write %r, %c[%c0, %c0] : vector<2x64xf32>, memref<2x64xf32>
}

// CHECK-LABEL: func.func @host
// CHECK: gpu.launch_func @"scale rows"::@"scale rows" blocks in (%arg1, %c1, %c1) threads in (%c64, %c1, %c1)
func.func @host(%s: memref<?x1xf32>, %n: index, %c: memref<2x64xf32>) {
  sluice_tile.launch @"scale rows" workgroups(%n) ins(%s, %n : memref<?x1xf32>, index) outs(%c : memref<2x64xf32>)
  return
}

// CHECK-LABEL: gpu.func @aligned_columns
// CHECK-COUNT-2: nvvm.cp.async.bulk.tensor
sluice_tile.kernel @aligned_columns ins(%a: memref<?x512xf32>, %i: index) outs() warps(1) layouts [] {
  %c2 = arith.constant 2 : index
  %shifted = arith.shli %i, %c2 : index
  %mapped = affine.apply affine_map<()[i] -> (i * 64)>()[%i]
  %p = sluice_tile.copy %a[%i, %shifted] : memref<?x512xf32> -> !sluice_tile.pending<8x8xf32>
  %q = sluice_tile.copy %a[%i, %mapped] : memref<?x512xf32> -> !sluice_tile.pending<8x8xf32>
  %t:2 = sluice_tile.wait %p, %q : !sluice_tile.pending<8x8xf32>, !sluice_tile.pending<8x8xf32>
}
