// A second run changes nothing.
// RUN: sluice-opt %s --sluice-share-loads --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --sluice-share-loads --sluice-share-loads | FileCheck %s

!pending = !sluice_tile.pending<16x32xf32>

// CHECK-LABEL: sluice_tile.kernel @pairs
// CHECK-SAME: %[[LAST:[a-z0-9]+]]: index) outs()
// CHECK: %[[ID:.*]] = gpu.block_id x
// CHECK: %[[OWN:.*]] = arith.minui %[[ID]], %[[LAST]]
// CHECK: %[[OTHER:.*]] = arith.xori %[[ID]], %c1
// CHECK: %[[PARTNER:.*]] = arith.minui %[[OTHER]], %[[LAST]]
// CHECK: %[[ROW:.*]] = arith.divui %[[OWN]], %[[N:.*]] :
// CHECK-NEXT: %[[THEIRS:.*]] = arith.divui %[[PARTNER]], %[[N]]
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %[[ROW]], %[[THEIRS]]
// CHECK: sluice_tile.copy %{{.*}}[%[[ROW]], %{{.*}}] multicast(%[[SAME]])
// CHECK: sluice_tile.copy %{{.*}} multicast(%true
// CHECK: sluice_tile.copy %{{.*}}] : {{.*}}<8x32xf32>
sluice_tile.kernel @pairs ins(%a: memref<?x512xf32>, %n: index) outs() warps(1) layouts [] {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %id = gpu.block_id x
  %row = arith.divui %id, %n : index
  scf.for %k = %c0 to %n step %c32 {
    %sometimes = sluice_tile.copy %a[%row, %k] : memref<?x512xf32> -> !pending
    %always = sluice_tile.copy %a[%c0, %k] : memref<?x512xf32> -> !pending
    %small = sluice_tile.copy %a[%c0, %k] : memref<?x512xf32> -> !sluice_tile.pending<8x32xf32>
    %t:3 = sluice_tile.wait %sometimes, %always, %small : !pending, !pending, !sluice_tile.pending<8x32xf32>
  }
}

// Seven workgroups become eight, of which the last repeats number 6.
// CHECK-LABEL: func.func @host
// CHECK: sluice_tile.launch @pairs workgroups(%c8{{.*}}) ins(%arg0, %c7, %c6 :
func.func @host(%a: memref<?x512xf32>) {
  %c7 = arith.constant 7 : index
  sluice_tile.launch @pairs workgroups(%c7) ins(%a, %c7 : memref<?x512xf32>, index)
  return
}

// CHECK-LABEL: sluice_tile.kernel @near_misses
// CHECK-NOT: multicast
sluice_tile.kernel @near_misses ins(%a: memref<?x512xf32>, %n: index) outs() warps(1) layouts [] {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %id = gpu.block_id x
  scf.for %k = %c0 to %id step %c32 {
    // expected-remark @below {{load not shared: workgroups may not take the same steps}}
    %p = sluice_tile.copy %a[%c0, %k] : memref<?x512xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
  }
  scf.for %k = %c0 to %n step %c32 iter_args(%row = %id) -> index {
    // expected-remark @below {{its position cannot be computed for another workgroup}}
    %p = sluice_tile.copy %a[%row, %k] : memref<?x512xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    %next = arith.addi %row, %k : index
    scf.yield %next : index
  }
}

// expected-remark @below {{the kernel reads its outputs, so no workgroup can run twice}}
sluice_tile.kernel @counts ins(%a: memref<?x512xf32>, %n: index)
    outs(%runs: memref<?xi32>) warps(1) layouts [] {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  scf.for %k = %c0 to %n step %c32 {
    %p = sluice_tile.copy %a[%c0, %k] : memref<?x512xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
  }
  %id = gpu.block_id x
  %old = memref.load %runs[%id] : memref<?xi32>
  %new = arith.addi %old, %old : i32
  memref.store %new, %runs[%id] : memref<?xi32>
}
