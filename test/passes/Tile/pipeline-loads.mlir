// RUN: sluice-opt %s --sluice-pipeline-loads=slots=3 --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --sluice-pipeline-loads --verify-diagnostics | FileCheck %s --check-prefix=FIT
// RUN: not sluice-opt %s --sluice-pipeline-loads=slots=65 2>&1 | FileCheck %s --check-prefix=MANY
// RUN: not sluice-opt %s --sluice-pipeline-loads=target=cpu 2>&1 | FileCheck %s --check-prefix=CPU

// MANY: a ring has at most 64 slots, got 65
// CPU: target 'cpu' does not run tile kernels

#rows = #sluice_tile.layout<registers = [8 by [1, 0]], lanes = [32 by [0, 1]], warps = []>
!pending = !sluice_tile.pending<8x32xf32>
!shared = !sluice_tile.shared<8x32xf32>
!tile = vector<8x32xf32>

// CHECK-LABEL: sluice_tile.kernel @two_steps_ahead
// CHECK-SAME: %[[A:[a-z0-9]+]]: memref<?x32xf32>, %[[TABLE:[a-z0-9]+]]: memref<?xi32>, %[[LO:[a-z0-9]+]]: index, %[[HI:[a-z0-9]+]]: index
// CHECK: %[[Q:.*]] = sluice_tile.ring slots(3)
// CHECK: %[[END:.*]] = arith.maxsi %[[LO]], %[[HI]]
// CHECK: %[[STEPS:.*]] = arith.subi %[[END]], %[[LO]]
// CHECK: %[[EARLY:.*]] = arith.minui %[[STEPS]], %[[TWO:c2.*]] :
// CHECK: scf.for %[[OFFSET:.*]] = %{{.*}} to %[[EARLY]]
// CHECK-NEXT: %[[FIRST:.*]] = arith.addi %[[LO]], %[[OFFSET]]
// CHECK-NEXT: memref.load %[[TABLE]][%[[FIRST]]]
// CHECK-NEXT: %[[ROW:.*]] = arith.index_cast
// CHECK-NEXT: sluice_tile.fill %[[Q]] from %[[A]][%[[ROW]], %c0]
// CHECK: scf.for %[[I:.*]] = %[[LO]] to %[[HI]]
// CHECK: %[[LEFT:.*]] = arith.subi %[[HI]], %[[I]]
// CHECK: %[[MORE:.*]] = arith.cmpi ugt, %[[LEFT]], %[[TWO]]
// CHECK: scf.if %[[MORE]]
// CHECK-NEXT: %[[NEXT:.*]] = arith.addi %[[I]], %[[TWO]]
// CHECK-NEXT: memref.load %[[TABLE]][%[[NEXT]]]
// CHECK-NEXT: %[[ROW:.*]] = arith.index_cast
// CHECK-NEXT: sluice_tile.fill %[[Q]] from %[[A]][%[[ROW]], %c0]
// CHECK: %[[T:.*]] = sluice_tile.wait %[[Q]]
// CHECK-NEXT: sluice_tile.read %[[T]]
// CHECK-NEXT: sluice_tile.release %[[T]]
// CHECK-NEXT: vector.transfer_write
// FIT-LABEL: sluice_tile.kernel @two_steps_ahead
// FIT: sluice_tile.ring slots(8)
sluice_tile.kernel @two_steps_ahead
    ins(%a: memref<?x32xf32>, %table: memref<?xi32>, %lo: index, %hi: index)
    outs(%c: memref<?x32xf32>) warps(1) layouts [#rows] {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %lo to %hi step %c1 {
    %word = memref.load %table[%i] : memref<?xi32>
    %row = arith.index_cast %word : i32 to index
    %p = sluice_tile.copy %a[%row, %c0] : memref<?x32xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    %v = sluice_tile.read %t : !shared
    vector.transfer_write %v, %c[%row, %c0] : !tile, memref<?x32xf32>
  }
}

