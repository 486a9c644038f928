// RUN: sluice-opt %s --sluice-outline-tiles --cse | FileCheck %s --implicit-check-not=sluice.cache_update

!k = memref<?x16x8x128xbf16>
!v = memref<?x2x16x320xi8>
!krows = memref<?x8x128xbf16>
!vrows = memref<?x2x320xi8>
!slots = memref<?xi64>

// Equal updates share a kernel.
// CHECK-LABEL:   func @layers
// CHECK-COUNT-2:   sluice_tile.launch @cache_update workgroups
// CHECK:           sluice_tile.launch @[[ORDERED:cache_update_[0-9]+]] workgroups
func.func @layers(%k: !k, %k2: !k, %v: !v, %a: !krows, %b: !vrows, %slots: !slots) {
  sluice.cache_update caches(%k, %v) rows(%a, %b) slots(%slots) {layouts = ["nhd", "hnd"], unique}
    : (!k, !v, !krows, !vrows, !slots) -> ()
  sluice.cache_update caches(%k2, %v) rows(%a, %b) slots(%slots) {layouts = ["nhd", "hnd"], unique}
    : (!k, !v, !krows, !vrows, !slots) -> ()
  sluice.cache_update caches(%k) rows(%a) slots(%slots) : (!k, !krows, !slots) -> ()
  return
}

// Each cache has its own workgroups, and none searches for repeated slots.
// CHECK-LABEL: sluice_tile.kernel @cache_update portable
// CHECK-SAME:    warps(4)
// CHECK-NOT:     vector.reduction
// CHECK:         scf.if
// CHECK:           vector.gather {{.*}} into vector<16xi64>
// CHECK-NOT:       vector.reduction
// CHECK:           vector.transfer_read {{.*}} vector<16x128xbf16>
// CHECK:           sluice_tile.scatter {{.*}} : vector<16x128xbf16>
// CHECK:         scf.if
// CHECK-NOT:       vector.reduction
// CHECK:           sluice_tile.scatter {{.*}} from {{.*}} : vector<16x256xi8>

// The rows are read before any slots are compared.
// CHECK:       sluice_tile.kernel @[[ORDERED]] portable
// CHECK:         vector.gather {{.*}} into vector<8xi64>
// CHECK:         vector.gather {{.*}} into vector<32xi64>
// CHECK-NOT:     vector.extract
// CHECK:         vector.transfer_read
// CHECK:         vector.reduction <or>
