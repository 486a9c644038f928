// A user's own pipelined loop: out[t] = sum_k a[k, 4 * (t ^ 1)] * sa[k] * sb[k].
// Each lane reads what its neighbour copied, a step after the copy began.

!stages = memref<2x128xf32, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scaled_sum(%a: memref<65x128xf32>, %sa: memref<64xf32>, %sb: memref<64xf32>,
                         %out: memref<32xf32> {llvm.noalias})
        workgroup(%stages: !stages) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c64 = arith.constant 64 : index
      %zero = arith.constant 0.0 : f32
      %lane = gpu.thread_id x
      %neighbour = arith.xori %lane, %c1 : index
      %own = arith.muli %lane, %c4 : index
      %theirs = arith.muli %neighbour, %c4 : index
      %first = nvgpu.device_async_copy %a[%c0, %own], %stages[%c0, %own], 4 : memref<65x128xf32> to !stages
      %firstGroup = nvgpu.device_async_create_group %first
      %total = scf.for %k = %c0 to %c64 step %c1 iter_args(%sum = %zero) -> f32 {
        %next = arith.addi %k, %c1 : index
        %filling = arith.andi %next, %c1 : index
        %copy = nvgpu.device_async_copy %a[%next, %own], %stages[%filling, %own], 4 : memref<65x128xf32> to !stages
        %group = nvgpu.device_async_create_group %copy
        nvgpu.device_async_wait %group {numGroups = 1 : i32}
        gpu.barrier
        %full = arith.andi %k, %c1 : index
        %x = memref.load %stages[%full, %theirs] : !stages
        %s = memref.load %sa[%k] : memref<64xf32>
        %t = memref.load %sb[%k] : memref<64xf32>
        %scale = arith.mulf %s, %t : f32
        %more = math.fma %x, %scale, %sum : f32
        gpu.barrier
        scf.yield %more : f32
      }
      nvgpu.device_async_wait %firstGroup
      memref.store %total, %out[%lane] : memref<32xf32>
      gpu.return
    }
  }

  func.func @main(%a: memref<65x128xf32>, %sa: memref<64xf32>, %sb: memref<64xf32>) -> memref<32xf32> {
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %out = memref.alloc() : memref<32xf32>
    gpu.launch_func @kernels::@scaled_sum blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
        args(%a : memref<65x128xf32>, %sa : memref<64xf32>, %sb : memref<64xf32>, %out : memref<32xf32>)
    return %out : memref<32xf32>
  }
}