// FIT-LABEL: sluice_tile.kernel @large_tiles
// FIT: sluice_tile.ring slots(6)
sluice_tile.kernel @large_tiles ins(%a: memref<?x32xf32>, %n: index) outs() warps(1) layouts [] {
  %c0 = arith.constant 0 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %n step %c256 {
    %p = sluice_tile.copy %a[%i, %c0] : memref<?x32xf32> -> !sluice_tile.pending<256x32xf32>
    %t = sluice_tile.wait %p : !sluice_tile.pending<256x32xf32>
  }
}

// CHECK-LABEL: sluice_tile.kernel @near_misses
// CHECK-NOT: sluice_tile.ring
// CHECK-COUNT-3: sluice_tile.copy
sluice_tile.kernel @near_misses ins(%a: memref<?x32xf32>, %n: index)
    outs(%log: memref<?xi32>) warps(1) layouts [#rows] {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 iter_args(%row = %c1) -> index {
    // expected-remark @below {{copy not pipelined: its position depends on the step before}}
    %p = sluice_tile.copy %a[%row, %c0] : memref<?x32xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    %next = arith.addi %row, %row : index
    scf.yield %next : index
  }
  scf.for %i = %c0 to %n step %c1 {
    %word = memref.load %log[%i] : memref<?xi32>
    %row = arith.index_cast %word : i32 to index
    // expected-remark @below {{copy not pipelined: its position depends on memref.load}}
    %p = sluice_tile.copy %a[%row, %c0] : memref<?x32xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    memref.store %word, %log[%row] : memref<?xi32>
  }
  %p = sluice_tile.copy %a[%c0, %c0] : memref<?x32xf32> -> !pending
  %t = sluice_tile.wait %p : !pending
}

// CHECK-LABEL: sluice_tile.kernel @awkward_loops
// CHECK-NOT: sluice_tile.ring
// CHECK-COUNT-2: sluice_tile.copy
sluice_tile.kernel @awkward_loops ins(%a: memref<?x32xf32>, %n: i8, %some: i1) outs() warps(1) layouts [] {
  %c0 = arith.constant 0 : index
  %c48 = arith.constant 48 : i8
  // expected-remark @below {{a step ahead may overflow the loop's counter}}
  scf.for %i = %c48 to %n step %c48 : i8 {
    %p = sluice_tile.copy %a[%c0, %c0] : memref<?x32xf32> -> !pending
    %t = sluice_tile.wait %p : !pending
    scf.if %some {
      %q = sluice_tile.copy %a[%c0, %c0] : memref<?x32xf32> -> !pending
      // expected-remark @below {{not every step of the loop runs them}}
      %u = sluice_tile.wait %q : !pending
    }
  }
}

// CHECK-LABEL: sluice_tile.kernel @nested
// CHECK-NEXT: sluice_tile.ring slots(2)
// CHECK-NEXT: sluice_tile.ring slots(3)
sluice_tile.kernel @nested ins(%a: memref<?x32xf32>, %n: index, %step: index) outs() warps(1) layouts [] {
  scf.for %i = %step to %n step %step {
    scf.for %j = %step to %n step %step {
      %p = sluice_tile.copy %a[%i, %j] : memref<?x32xf32> -> !pending
      %t = sluice_tile.wait %p : !pending
    }
    %q = sluice_tile.copy %a[%i, %i] : memref<?x32xf32> -> !pending
    %u = sluice_tile.wait %q : !pending
  }
}

// CHECK-LABEL: sluice_tile.kernel @specialized
// CHECK-NEXT: sluice_tile.ring slots(3)
sluice_tile.kernel @specialized ins(%a: memref<?x32xf32>, %i: index) outs() warps(2) layouts [] {
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<8x32xf32>
  sluice_tile.role "compute" warps(1) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<8x32xf32>
    sluice_tile.release %t : !shared
  }
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %a[%i, %i] : !sluice_tile.queue<8x32xf32>, memref<?x32xf32>
  }
}
