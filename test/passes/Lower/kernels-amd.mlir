// DEFINE: %{absent} = --implicit-check-not='{{flat_load|flat_store|__ockl|__ocml|warning}}'
// RUN: sluice-opt %s --sluice-lower-kernels=target=gfx942 \
// RUN:   | sluice-opt --sluice-lower-kernels=target=gfx942 \
// RUN:   | FileCheck %s --implicit-check-not=llvm.call
// RUN: sluice-compile %s --target=gfx942 --emit=amdgcn -o - 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=ISA,WAVE64 %{absent}
// RUN: sluice-compile %s --target=gfx1201 --emit=amdgcn -o - 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=ISA,WAVE32 %{absent}

// CHECK:      gpu.module @kernels attributes {sluice.chip = "gfx942"}
// CHECK:        llvm.func @sized({{.*}}rocdl.flat_work_group_size = "384,384"
// CHECK:          rocdl.grid.dim.y
// CHECK:          llvm.intr.sqrt
// CHECK:          llvm.frem
// CHECK:        llvm.func @unsized({{.*}}rocdl.flat_work_group_size = "1,1024"
// CHECK:          llvm.intr.trap

// The count of workgroups in y is 4 bytes into the hidden arguments, which
// follow the memref's 40. Their size in z is 16 bytes in, after an i1 and 24.
// ISA-LABEL:  {{^}}sized:
// ISA-DAG:      s_load_{{dword|b32}} s{{[0-9]+}}, s[0:1], 0x2c
// ISA-DAG:      global_load_
// ISA:          global_store_
// ISA-LABEL:  {{^}}unsized:
// ISA-DAG:      0x30
// ISA-DAG:      ds_{{write|store}}_b32
// ISA-DAG:      s_trap 2
// ISA:        amdhsa.kernels:
// ISA:          .offset: 44
// ISA-NEXT:     .size: 4
// ISA-NEXT:     .value_kind: hidden_block_count_y
// ISA:          .max_flat_workgroup_size: 384
// ISA:          .private_segment_fixed_size: 0
// WAVE64:       .wavefront_size: 64
// WAVE32:       .wavefront_size: 32
// ISA:          .offset: 48
// ISA-NEXT:     .size: 2
// ISA-NEXT:     .value_kind: hidden_group_size_z
// ISA:          .group_segment_fixed_size: 0
// ISA:          .max_flat_workgroup_size: 1024
!shared = memref<?xi8, #gpu.address_space<workgroup>>
!view = memref<i32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @sized(%data: memref<?xf32>) kernel
        attributes {known_block_size = array<i32: 384, 1, 1>} {
      %lane = gpu.thread_id x
      %count = gpu.grid_dim y
      %x = memref.load %data[%lane] : memref<?xf32>
      %root = math.sqrt %x : f32
      %rest = arith.remf %root, %x : f32
      %local = memref.alloca() : memref<f32>
      memref.store %rest, %local[] : memref<f32>
      %y = memref.load %local[] : memref<f32>
      memref.store %y, %data[%count] : memref<?xf32>
      gpu.return
    }

    gpu.func @unsized(%ok: i1, %unused: memref<f32>) kernel {
      cf.assert %ok, "not ok"
      %c0 = arith.constant 0 : index
      %size = gpu.block_dim z
      %word = arith.index_cast %size : index to i32
      %shared = gpu.dynamic_shared_memory : !shared
      %view = memref.view %shared[%c0][] : !shared to !view
      memref.store %word, %view[] : !view
      gpu.return
    }
  }

  func.func @main(%ok: i1, %data: memref<?xf32>, %unused: memref<f32>) {
    %c1 = arith.constant 1 : index
    %c384 = arith.constant 384 : index
    %all = arith.constant 65536 : i32
    gpu.launch_func @kernels::@sized blocks in (%c1, %c1, %c1) threads in (%c384, %c1, %c1)
      args(%data : memref<?xf32>)
    gpu.launch_func @kernels::@unsized blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
      dynamic_shared_memory_size %all args(%ok : i1, %unused : memref<f32>)
    return
  }
}
