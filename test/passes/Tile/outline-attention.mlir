// RUN: sluice-opt %s --split-input-file --verify-diagnostics --sluice-outline-tiles | FileCheck %s
// RUN: sluice-opt %s --split-input-file --verify-diagnostics --sluice-outline-tiles --sluice-pipeline-loads \
// RUN:   | FileCheck %s --check-prefix=PIPELINED
// RUN: sluice-opt %s --split-input-file --verify-diagnostics --sluice-outline-tiles --sluice-pipeline-loads \
// RUN:   --sluice-specialize-warps --sluice-distribute | FileCheck %s --check-prefix=ROLES

!q = memref<?x8x128xbf16>
!cache = memref<?x16x2x128xbf16>

// Equal ops share their kernels, and the host reads no operand.
// CHECK-LABEL: func.func @twice
// CHECK-NOT: memref.load
// CHECK: sluice_tile.launch @attention_long workgroups
// CHECK-NOT: memref.load
// CHECK: sluice_tile.processor_count
// CHECK: sluice_tile.launch @attention_short workgroups
// CHECK: sluice_tile.launch @attention_merge workgroups
// CHECK: sluice_tile.launch @attention_merge_many workgroups
// CHECK: sluice_tile.launch @attention_long workgroups
// CHECK: sluice_tile.launch @attention_short workgroups
// CHECK: sluice_tile.launch @attention_merge workgroups
// CHECK: sluice_tile.launch @attention_merge_many workgroups

// CHECK: sluice_tile.kernel @attention_long ins({{.*}} warps(8)
// CHECK-NOT: nontemporal
// CHECK: sluice_tile.mma {{.*}} : !sluice_tile.shared<128x128xbf16>, !sluice_tile.shared<128x128xbf16>
// CHECK: sluice_tile.mma {{.*}} depth_major 1 : vector<128x128xbf16>, !sluice_tile.shared<128x128xbf16>
// CHECK: sluice_tile.kernel @attention_short ins({{.*}} warps(1)
// CHECK-COUNT-2: {nontemporal} : memref<?x16x2x128xbf16> -> !sluice_tile.pending<32x128xbf16>
// A few whole rows of parts, or a slice of many.
// CHECK: sluice_tile.kernel @attention_merge portable
// CHECK: vector.transfer_read {{.*}} vector<8x128xf32>
// CHECK: sluice_tile.kernel @attention_merge_many portable
// CHECK: vector.transfer_read {{.*}} vector<96x16xf32>
// CHECK-NOT: sluice_tile.kernel

// The first keys are on their way before the wait for the queries.
// PIPELINED-LABEL: sluice_tile.kernel @attention_short
// PIPELINED: %[[KV:.*]]:2 = sluice_tile.ring slots(3)
// PIPELINED: sluice_tile.fill %[[KV]]#0
// PIPELINED: sluice_tile.wait %{{.*}} : !sluice_tile.queue<16x128xbf16>
// PIPELINED: scf.for
// PIPELINED-COUNT-2: vector.gather
// PIPELINED: sluice_tile.wait %[[KV]]#0, %[[KV]]#1
// PIPELINED-NEXT: scf.if
// PIPELINED: sluice_tile.fill %[[KV]]#0 {{.*}} {nontemporal}
// PIPELINED: sluice_tile.mma

// Only the long kernel gets warps that gather. Its others take turns from one
// product to the next, and start the second in two batches.
// ROLES-LABEL: gpu.func @attention_long({{.*}}array<i32: 384, 1, 1>
// ROLES: nvvm.setmaxregister increase
// ROLES-NOT: nvvm.cp.async
// ROLES: nvvm.wgmma.mma_async
// ROLES: nvvm.wgmma.wait.group
// ROLES: nvvm.mbarrier.arrive
// ROLES-COUNT-2: nvvm.wgmma.commit.group
// ROLES: nvvm.wgmma.wait.group
// ROLES: nvvm.mbarrier.arrive
// ROLES: nvvm.setmaxregister decrease
// ROLES: nvvm.cp.async.shared.global
// ROLES: nvvm.cp.async.mbarrier.arrive
// ROLES-LABEL: gpu.func @attention_short({{.*}}array<i32: 32, 1, 1>
func.func @twice(%q: !q, %k: !cache, %v: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  sluice.paged_attention %q, %k, %v table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  sluice.paged_attention %q, %v, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}

// -----

!q = memref<?x8x80xf16>
!cache = memref<?x16x2x80xf16>

// A tile of 16 rows leaves every sequence to the short kernel.
// CHECK-LABEL: func.func @f
// CHECK-NOT: @attention_long
// CHECK: !sluice_tile.pending<64x80xf16>
func.func @f(%q: !q, %k: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  sluice.paged_attention %q, %k, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1, tile = array<i64: 16, 64>}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}

// -----

!q = memref<?x8x64xf32>
!cache = memref<?x16x2x64xf32>
func.func @f(%q: !q, %k: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  // expected-remark @below {{this attention runs as a plain kernel: sm_90a has no tuned product of f32 and f32}}
  sluice.paged_attention %q, %k, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}

// -----

!q = memref<?x8x64xbf16>
!cache = memref<?x16x2x64xf16>
func.func @f(%q: !q, %k: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  // expected-remark @below {{no tuned product of bf16 and f16}}
  sluice.paged_attention %q, %k, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}

// -----

!q = memref<?x8x512xf16>
!cache = memref<?x16x2x512xf16>
func.func @f(%q: !q, %k: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  // expected-remark @below {{expected heads of 1 to 256 elements}}
  sluice.paged_attention %q, %k, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}

// -----

!q = memref<?x8x64xf16>
!cache = memref<?x16x2x64xf16>
func.func @f(%q: !q, %k: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  // expected-error @below {{cannot use this tile: expected rows that are a multiple of 16 up to 192, got 24}}
  sluice.paged_attention %q, %k, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1, tile = array<i64: 24, 64>}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}

// -----

!q = memref<?x8x64xf16>
!cache = memref<?x16x2x64xf16>
func.func @f(%q: !q, %k: !cache, %t: memref<?x?xi32>, %s: memref<?xi32>, %l: memref<?xi32>, %o: !q) {
  // expected-error @below {{expected keys that are a multiple of 16 up to 128, got 24}}
  sluice.paged_attention %q, %k, %k table(%t) starts(%s) lengths(%l) into(%o) {scale = 0.1, tile = array<i64: 64, 24>}
    : (!q, !cache, !cache, memref<?x?xi32>, memref<?xi32>, memref<?xi32>, !q) -> ()
  return
}
