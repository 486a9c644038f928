// RUN: sluice-opt %s --sluice-lower-kernels=target=gfx1201 \
// RUN:   --sluice-compile-kernels=target=gfx1201 --split-input-file --verify-diagnostics

gpu.module @kernels {
  gpu.func @other_vendor() kernel {
    // expected-error @below {{this 'nvvm.barrier0' needs an NVIDIA GPU, but the target is gfx1201}}
    nvvm.barrier0
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{this 'llvm.func' needs an NVIDIA GPU}}
  llvm.func @converted() attributes {gpu.kernel, nvvm.kernel} {
    llvm.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{an 'llvm.byval' argument needs an NVIDIA GPU}}
  gpu.func @by_value(%map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>}) kernel {
    gpu.return
  }
}

// -----

// expected-error @below {{these kernels were made for gfx950, but the target is gfx1201}}
gpu.module @kernels attributes {sluice.chip = "gfx950"} {}

// -----

gpu.module @kernels {
  gpu.func @wide(%x: f32, %distance: i32) kernel {
    %c64 = arith.constant 64 : i32
    // expected-error @below {{this shuffle is 64 lanes wide, but a warp of gfx1201 has 32}}
    %y, %valid = gpu.shuffle xor %x, %distance, %c64 : f32
    gpu.return
  }
}

// -----

// LLVM would end the process.
gpu.module @kernels {
  gpu.func @other_chip(%x: vector<4xf16>, %sum: vector<4xf32>, %out: !llvm.ptr) kernel {
    %c0 = arith.constant 0 : i32
    // expected-error @below {{LLVM cannot generate code for gfx1201: Cannot select: intrinsic %llvm.amdgcn.mfma}}
    %y = rocdl.mfma.f32.16x16x16f16 %x, %x, %sum, %c0, %c0, %c0
      : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
    llvm.store %y, %out : vector<4xf32>, !llvm.ptr
    gpu.return
  }
}

// -----

// expected-error @below {{cannot assemble for gfx1201: instruction not supported on this GPU}}
gpu.module @kernels {
  gpu.func @other_chip() kernel {
    llvm.inline_asm has_side_effects "v_accvgpr_read_b32 v0, a0", "" : () -> ()
    gpu.return
  }
}

// -----

gpu.module @kernels {
  llvm.func @__ocml_exp_f32(f32) -> f32
  gpu.func @library(%x: f32) kernel {
    // expected-error @below {{cannot call '__ocml_exp_f32': AMD kernels are linked with no library}}
    %y = llvm.call @__ocml_exp_f32(%x) : (f32) -> f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-warning-re @below {{'indexed' spills 0 registers, and uses {{[0-9]+}} bytes of scratch memory per lane}}
  gpu.func @indexed(%i: index, %j: index, %out: memref<index>) kernel {
    %local = memref.alloca() : memref<1000xindex>
    memref.store %i, %local[%i] : memref<1000xindex>
    %y = memref.load %local[%j] : memref<1000xindex>
    memref.store %y, %out[] : memref<index>
    gpu.return
  }
}

// -----

!shared = memref<256xindex, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @large(%i: index, %out: memref<index>) workgroup(%shared: !shared) kernel {
      %lane = gpu.thread_id x
      memref.store %lane, %shared[%lane] : !shared
      gpu.barrier
      %y = memref.load %shared[%i] : !shared
      memref.store %y, %out[] : memref<index>
      gpu.return
    }
  }
  func.func @main(%n: index, %out: memref<index>) {
    %fits = arith.constant 63488 : i32
    %more = arith.constant 63489 : i32
    gpu.launch_func @kernels::@large blocks in (%n, %n, %n) threads in (%n, %n, %n)
      dynamic_shared_memory_size %fits args(%n : index, %out : memref<index>)
    // expected-error @below {{'large' needs 65537 bytes of shared memory, but gfx1201 has 65536}}
    gpu.launch_func @kernels::@large blocks in (%n, %n, %n) threads in (%n, %n, %n)
      dynamic_shared_memory_size %more args(%n : index, %out : memref<index>)
    return
  }
}
