// A second run changes nothing.
// RUN: sluice-opt %s --sluice-persist-grid --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --sluice-persist-grid --sluice-persist-grid | FileCheck %s

// CHECK-LABEL: sluice_tile.kernel @plain
// CHECK-SAME: ins(%[[X:.*]]: f32, %[[COUNT:.*]]: index) outs(%[[C:.*]]: memref<?xf32>)
// CHECK-NEXT: sluice_tile.ring
// CHECK-NEXT: %[[FIRST:.*]] = gpu.block_id x
// CHECK-NEXT: %[[STRIDE:.*]] = gpu.grid_dim x
// CHECK-NEXT: scf.for %[[ID:.*]] = %[[FIRST]] to %[[COUNT]] step %[[STRIDE]]
// CHECK-NEXT: memref.store %[[X]], %[[C]][%[[ID]]]
sluice_tile.kernel @plain ins(%x: f32) outs(%c: memref<?xf32>) warps(1) layouts [] {
  %id = gpu.block_id x
  %q = sluice_tile.ring slots(2) : !sluice_tile.queue<8x8xf32>
  memref.store %x, %c[%id] : memref<?xf32>
}

// CHECK-LABEL: func.func @host
// CHECK-SAME: %[[N:[a-z0-9]+]]: index
// CHECK-NEXT: %[[PROCESSORS:.*]] = sluice_tile.processor_count
// CHECK-NEXT: %[[GRID:.*]] = arith.minui %[[N]], %[[PROCESSORS]]
// CHECK-NEXT: sluice_tile.launch @plain workgroups(%[[GRID]]) ins(%{{.*}}, %[[N]] : f32, index)
func.func @host(%n: index, %x: f32, %c: memref<?xf32>) {
  sluice_tile.launch @plain workgroups(%n) ins(%x : f32) outs(%c : memref<?xf32>)
  return
}

// CHECK-LABEL: sluice_tile.kernel @roles
// CHECK: sluice_tile.role "first"
// CHECK: scf.for
// CHECK: sluice_tile.role "second"
// CHECK: scf.for
sluice_tile.kernel @roles ins() outs() warps(2) layouts [] {
  sluice_tile.role "first" warps(1) layouts [] { %id = gpu.block_id x }
  sluice_tile.role "second" warps(1) layouts [] { %id = gpu.block_id x }
}

// CHECK-LABEL: sluice_tile.kernel @shared_id ins() outs()
// CHECK-NOT: scf.for
// expected-remark @below {{grid not made persistent: gpu.block_id is read outside the kernel's roles}}
sluice_tile.kernel @shared_id ins() outs() warps(1) layouts [] {
  %id = gpu.block_id x
  sluice_tile.role "only" warps(1) layouts [] { %next = arith.addi %id, %id : index }
}
