// DEFINE: %{schedule} = sluice-opt %s --split-input-file --sluice-outline-tiles --sluice-persist-grid \
// DEFINE:   --sluice-pipeline-loads --sluice-specialize-warps --sluice-overlap-launches --cse
// RUN: %{schedule} | FileCheck %s
// RUN: %{schedule} --sluice-distribute --verify-diagnostics | FileCheck %s --check-prefix=LANES

!x = memref<8x1024xbf16>
!y = memref<8x512xbf16>
!z = memref<8x256xbf16>

// The first kernel may follow any of the caller's, so it only preloads.
// CHECK-LABEL: func.func @chain
// CHECK: sluice_tile.kernel @matmul early
// CHECK: sluice_tile.preload %arg1[
// CHECK-NOT: "stream"
// CHECK: sluice_tile.kernel @matmul_0 early
// CHECK-NOT: sluice_tile.preload %arg1[
// CHECK: role "load" warps(1)
// CHECK-NOT: nontemporal
// CHECK: role "stream" early warps(1)
// CHECK-NOT: from %arg0
// CHECK: sluice_tile.fill {{.*}} from %arg1[{{.*}} {nontemporal}
// CHECK-NOT: from %arg0

// LANES-LABEL: func.func @chain
// LANES: gpu.launch_func {{.*}} {sluice.early}
// LANES: gpu.launch_func {{.*}} {sluice.early, sluice.reads_early}
// Each other role waits first, and the early one after some copies.
// LANES-LABEL: gpu.func @matmul_0
// LANES-NOT: nvvm.mbarrier.try_wait
// LANES: "griddepcontrol.wait;"
// LANES: nvvm.wgmma.mma_async
// LANES: } else {
// LANES-NOT: nvvm.cp.async
// LANES: "griddepcontrol.wait;"
// LANES: nvvm.cp.async.bulk.tensor
// LANES: arith.constant 65537
// LANES: scf.if
// LANES-NEXT: "griddepcontrol.wait;"
func.func @chain(%x: !x, %w: memref<512x1024xbf16>, %v: memref<256x512xbf16>, %y: !y, %z: !z) {
  sluice.scaled_matmul %x, %w into(%y) : (!x, memref<512x1024xbf16>, !y) -> ()
  sluice.scaled_matmul %y, %v into(%z) : (!y, memref<256x512xbf16>, !z) -> ()
  return
}

// -----

!y = memref<8x512xbf16>
!v = memref<256x512xbf16>
!z = memref<8x256xbf16>

// Any op may have written the weights, through any view.
// CHECK-LABEL: func.func @written_weights
// CHECK-NOT: "stream"
func.func @written_weights(%x: memref<8x1024xbf16>, %w: memref<512x1024xbf16>, %v: !v, %y: !y, %z: !z) {
  %one = arith.constant 1.0 : bf16
  %flat = memref.collapse_shape %v [[0, 1]] : !v into memref<131072xbf16>
  sluice.scaled_matmul %x, %w into(%y) : (memref<8x1024xbf16>, memref<512x1024xbf16>, !y) -> ()
  linalg.fill ins(%one : bf16) outs(%flat : memref<131072xbf16>)
  sluice.scaled_matmul %y, %v into(%z) : (!y, !v, !z) -> ()
  return
}

// -----

// Where the rows are dynamic, a tall tile preloads its weights alone.
// CHECK-LABEL: func.func @tall
// CHECK-NOT: sluice_tile.preload %arg0[
// CHECK: sluice_tile.preload %arg1[{{.*}}] box [128, 64]
// CHECK-NOT: sluice_tile.preload %arg0[
func.func @tall(%x: memref<?x512xbf16>, %v: memref<256x512xbf16>, %z: memref<?x256xbf16>) {
  sluice.scaled_matmul %x, %v into(%z) {tile = array<i64: 128, 128, 64>}
      : (memref<?x512xbf16>, memref<256x512xbf16>, memref<?x256xbf16>) -> ()
  return
}

// -----

!x = memref<8x512xbf16>
!w = memref<512x512xbf16>

// A caller may write the weights, and a later launch is no earlier one.
// CHECK-LABEL: func.func private @callee
// CHECK-NOT: "stream"
func.func private @callee(%x: !x, %w: !w, %y: !x, %z: !x) {
  sluice.scaled_matmul %x, %w into(%y) {tile = array<i64: 8, 128, 64>} : (!x, !w, !x) -> ()
  sluice.scaled_matmul %y, %w into(%z) {tile = array<i64: 16, 128, 64>} : (!x, !w, !x) -> ()
  return
}
func.func @caller(%x: !x, %w: !w, %y: !x, %z: !x) {
  call @callee(%x, %w, %y, %z) : (!x, !w, !x, !x) -> ()
  return
}
func.func @written_later(%x: !x, %w: !w, %y: !x, %z: !x) {
  sluice.scaled_matmul %x, %w into(%y) : (!x, !w, !x) -> ()
  sluice.scaled_matmul %z, %w into(%x) : (!x, !w, !x) -> ()
  return
}

// -----

!x = memref<?x512xbf16>
!w = memref<512x512xbf16>

// The kernels for other rows read the weights too, and that is no write.
// CHECK-LABEL: func.func @variants
// CHECK: role "stream" early
// LANES-LABEL: func.func @variants
// LANES: sluice.reads_early
func.func @variants(%x: !x, %w: !w, %v: memref<256x512xbf16>, %y: !x, %z: memref<?x256xbf16>) {
  sluice.scaled_matmul %x, %w into(%y) : (!x, !w, !x) -> ()
  sluice.scaled_matmul %y, %v into(%z) : (!x, memref<256x512xbf16>, memref<?x256xbf16>) -> ()
  return
}
