// Users' own loops. H1 to H5 are the rules in HoistScales.cpp.
// RUN: sluice-opt %s --sluice-hoist-scales --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --pass-pipeline='builtin.module(func.func(sluice-hoist-scales))' | FileCheck %s

!global = memref<?xf32>
!stage = memref<4xf32, #gpu.address_space<workgroup>>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>

// CHECK-LABEL: func.func @async_copy
// CHECK-SAME: %[[SA:[a-z0-9]+]]: memref<?xf32>, %[[SB:[a-z0-9]+]]: memref<?xf16>
// CHECK: nvgpu.device_async_create_group
// CHECK-NEXT: %[[BLOCK:.*]] = arith.divui
// CHECK-NEXT: memref.load %[[SA]][%[[BLOCK]]]
// CHECK-NEXT: memref.load %[[SB]][%[[BLOCK]]]
// CHECK-NEXT: arith.extf
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: nvgpu.device_async_wait
// CHECK-NEXT: gpu.barrier
// H2 for the staged value, H3 for the sum.
// CHECK-NEXT: memref.load {{.*}} #gpu.address_space<workgroup>
// CHECK-NEXT: arith.addf
// CHECK-NEXT: math.fma
func.func @async_copy(%sa: !global, %sb: memref<?xf16>, %a: !global, %stage: !stage, %n: index, %init: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %n step %c4 iter_args(%sum = %init) -> f32 {
    %copy = nvgpu.device_async_copy %a[%i], %stage[%c0], 4 : !global to !stage
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group
    gpu.barrier
    %x = memref.load %stage[%c0] : !stage
    %twice = arith.addf %sum, %sum : f32
    %block = arith.divui %i, %c4 : index
    %s = memref.load %sa[%block] : !global
    %half = memref.load %sb[%block] : memref<?xf16>
    %t = arith.extf %half : f16 to f32
    %scale = arith.mulf %s, %t : f32
    %next = math.fma %x, %scale, %twice : f32
    scf.yield %next : f32
  }
  return %r : f32
}

// The output is written, but promises to alias nothing. A guarded read moves whole.
// CHECK-LABEL: func.func @mbarrier
// CHECK: scf.for
// CHECK: scf.if
// CHECK-NEXT: memref.load
// CHECK: nvgpu.mbarrier.try_wait.parity
// CHECK-NEXT: memref.store
func.func @mbarrier(%scales: !global, %out: !global {llvm.noalias}, %bars: !barriers, %phase: i1, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    nvgpu.mbarrier.try_wait.parity %bars[%c0], %phase, %n : !barriers
    memref.store %x, %out[%c0] : !global
    %s = scf.if %phase -> f32 {
      %loaded = memref.load %scales[%i] : !global
      scf.yield %loaded : f32
    } else {
      scf.yield %x : f32
    }
    memref.store %s, %out[%i] : !global
  }
  return
}

// CHECK-LABEL: func.func @distinct_objects
// CHECK: memref.load
// CHECK-NEXT: nvgpu.device_async_wait
func.func @distinct_objects(%first: !global, %second: !global, %group: !nvgpu.device.async.token, %n: index) {
  %scales, %out = memref.distinct_objects %first, %second : !global, !global
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    nvgpu.device_async_wait %group
    %s = memref.load %scales[%i] : !global
    memref.store %s, %out[%i] : !global
  }
  return
}

// H2: arguments may alias, and another lane may be past the loop already.
// Arithmetic that needs no read still moves.
// CHECK-LABEL: func.func @written_after_the_loop
// CHECK: arith.negf
// CHECK-NEXT: nvgpu.device_async_wait
// CHECK-NEXT: memref.load
// CHECK-NEXT: arith.mulf
func.func @written_after_the_loop(%scales: !global, %out: !global, %group: !nvgpu.device.async.token, %n: index, %x: f32) {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%last = %x) -> f32 {
    nvgpu.device_async_wait %group
    // expected-remark @below {{read not hoisted: the function may write its memory}}
    %s = memref.load %scales[%i] : !global
    %minus = arith.negf %x : f32
    %next = arith.mulf %s, %minus : f32
    scf.yield %next : f32
  }
  // expected-note @below {{this memref.store may write it}}
  memref.store %r, %out[%c1] : !global
  return
}

// H2: a view of the same buffer is written, whatever the buffer promises.
// CHECK-LABEL: func.func @written_through_a_view
// CHECK: nvgpu.device_async_wait
// CHECK-NEXT: memref.store
// CHECK-NEXT: memref.load
func.func @written_through_a_view(%scales: !global {llvm.noalias}, %group: !nvgpu.device.async.token, %n: index, %x: f32) {
  %c1 = arith.constant 1 : index
  %view = memref.subview %scales[1] [%n] [1] : !global to memref<?xf32, strided<[1], offset: 1>>
  scf.for %i = %c1 to %n step %c1 {
    nvgpu.device_async_wait %group
    // expected-note @below {{may write it}}
    memref.store %x, %view[%i] : memref<?xf32, strided<[1], offset: 1>>
    // expected-remark @below {{read not hoisted}}
    %s = memref.load %scales[%i] : !global
  }
  return
}

