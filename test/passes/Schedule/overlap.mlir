// RUN: sluice-opt %s --split-input-file --sluice-raise --sluice-schedule-collectives --verify-diagnostics \
// RUN:   | FileCheck %s

!t = tensor<8x8xf32>
shard.grid @grid(shape = 4)

// The start takes along what it needs, and the wait what needs it.
// CHECK-LABEL: @both_move
// CHECK-NEXT: arith.negf
// CHECK-NEXT: sluice.all_reduce_start
// CHECK-NEXT: math.exp
// CHECK-NEXT: math.sin
// CHECK-NEXT: sluice.wait
// CHECK-NEXT: math.cos
func.func @both_move(%x: !t, %y: !t) -> (!t, !t) {
  %early = math.exp %y : !t
  %sent = arith.negf %x : !t
  %sum = shard.all_reduce %sent on @grid grid_axes = [0] : !t -> !t
  %user = math.cos %sum : !t
  %late = math.sin %early : !t
  return %user, %late : !t, !t
}

// Twice the latency is a little over four launches.
// CHECK-LABEL: @stops_when_covered
// CHECK-NEXT: sluice.all_reduce_start
// CHECK-COUNT-5: math.exp
// CHECK-NEXT: sluice.wait
// CHECK-NEXT: math.exp
func.func @stops_when_covered(%x: !t, %y: !t) -> (!t, !t) {
  %sum = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  %0 = math.exp %y : !t
  %1 = math.exp %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.exp %2 : !t
  %4 = math.exp %3 : !t
  %5 = math.exp %4 : !t
  return %sum, %5 : !t, !t
}

// The second could start first, but other ranks might not think so.
// CHECK-LABEL: @keeps_the_order
// CHECK-NEXT: math.exp
// CHECK-NEXT: sluice.all_reduce_start {{.*}} max
// CHECK:      sluice.all_reduce_start %arg1
func.func @keeps_the_order(%x: !t, %y: !t) -> (!t, !t) {
  %slow = math.exp %x : !t
  %a = shard.all_reduce %slow on @grid grid_axes = [0] reduction = max : !t -> !t
  %b = shard.all_reduce %y on @grid grid_axes = [0] : !t -> !t
  return %a, %b : !t, !t
}

func.func private @effect()

// CHECK-LABEL: @effects
// CHECK:      call @effect
// CHECK-NEXT: sluice.all_reduce_start
// CHECK-NEXT: sluice.wait
// CHECK-NEXT: call @effect
func.func @effects(%x: !t, %y: !t) -> (!t, !t) {
  %early = math.exp %y : !t
  call @effect() : () -> ()
  %sum = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
  call @effect() : () -> ()
  %late = math.sin %early : !t
  return %sum, %late : !t, !t
}

// The size of a result is known before its wait.
// CHECK-LABEL: @sizes
// CHECK:      sluice.all_gather_start
// CHECK:      tensor.splat
// CHECK:      sluice.wait
func.func @sizes(%x: tensor<?xf32>, %one: f32) -> (tensor<?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %all = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : tensor<?xf32> -> tensor<?xf32>
  %n = tensor.dim %all, %c0 : tensor<?xf32>
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  return %all, %ones : tensor<?xf32>, tensor<?xf32>
}

!cache = tensor<2x4x1x8xf32>
!rows = tensor<1x1x8xf32>

// While the old cache is being sent, its update would need a copy.
// CHECK-LABEL: @cache
// CHECK-NEXT: sluice.all_reduce_start
// CHECK-NEXT: sluice.wait
// CHECK-NEXT: sluice.cache_update
func.func @cache(%cache: !cache, %rows: !rows, %slots: tensor<1xi32>) -> (!cache, !cache) {
  %sum = shard.all_reduce %cache on @grid grid_axes = [0] : !cache -> !cache
  %new = sluice.cache_update caches(%cache) rows(%rows) slots(%slots) : (!cache, !rows, tensor<1xi32>) -> !cache
  return %sum, %new : !cache, !cache
}

// -----

!t = tensor<8x8xf32>

// Each tensor has 256 bytes.
// CHECK-LABEL: @budget
// CHECK-NEXT: sluice.all_reduce_start
// CHECK-NEXT: math.exp
// CHECK-NEXT: math.sin
// CHECK-NEXT: sluice.wait
// CHECK-NEXT: math.cos
module attributes {sluice.schedule = {memory_budget = 800}} {
  shard.grid @grid(shape = 4)
  func.func @budget(%x: !t, %y: !t) -> (!t, !t) {
    // expected-remark @below {{not overlapped with more work: that would hold 1024 bytes, and 800 are left of the memory budget}}
    %sum = shard.all_reduce %x on @grid grid_axes = [0] : !t -> !t
    %0 = math.exp %y : !t
    %1 = math.sin %0 : !t
    %2 = math.cos %1 : !t
    return %sum, %2 : !t, !t
  }
}

// -----

// expected-error @below {{in 'sluice.schedule', expected one of latency_us, link_gb_per_s}}
module attributes {sluice.schedule = {latency = 1}} {
  shard.grid @grid(shape = 4)
  func.func @f(%x: tensor<f32>) -> tensor<f32> {
    %sum = shard.all_reduce %x on @grid grid_axes = [0] : tensor<f32> -> tensor<f32>
    return %sum : tensor<f32>
  }
}

// -----

// expected-error @below {{in 'sluice.schedule', expected teraflops to be a number above 0, but got 0}}
module attributes {sluice.schedule = {teraflops = 0}} {
  shard.grid @grid(shape = 4)
  func.func @f(%x: tensor<f32>) -> tensor<f32> {
    %sum = shard.all_reduce %x on @grid grid_axes = [0] : tensor<f32> -> tensor<f32>
    return %sum : tensor<f32>
  }
}
