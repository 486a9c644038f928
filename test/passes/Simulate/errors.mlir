// RUN: sluice-opt %s --split-input-file --verify-diagnostics \
// RUN:   --sluice-simulate-kernels=target=sim:sm_80

gpu.module @newer_instruction {
  llvm.func @kernel() attributes {gpu.kernel} {
    // expected-error @below {{sm_80 has no instruction for this 'nvvm.elect.sync'}}
    %leader = nvvm.elect.sync -> i1
    llvm.return
  }
}

// -----

gpu.module @newer_type {
  llvm.func @kernel(%x: i32, %c: f32) attributes {gpu.kernel} {
    // expected-error @below {{sm_80 has no instruction for this 'llvm.call_intrinsic'}}
    %d = llvm.call_intrinsic "llvm.nvvm.mma.m16n8k32.row.col.f32.e4m3.e4m3.f32"(
        %x, %x, %x, %x, %x, %x, %c, %c, %c, %c)
        : (i32, i32, i32, i32, i32, i32, f32, f32, f32, f32) -> !llvm.struct<(f32, f32, f32, f32)>
    llvm.return
  }
}

// -----

gpu.module @unknown_instruction {
  llvm.func @kernel() attributes {gpu.kernel} {
    // expected-error @below {{the simulator has no model of this 'nvvm.read.ptx.sreg.clock'}}
    %now = nvvm.read.ptx.sreg.clock : i32
    llvm.return
  }
}

// -----

gpu.module @unknown_form {
  llvm.func @kernel(%x: i32) attributes {gpu.kernel} {
    // expected-error @below {{the simulator has no model of this 'nvvm.prmt'}}
    %y = nvvm.prmt <rc8> %x, %x : i32
    llvm.return
  }
}

// -----

gpu.module @assembly {
  llvm.func @kernel(%x: i32) attributes {gpu.kernel} {
    // expected-error @below {{the simulator has no model of this 'llvm.inline_asm'}}
    %y = llvm.inline_asm "not.b32 $0, $1;", "=r,0" %x : (i32) -> i32
    llvm.return
  }
}

// -----

gpu.module @unchecked_access {
  llvm.func @kernel(%to: !llvm.ptr, %byte: i8, %size: i64) attributes {gpu.kernel} {
    // expected-error @below {{the simulator has no model of this 'llvm.intr.memset'}}
    "llvm.intr.memset"(%to, %byte, %size) {isVolatile = false} : (!llvm.ptr, i8, i64) -> ()
    llvm.return
  }
}

// -----

// The host has a function of this name, which must not stand in.
gpu.module @external_function {
  llvm.func @abort()
  llvm.func @kernel() attributes {gpu.kernel} {
    // expected-error @below {{the simulator has no model of the function 'abort'}}
    llvm.call @abort() : () -> ()
    llvm.return
  }
}

// -----

// expected-error @below {{these kernels have not been through --sluice-lower-kernels}}
gpu.module @too_early {
  gpu.func @kernel() kernel {
    gpu.return
  }
}