// H2: the scales arrive by the copy itself, and are read through a cast.
// CHECK-LABEL: func.func @staged_scales
// CHECK: nvgpu.device_async_wait
// CHECK-NEXT: memref.load
func.func @staged_scales(%scales: !global, %stage: !stage, %n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %generic = memref.memory_space_cast %stage : !stage to memref<4xf32>
  scf.for %i = %c0 to %n step %c4 {
    // expected-note @below {{may write it}}
    %copy = nvgpu.device_async_copy %scales[%i], %stage[%c0], 4 : !global to !stage
    nvgpu.device_async_wait %copy
    // expected-remark @below {{read not hoisted}}
    %s = memref.load %generic[%c0] : memref<4xf32>
  }
  return
}

func.func private @unknown()

// H2 and H5: a call may write anything, or never return.
// CHECK-LABEL: func.func @call
// CHECK: nvgpu.device_async_wait
// CHECK-NEXT: call @unknown
// CHECK-NEXT: memref.load
// CHECK-NEXT: arith.divsi
func.func @call(%scales: !global {llvm.noalias}, %group: !nvgpu.device.async.token, %n: index, %d: i32) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    nvgpu.device_async_wait %group
    // expected-note @below {{this func.call may write it}}
    func.call @unknown() : () -> ()
    // expected-remark @below {{read not hoisted}}
    %s = memref.load %scales[%i] : !global
    %q = arith.divsi %d, %d : i32
    %f = arith.sitofp %q : i32 to f32
  }
  return
}

// H3: the loaded tile chooses the scale, a step later.
// CHECK-LABEL: func.func @index_from_the_tile
// CHECK: scf.for
// CHECK-NEXT: nvgpu.device_async_wait
func.func @index_from_the_tile(%scales: !global, %stage: memref<4xindex, 3>, %group: !nvgpu.device.async.token, %n: index) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 iter_args(%block = %c1) -> index {
    nvgpu.device_async_wait %group
    %s = memref.load %scales[%block] : !global
    %next = memref.load %stage[%c1] : memref<4xindex, 3>
    scf.yield %next : index
  }
  return
}

// H5: the assertion guards the read.
// CHECK-LABEL: func.func @guarded
// CHECK: nvgpu.device_async_wait
// CHECK-NEXT: cf.assert
// CHECK-NEXT: memref.load
func.func @guarded(%scales: !global, %group: !nvgpu.device.async.token, %n: index, %ok: i1) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    nvgpu.device_async_wait %group
    cf.assert %ok, "out of range"
    %s = memref.load %scales[%i] : !global
  }
  return
}

// A barrier alone is no load to hide behind.
// CHECK-LABEL: func.func @no_pipelined_load
// CHECK: gpu.barrier
// CHECK-NEXT: memref.load
func.func @no_pipelined_load(%scales: !global, %n: index) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    gpu.barrier
    %s = memref.load %scales[%i] : !global
  }
  return
}

// H2: these copies declare no effects, and the casts hide where they land.
// CHECK-LABEL: func.func @other_spellings_of_shared
// CHECK: nvvm.cp.async.wait.group
// CHECK-COUNT-2: memref.load
func.func @other_spellings_of_shared(%from: !llvm.ptr<1>, %to: !llvm.ptr<3>, %stage: !stage,
    %other: memref<4xf32, #nvvm.memory_space<shared>>, %n: index) {
  %c1 = arith.constant 1 : index
  // expected-note @below {{may write it}}
  %generic = memref.memory_space_cast %stage : !stage to memref<4xf32>
  scf.for %i = %c1 to %n step %c1 {
    nvvm.cp.async.shared.global %to, %from, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.wait.group 0
    // expected-remark @below {{read not hoisted}}
    %x = memref.load %generic[%c1] : memref<4xf32>
    %y = memref.load %other[%c1] : memref<4xf32, #nvvm.memory_space<shared>>
  }
  return
}

!box = memref<32x32xf32, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !box, swizzle = none, l2promo = none, oob = zero, interleave = none>

// A store through a tensor map may reach any argument but a noalias one.
// CHECK-LABEL: func.func @tma
// CHECK: memref.load %arg0
// CHECK-NEXT: nvgpu.mbarrier.try_wait.parity
// CHECK-NEXT: memref.load %arg1
func.func @tma(%own: !global {llvm.noalias}, %any: !global, %in: !map, %out: !map, %box: !box,
               %bars: !barriers, %phase: i1, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  nvvm.fence.mbarrier.init
  scf.for %i = %c0 to %n step %c1 {
    nvgpu.tma.async.load %in[%i, %c0], %bars[%c0] to %box : !map, !barriers -> !box
    nvgpu.mbarrier.try_wait.parity %bars[%c0], %phase, %n : !barriers
    %s = memref.load %own[%i] : !global
    // expected-remark @below {{read not hoisted}}
    %t = memref.load %any[%i] : !global
    // expected-note @below {{this nvgpu.tma.async.store may write it}}
    nvgpu.tma.async.store %box to %out[%i, %c0] : !box -> !map
  }
  return
}
