// DEFINE: %{schedule} = sluice-opt %s --sluice-outline-tiles --sluice-persist-grid --sluice-pipeline-loads \
// DEFINE:   --sluice-specialize-warps --sluice-hoist-scales --sluice-overlap-launches --canonicalize --cse
// RUN: %{schedule} | sluice-opt --sluice-overlap-launches | FileCheck %s
// RUN: %{schedule} --sluice-distribute | FileCheck %s --check-prefix=LANES

!x = memref<8x1024xbf16>
!w = memref<1024x1024xbf16>
!s = memref<8x8xf32>

func.func @main(%x: !x, %w: !w, %s: !s, %y: !x, %z: memref<8x8xbf16>) {
  sluice.scaled_matmul %x, %w scale(%s) block [128, 128] into(%y) : (!x, !w, !s, !x) -> ()
  sluice.scaled_matmul %y, %y into(%z) : (!x, !x, memref<8x8xbf16>) -> ()
  return
}

// The small arrays are preloaded whole, and the weights by their first tiles.
// CHECK: sluice_tile.kernel @matmul early ins(%[[X:arg0]]: {{[^,]*}}, %[[W:arg1]]: {{[^,]*}}, %[[S:arg2]]:
// CHECK: sluice_tile.preload %[[X]] :
// CHECK-NEXT: sluice_tile.preload %[[S]] :
// CHECK-COUNT-4: sluice_tile.preload %[[W]][{{.*}}] box [64, 64]
// CHECK-NOT: sluice_tile.preload
// The scales of several steps are read before any is put.
// CHECK: sluice_tile.role "scale"
// CHECK-NOT: sluice_tile.put
// CHECK-COUNT-8: memref.load
// CHECK: sluice_tile.put

// What a kernel writes is not preloaded, on either side.
// CHECK: sluice_tile.kernel @matmul_0 early
// CHECK-NOT: sluice_tile.preload

// Nothing is read or written before the wait.
// LANES-COUNT-2: gpu.launch_func {{.*}} {sluice.early}
// LANES-LABEL: gpu.func
// LANES-NOT: {{memref.load|memref.store|nvvm.cp.async}}
// LANES: nvvm.prefetch level = L2
// LANES-NOT: {{memref.load|memref.store|nvvm.cp.async}}
// LANES: "griddepcontrol.wait;", "~{memory}"
// LANES-NEXT: nvvm.griddepcontrol launch_dependents
// LANES: nvvm.cp.async.bulk.tensor
